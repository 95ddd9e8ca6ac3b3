package commands

import (
	"strconv"
	"strings"

	"krikri/internal/value"
	"krikri/modules/sdk"
)

type makeParams struct {
	Chdir   string    `arg:"chdir,required,path" doc:"The directory to run in."`
	Target  *string   `arg:"target" doc:"The target."`
	Targets []string  `arg:"targets" doc:"Several targets."`
	Params  *sdk.Dict `arg:"params" doc:"Variables for the command line. One that is null is a bare word."`
	File    *string   `arg:"file,path" doc:"The makefile."`
	Make    string    `arg:"make,path" doc:"The make program."`
	Jobs    *int      `arg:"jobs" doc:"How many recipes run at once."`
}

func makeModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "community.general.make", Doc: "Runs make, unless its targets are up to date.", Check: true,
		Rules: sdk.Rules{MutuallyExclusive: [][]string{{"target", "targets"}}},
	}, runMake)
}

func runMake(t *sdk.Task, p *makeParams) (_ *sdk.Result, err error) {
	if p.Make == "" {
		if p.Make, err = t.FindProgram(sdk.Pick(t.HasProgram("gmake"), "gmake", "make")); err != nil {
			return nil, err
		}
	}
	argv := []string{p.Make}
	if p.Jobs != nil {
		argv = append(argv, "-j", strconv.Itoa(*p.Jobs))
	}
	if p.File != nil {
		argv = append(argv, "-f", *p.File)
	}
	if sdk.Or(p.Target, "") != "" {
		argv = append(argv, *p.Target)
	}
	argv = append(argv, p.Targets...)
	for name, v := range p.Params.Named() {
		argv = append(argv, name+sdk.Pick(value.IsNone(v), "", "="+sdk.Text(v)))
	}
	// Even when only asked, make runs the recipes that call make.
	out, err := sdk.Pick(t.Check, t.Query, t.Exec)(sdk.Cmd{Argv: append(argv[:len(argv):len(argv)], "-q"), Dir: p.Chdir})
	if err != nil {
		return nil, err
	}
	stale := out.RC != 0
	if stale && !t.Check {
		if out, err = t.Exec(sdk.Cmd{Argv: argv, Dir: p.Chdir, MustSucceed: true}); err != nil {
			return nil, err
		}
	}
	return sdk.Changed(stale).Update(sdk.DictOf(
		"stdout", strings.TrimRight(out.Stdout, "\r\n"), "stderr", strings.TrimRight(out.Stderr, "\r\n"),
		"target", p.Target, "targets", sdk.Pick[any](p.Targets == nil, nil, p.Targets), "params", p.Params,
		"chdir", p.Chdir, "file", p.File, "jobs", p.Jobs, "command", sdk.JoinWords(argv...))), nil
}
