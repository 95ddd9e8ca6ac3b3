package network

import (
	"cmp"
	"slices"
	"strings"

	"krikri/modules/sdk"
)

type gitConfigParams struct {
	Name    string `arg:"name,required" doc:"The setting."`
	Value   string `arg:"value" doc:"Its value."`
	State   string `arg:"state" default:"present" choices:"present,absent" doc:"Whether it must be set."`
	AddMode string `arg:"add_mode" default:"replace-all" choices:"add,replace-all" doc:"Whether the value joins or replaces those that it has."`
	Scope   string `arg:"scope" choices:"file,local,global,system" doc:"Which configuration to edit; by default the system's."`
	Repo    string `arg:"repo,path" doc:"The repository, for the scope local."`
	File    string `arg:"file,path" doc:"The file, for the scope file."`
}

func gitConfigModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "community.general.git_config", Doc: "Sets or removes one of git's settings. Git takes them only as arguments, which other users can see: write one that holds a token with ini_file or template.",
		Check: true, Diff: true,
		Rules: sdk.Rules{RequiredIf: []sdk.RequiredIf{
			{Option: "scope", Equals: "local", Needs: []string{"repo"}},
			{Option: "scope", Equals: "file", Needs: []string{"file"}},
			{Option: "state", Equals: "present", Needs: []string{"value"}},
		}},
	}, gitConfig)
}

func gitConfig(t *sdk.Task, p *gitConfigParams) (*sdk.Result, error) {
	if p.State == "present" && p.Value == "" {
		return nil, sdk.Failf("If state=present, a value must be specified. Use the community.general.git_config_info module to read a config value.")
	}
	program, err := t.FindProgram("git")
	if err != nil {
		return nil, err
	}
	scope := sdk.Pick(p.Scope == "file", []string{"-f", p.File}, []string{"--" + cmp.Or(p.Scope, "system")})
	config := func(run func(sdk.Cmd) (*sdk.Output, error), args ...string) (string, error) {
		argv := slices.Concat([]string{program, "config", "--includes"}, scope, args)
		out, err := run(sdk.Cmd{Argv: argv, Dir: sdk.Pick(p.Scope == "local", p.Repo, ""), Env: []string{"LC_ALL=C"}})
		if err != nil {
			return "", err
		} else if out.RC > 1 || (out.RC == 1 && args[0] != "--null") {
			return "", sdk.Failf("%s", out.Stderr).With("rc", out.RC).With("cmd", argv)
		}
		return out.Stdout, nil
	}
	listing, err := config(t.Query, "--null", "--get-all", p.Name)
	if err != nil {
		return nil, err
	}
	before := strings.Split(listing, "\x00")
	before = before[:len(before)-1]
	after, args := []string{p.Value}, []string{"--" + p.AddMode, p.Name, p.Value}
	switch {
	case p.State == "absent" && len(before) == 0:
		return sdk.Changed(false).Msgf("no setting to unset"), nil
	case p.State == "absent":
		after, args = nil, []string{"--unset-all", p.Name}
	case slices.Contains(before, p.Value) && (len(before) == 1 || p.AddMode == "add"):
		return sdk.Changed(false).Set("msg", ""), nil
	case p.AddMode == "add":
		after = append(slices.Clone(before), p.Value)
	}
	shown := func(values []string) any {
		return sdk.Pick[any](len(values) > 1, values, strings.Join(values, "")+"\n")
	}
	header := sdk.JoinWords(slices.Concat([]string{program, "config", "--includes"}, scope, args)...)
	r := sdk.Changed(true).Msgf("setting changed").
		Set("diff", sdk.DictOf("before_header", header, "before", shown(before), "after_header", header, "after", shown(after)))
	return r, t.Change(func() error {
		_, err := config(t.Exec, args...)
		return err
	})
}
