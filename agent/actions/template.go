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

type templateOptions struct {
	Src             string `option:"src"`
	Dest            string `option:"dest"`
	NewlineSequence string `option:"newline_sequence"`
	OutputEncoding  string `option:"output_encoding"`
	// These two are here to be refused.
	State   string `option:"state"`
	Content string `option:"content"`
}

// newlineEscapes reads a newline_sequence that was written with backslashes.
var newlineEscapes = strings.NewReplacer(`\n`, "\n", `\r`, "\r")

// template renders a file of the project, and copies the result.
func template(ctx context.Context, t *Task, o *templateOptions) (*module.Result, error) {
	newline := newlineEscapes.Replace(cmp.Or(o.NewlineSequence, "\n"))
	switch {
	case o.State != "":
		return nil, failf("'state' cannot be specified on a template")
	case o.Src == "" || o.Dest == "":
		return nil, failf("src and dest are required")
	case o.Content != "":
		return refusef("src and content are mutually exclusive")
	case !slices.Contains([]string{"\n", "\r", "\r\n"}, newline):
		return nil, failf("newline_sequence needs to be one of: \n, \r or")
	}
	found, err := t.findSource(o.Src)
	if err != nil {
		return nil, err
	}
	info, err := t.Files.Stat(found)
	if err != nil {
		return nil, err
	}

	forCopy, forRendering := splitTemplateArgs(t.Args)
	if forRendering.Has("newline_sequence") {
		forRendering.Set("newline_sequence", value.Str(newline))
	}
	forRendering.Set("src", value.Str(o.Src))
	forRendering.Set("dest", value.Str(o.Dest))
	text, err := t.Run.Template(found, forRendering)
	if err != nil {
		return nil, err
	}
	if o.OutputEncoding != "" {
		text, err = py.Encode(text, o.OutputEncoding, "strict")
		if err != nil {
			return nil, err
		}
	}

	var files offer
	name := filepath.Base(found)
	if err := files.addText(name, stagedLabel(name), text, info.Mode()); err != nil {
		return nil, err
	}
	forCopy.Set("src", value.Str(t.Files.Tree.Published(found)))
	forCopy.Set("_original_basename", value.Str(name))
	return files.copy(ctx, t, forCopy)
}

// splitTemplateArgs parts a template task's arguments into those for the copy module
// and those that shape the rendering.
func splitTemplateArgs(args *value.Dict) (forCopy, forRendering *value.Dict) {
	forCopy = value.NewDict()
	forRendering = value.NewDict()
	for name, v := range args.Named() {
		switch name {
		case "trim_blocks", "lstrip_blocks":
			if !value.IsNone(v) {
				truth, _ := value.ParseBool(v)
				forRendering.Set(name, value.Bool(truth))
			}
		case "newline_sequence", "block_start_string", "block_end_string", "variable_start_string", "variable_end_string",
			"comment_start_string", "comment_end_string":
			if !value.IsNone(v) {
				forRendering.Set(name, value.Str(value.Text(v)))
			}
		case "output_encoding", "state", "decrypt", "remote_src":
			// Neither gets these. As in Ansible, the template is always the project's.
		default:
			forCopy.Set(name, v)
		}
	}
	return forCopy, forRendering
}
