package console

import (
	"strings"

	"krikri/internal/ansible/yaml/emit"
	"krikri/internal/value"
)

// dump prints a result's fields.
func (c *Console) dump(fields *value.Dict, spread bool) string {
	if fields == nil {
		fields = value.NewDict()
	}
	if c.YAML {
		return formatYAML(fields)
	}
	return formatJSON(fields, spread || c.Verbosity > 2)
}

func formatJSON(v value.Value, spread bool) string {
	style := value.JSONStyle{SortKeys: true, Multiline: spread, Indent: "    ",
		Other: func(v value.Value) (value.Value, error) { return value.Str(value.Repr(v)), nil }}
	text, err := style.Format(v)
	if err != nil {
		return "(cannot be shown: " + err.Error() + ")"
	}
	return text
}

// formatYAML prints fields for people: text of several lines loses its trailing
// blanks so that it can be a block, and the lines that repeat a stream are left out.
func formatYAML(fields *value.Dict) string {
	fields = fields.Clone()
	for _, stream := range []string{"stdout", "stderr"} {
		if fields.Has(stream) && fields.Has(stream+"_lines") {
			fields.Set(stream+"_lines", value.Str("<omitted>"))
		}
	}
	text, err := emit.Dump(tidied(fields), emit.Options{Indent: 4, SortKeys: true, LiteralLines: true,
		Other: func(v value.Value) (value.Value, error) { return value.Str(value.Repr(v)), nil }})
	if err != nil {
		return "(cannot be shown: " + err.Error() + ")"
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		if out.WriteString("\n"); line != "\n" {
			out.WriteString("    " + strings.TrimSuffix(line, "\n"))
		}
	}
	return out.String()
}

func tidied(v value.Value) value.Value {
	switch v := v.(type) {
	case value.Secret:
		return tidied(v.Value)
	case value.String:
		lines := strings.Split(strings.NewReplacer("\r", "", "\t", "        ").Replace(strings.TrimRight(v.Text, " \t\r\n")), "\n")
		if !strings.Contains(v.Text, "\n") {
			return v
		}
		for i, line := range lines {
			lines[i] = strings.TrimRight(line, " ")
		}
		return value.Str(strings.Join(lines, "\n"))
	case *value.List:
		out := value.NewList()
		for _, item := range v.Items() {
			out.Append(tidied(item))
		}
		return out
	case *value.Dict:
		out := value.NewDict()
		for key, item := range v.All() {
			out.SetKey(key, tidied(item))
		}
		return out
	}
	return v
}
