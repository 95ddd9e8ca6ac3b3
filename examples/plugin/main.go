// Command greet is a plugin with one module, which writes a greeting.
package main

import (
	"strings"

	"krikri/modules/sdk"
)

func main() { sdk.Serve(greetModule()) }

type greetParams struct {
	Path string `arg:"path,required,path" aliases:"dest" doc:"The file to write."`
	Word string `arg:"word" default:"hello" choices:"hello,bye" doc:"What it says."`
	sdk.FileAttrs
}

func greetModule() *sdk.Module {
	return sdk.New(sdk.Spec{Name: "greet", Doc: "Writes a greeting.", Check: true}, greet)
}

func greet(t *sdk.Task, p *greetParams) (*sdk.Result, error) {
	r := new(sdk.Result).Set("path", p.Path)
	if content, _ := sdk.ReadFile(p.Path); string(content) == p.Word {
		changed, err := t.ApplyAttrs(p.Path, &p.FileAttrs, nil)
		r.Changed = changed
		return r, err
	}
	r.Changed = true
	return r, t.Change(func() error {
		return t.WriteFile(p.Path, strings.NewReader(p.Word), sdk.Write{Attrs: &p.FileAttrs})
	})
}
