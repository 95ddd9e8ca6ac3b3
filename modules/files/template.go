package files

import "krikri/modules/sdk"

type templateParams struct {
	Src             string `arg:"src,required,path" doc:"The template, looked for in templates/ first."`
	Dest            string `arg:"dest,required,path" doc:"The file to write, or a directory to write it in."`
	Backup          bool   `arg:"backup" default:"false" doc:"Keep a dated copy of a file that is replaced."`
	Force           bool   `arg:"force" default:"true" doc:"Replace a file whose content differs. If false, only a missing one is written."`
	Follow          bool   `arg:"follow" default:"false" doc:"Write through a link at dest, in place of replacing it."`
	Validate        string `arg:"validate" doc:"A command, with %s for the new file, that must succeed before it is put in place."`
	NewlineSequence string `arg:"newline_sequence" default:"\\n" choices:"\\n,\\r,\\r\\n" doc:"What ends a line."`
	OutputEncoding  string `arg:"output_encoding" default:"utf-8" doc:"The encoding of the file that is written."`
	TrimBlocks      bool   `arg:"trim_blocks" default:"true" doc:"Drop the newline after a block tag."`
	LstripBlocks    bool   `arg:"lstrip_blocks" default:"false" doc:"Drop the indentation before a block tag."`
	BlockStart      string `arg:"block_start_string" default:"{%" doc:"What opens a block tag."`
	BlockEnd        string `arg:"block_end_string" default:"%}" doc:"What closes a block tag."`
	VariableStart   string `arg:"variable_start_string" default:"{{" doc:"What opens an expression."`
	VariableEnd     string `arg:"variable_end_string" default:"}}" doc:"What closes an expression."`
	CommentStart    string `arg:"comment_start_string" doc:"What opens a comment."`
	CommentEnd      string `arg:"comment_end_string" doc:"What closes a comment."`
	sdk.FileAttrs
}

// The action renders the template, and hands the text to copy.
func templateModule() *sdk.Module {
	return sdk.Describe[templateParams](sdk.Spec{
		Name: "ansible.builtin.template", Check: true, Diff: true,
		Doc: "Renders a template with the host's variables and writes it as `copy` does.",
	})
}
