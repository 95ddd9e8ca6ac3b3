package syntax

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"krikri/internal/value"
)

// Options are the settings that change how text is read.
type Options struct {
	BlockStart, BlockEnd       string
	VariableStart, VariableEnd string
	CommentStart, CommentEnd   string
	LineStatement, LineComment string
	Newline                    string
	TrimBlocks, LstripBlocks   bool
	KeepTrailingNewline        bool
	// RawStrings makes a backslash in a string within {{ }} stand for itself.
	RawStrings bool
	// NoHeader makes a "#jinja2:" line plain text, as it is in an included file.
	NoHeader bool
	// Do and LoopControls switch on the extensions of those names.
	Do, LoopControls bool
}

// Defaults returns Ansible's settings.
func Defaults() Options {
	return Options{
		BlockStart: "{%", BlockEnd: "%}", VariableStart: "{{", VariableEnd: "}}", CommentStart: "{#", CommentEnd: "#}",
		Newline: "\n", TrimBlocks: true,
	}
}

// setting returns the field for a name of Jinja's: a text or a flag, or neither.
func (o *Options) setting(name string) (*string, *bool) {
	switch name {
	case "block_start_string":
		return &o.BlockStart, nil
	case "block_end_string":
		return &o.BlockEnd, nil
	case "variable_start_string":
		return &o.VariableStart, nil
	case "variable_end_string":
		return &o.VariableEnd, nil
	case "comment_start_string":
		return &o.CommentStart, nil
	case "comment_end_string":
		return &o.CommentEnd, nil
	case "line_statement_prefix":
		return &o.LineStatement, nil
	case "line_comment_prefix":
		return &o.LineComment, nil
	case "newline_sequence":
		return &o.Newline, nil
	case "trim_blocks":
		return nil, &o.TrimBlocks
	case "lstrip_blocks":
		return nil, &o.LstripBlocks
	case "keep_trailing_newline":
		return nil, &o.KeepTrailingNewline
	}
	return nil, nil
}

// Override applies those keys of settings that Jinja knows, as a task gives
// them. A key that is None keeps its value.
func (o *Options) Override(settings *value.Dict) error {
	for name, v := range settings.Named() {
		switch text, flag := o.setting(name); {
		case value.IsNone(v):
		case name == "newline_sequence":
			*text = strings.NewReplacer(`\n`, "\n", `\r`, "\r").Replace(value.Text(v))
		case text != nil:
			*text = value.Text(v)
		case flag != nil:
			var ok bool
			if *flag, ok = value.ParseBool(v); !ok {
				return fmt.Errorf("cannot use %s as '%s': give true or false", value.Repr(v), name)
			}
		}
	}
	return o.validate()
}

func (o *Options) validate() error {
	if !slices.Contains([]string{"\n", "\r\n", "\r"}, o.Newline) {
		return fmt.Errorf(`TemplateOverrides.newline_sequence must be one of ('\n', '\r\n', '\r') instead of %s`, value.Repr(value.Str(o.Newline)))
	}
	if o.BlockStart == o.VariableStart || o.BlockStart == o.CommentStart || o.VariableStart == o.CommentStart {
		return errors.New("Block, variable and comment start strings must be different.")
	}
	if slices.Contains([]string{o.BlockStart, o.BlockEnd, o.VariableStart, o.VariableEnd, o.CommentStart, o.CommentEnd}, "") {
		return errors.New("cannot use an empty delimiter: give each start and end string at least one character")
	}
	return nil
}

// Header applies a first line that starts with "#jinja2:", and returns the rest.
func (o *Options) Header(text string) (string, error) {
	rest, ok := strings.CutPrefix(text, "#jinja2:")
	if !ok || o.NoHeader {
		return text, nil
	}
	line, rest, ok := strings.Cut(rest, "\n")
	if !ok {
		return "", errors.New("Missing newline after '#jinja2:' override.")
	}
	for pair := range strings.SplitSeq(line, ",") {
		if strings.TrimSpace(pair) == "" {
			return "", errors.New("Empty '#jinja2:' override pair not allowed.")
		}
		name, literal, ok := strings.Cut(pair, ":")
		if !ok {
			return "", fmt.Errorf("Missing key-value separator `:` in '#jinja2:' override pair %s.", value.Repr(value.Str(pair)))
		}
		if err := o.headerPair(strings.TrimSpace(name), strings.TrimSpace(literal)); err != nil {
			return "", err
		}
	}
	return rest, o.validate()
}

func (o *Options) headerPair(name, literal string) error {
	text, flag := o.setting(name)
	if text == nil && flag == nil {
		return fmt.Errorf("Invalid '#jinja2:' override key '%s'.", name)
	}
	e, _, err := ParseExpression(literal)
	constant, ok := e.(*Const)
	if err != nil || !ok || literal == "true" || literal == "false" || literal == "none" {
		return fmt.Errorf("cannot read %q as the value of '%s' in the '#jinja2:' line: write True, False or a quoted string", literal, name)
	}
	want := "bool"
	if text != nil {
		want = "str"
	}
	switch v := constant.Value; {
	case value.IsNone(v) && strings.HasPrefix(name, "line_"):
		*text = ""
	case v.Type() != want:
		return fmt.Errorf("TemplateOverrides.%s must be <class '%s'> instead of <class '%s'>", name, want, v.Type())
	case text != nil:
		*text = value.Text(v)
	default:
		*flag = value.Truth(v)
	}
	return nil
}

// HasTags reports whether text holds anything but literal output.
func (o *Options) HasTags(text string) bool {
	for _, start := range []string{o.BlockStart, o.VariableStart, o.CommentStart, o.LineStatement, o.LineComment} {
		if start != "" && strings.Contains(text, start) {
			return true
		}
	}
	return strings.HasPrefix(text, "#jinja2:")
}
