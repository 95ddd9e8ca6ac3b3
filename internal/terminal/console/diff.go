package console

import (
	"strings"

	"github.com/pmezard/go-difflib/difflib"

	"krikri/internal/terminal/harmless"
	"krikri/internal/value"
)

// Diff returns what --diff shows for a result's diff, which is a dict or a list
// of them. The text is already painted.
func (c *Console) Diff(v value.Value) string {
	parts := []value.Value{v}
	if list, ok := v.(*value.List); ok {
		parts = list.Items()
	}
	var out strings.Builder
	for _, part := range parts {
		if d, ok := part.(*value.Dict); ok {
			c.writeDiff(&out, d)
		}
	}
	if text := out.String(); text != "" {
		return strings.TrimSuffix(text, "\n") + "\n"
	}
	return ""
}

func (c *Console) writeDiff(out *strings.Builder, d *value.Dict) {
	for _, side := range [][2]string{{"dst", "destination"}, {"src", "source"}} {
		if d.Has(side[0] + "_binary") {
			out.WriteString("diff skipped: " + side[1] + " file appears to be binary\n")
		}
	}
	for _, side := range [][2]string{{"dst", "destination"}, {"src", "source"}} {
		if size, ok := d.Get(side[0] + "_larger"); ok {
			out.WriteString("diff skipped: " + side[1] + " file size is greater than " + harmless.Output(value.Text(size)) + "\n")
		}
	}
	if d.Has("before") && d.Has("after") {
		c.writeUnified(out, d)
	}
	if prepared, ok := d.Get("prepared"); ok {
		out.WriteString(harmless.Output(value.Text(prepared)))
	}
}

func (c *Console) writeUnified(out *strings.Builder, d *value.Dict) {
	request := difflib.UnifiedDiff{Context: 3}
	if c.DiffContext != nil {
		request.Context = *c.DiffContext
	}
	request.FromFile, request.A = c.diffSide(d, "before")
	request.ToFile, request.B = c.diffSide(d, "after")
	text, err := difflib.GetUnifiedDiffString(request)
	if err != nil || text == "" {
		return
	}
	for line := range strings.Lines(text) {
		tint := plain
		switch {
		case line[0] == '+':
			tint = green
		case line[0] == '-':
			tint = red
		case strings.HasPrefix(line, "@@"):
			tint = cyan
		}
		out.WriteString(c.paint(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"), tint) + "\n")
	}
	out.WriteString("\n")
}

func (c *Console) diffSide(d *value.Dict, side string) (header string, lines []string) {
	header = side
	if name, ok := d.Get(side + "_header"); ok {
		header += ": " + value.Text(name)
	}
	text := ""
	switch v, _ := d.Get(side); v := v.(type) {
	case *value.Dict:
		text = strings.TrimPrefix(c.dump(v, true), "\n") + "\n"
	case value.NoneType:
	default:
		text = value.Text(v)
	}
	for line := range strings.Lines(text) {
		if !strings.HasSuffix(line, "\n") {
			line += "\n\\ No newline at end of file\n"
		}
		lines = append(lines, line)
	}
	return header, lines
}
