package actions

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/jinja/py"
	"krikri/internal/value"
	"krikri/protocol/module"
)

func template(ctx context.Context, t *Task) (*module.Result, error) {
	src := textArg(t.Args, "src")
	newline := strings.NewReplacer(`\n`, "\n", `\r`, "\r").Replace(cmp.Or(textArg(t.Args, "newline_sequence"), "\n"))
	switch {
	case textArg(t.Args, "state") != "":
		return nil, failf("'state' cannot be specified on a template")
	case src == "" || textArg(t.Args, "dest") == "":
		return nil, failf("src and dest are required")
	case textArg(t.Args, "content") != "":
		return refusef("src and content are mutually exclusive")
	case !slices.Contains([]string{"\n", "\r", "\r\n"}, newline):
		return nil, failf("newline_sequence needs to be one of: \n, \r or")
	}
	args, options := renderingOptions(t.Args)
	if options.Has("newline_sequence") {
		options.Set("newline_sequence", value.Str(newline))
	}
	found, err := t.Files.Find("templates", src)
	if err != nil {
		return nil, err
	}
	info, err := t.Files.Stat(found)
	if err != nil {
		return nil, err
	}
	text, err := t.Run.Template(found, options.Set("src", value.Str(src)).Set("dest", value.Str(textArg(t.Args, "dest"))))
	if err != nil {
		return nil, err
	}
	if encoding := textArg(t.Args, "output_encoding"); encoding != "" {
		if text, err = py.Encode(text, encoding, "strict"); err != nil {
			return nil, err
		}
	}
	var o offer
	name := filepath.Base(found)
	if err := o.addText(name, stagedLabel(name), text, info.Mode()); err != nil {
		return nil, err
	}
	return o.copy(ctx, t, args.Set("src", value.Str(t.Files.Published(found))).Set("_original_basename", value.Str(name)))
}

// renderingOptions parts a template task's arguments into those for copy and those that shape the rendering.
func renderingOptions(given *value.Dict) (args, options *value.Dict) {
	args, options = value.NewDict(), value.NewDict()
	for name, v := range given.Named() {
		switch name {
		case "trim_blocks", "lstrip_blocks":
			if !value.IsNone(v) {
				options.Set(name, value.Bool(flagArg(given, name, false)))
			}
		case "newline_sequence", "block_start_string", "block_end_string", "variable_start_string", "variable_end_string",
			"comment_start_string", "comment_end_string":
			if !value.IsNone(v) {
				options.Set(name, value.Str(value.Text(v)))
			}
		case "output_encoding", "state", "decrypt", "remote_src": // as in Ansible, the template is always the project's
		default:
			args.Set(name, v)
		}
	}
	return args, options
}
