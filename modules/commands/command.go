package commands

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"krikri/modules/sdk"
)

type commandParams struct {
	Line            *string  `arg:"_raw_params,hidden"`
	UsesShell       bool     `arg:"_uses_shell,hidden" default:"false"`
	Cmd             *string  `arg:"cmd" doc:"The command line, unless it is given as free text."`
	Argv            []string `arg:"argv" doc:"The program and its arguments, as a list."`
	Chdir           string   `arg:"chdir,path" doc:"The folder to run in."`
	Executable      string   `arg:"executable,path" doc:"The shell to use in place of /bin/sh. Only shell honours it."`
	ExpandVars      bool     `arg:"expand_argument_vars" default:"true" doc:"Expand ~ and $NAME in each argument. Only command takes it."`
	Creates         string   `arg:"creates,path" doc:"Do not run if this path, which may hold wildcards, exists."`
	Removes         string   `arg:"removes,path" doc:"Run only if this path, which may hold wildcards, exists."`
	Stdin           string   `arg:"stdin" doc:"Text for the command's input."`
	StdinAddNewline bool     `arg:"stdin_add_newline" default:"true" doc:"End that text with a newline."`
	StripEmptyEnds  bool     `arg:"strip_empty_ends" default:"true" doc:"Drop line ends from the end of stdout and stderr."`
}

func commandSpec(name, doc string) sdk.Spec {
	ways := [][]string{{"_raw_params", "cmd", "argv"}}
	return sdk.Spec{
		Name: name, Check: true, Rules: sdk.Rules{MutuallyExclusive: ways, RequiredOneOf: ways},
		Doc: doc + " In check mode only `creates` and `removes` are judged.",
	}
}

func commandModule() *sdk.Module {
	return sdk.New(commandSpec("ansible.builtin.command", "Runs a program, with no shell."), command)
}

func shellModule() *sdk.Module {
	return sdk.New(commandSpec("ansible.builtin.shell", "Runs a command line through a shell."),
		func(t *sdk.Task, p *commandParams) (*sdk.Result, error) {
			p.UsesShell = true
			return command(t, p)
		})
}

func command(t *sdk.Task, p *commandParams) (*sdk.Result, error) {
	if p.Executable != "" && !p.UsesShell {
		t.Warnf("As of Ansible 2.4, the parameter 'executable' is no longer supported with the 'command' module. Not using '%s'.", p.Executable)
	}
	argv, shown, err := p.words(t)
	if err != nil {
		return nil, err
	}
	r := sdk.Changed(false).Update(sdk.DictOf(
		"stdout", "", "stderr", "", "rc", nil, "cmd", shown, "start", nil, "end", nil, "delta", nil, "msg", ""))
	if p.Chdir != "" {
		if err := os.Chdir(p.Chdir); err != nil {
			return nil, r.Failf("Unable to change directory before execution.").Because(err)
		}
	}
	if path, state := p.reasonToSkip(); path != "" {
		return r.Set("rc", 0).Set("stdout", "skipped, since "+path+" "+state).
			Msgf("%s not run command since '%s' %s", sdk.Pick(t.Check, "Would", "Did"), path, state), nil
	}
	if t.Check {
		r.Changed = p.Creates != "" || p.Removes != ""
		r.Skipped = !r.Changed
		return r.Set("rc", 0).Msgf("Command would have run if not in check mode"), nil
	}
	cmd := sdk.Command(argv...)
	if p.Stdin != "" {
		cmd.Stdin = strings.NewReader(p.Stdin + sdk.Pick(p.StdinAddNewline, "\n", ""))
	}
	start := time.Now()
	out, err := t.Exec(cmd)
	if err != nil {
		return nil, err
	}
	if p.StripEmptyEnds {
		out.Stdout, out.Stderr = strings.TrimRight(out.Stdout, "\r\n"), strings.TrimRight(out.Stderr, "\r\n")
	}
	r.Changed = true
	return exitResult(setTimes(r, start).Set("stdout", out.Stdout).Set("stderr", out.Stderr), out.RC)
}

// words returns what to run, and the command as the result shows it.
func (p *commandParams) words(t *sdk.Task) (argv []string, shown sdk.Value, err error) {
	line := sdk.Or(cmp.Or(p.Line, p.Cmd), "")
	if p.UsesShell {
		shown = sdk.Str(line)
		if p.Argv != nil {
			line, shown = sdk.JoinWords(p.Argv...), sdk.ValueOf(p.Argv)
		}
		if line != "" {
			argv = []string{cmp.Or(p.Executable, "/bin/sh"), "-c", line}
		}
	} else {
		if argv = p.Argv; argv == nil {
			argv, err = sdk.SplitWords(line)
		}
		shown = sdk.ValueOf(argv)
		for i := 0; p.ExpandVars && i < len(argv); i++ {
			argv[i] = t.ExpandPath(argv[i])
		}
	}
	if len(argv) == 0 && err == nil {
		err = sdk.Failf("Argument 'args' to run_command must be list or string").With("rc", 257).With("cmd", nil)
	}
	return argv, shown, err
}

func (p *commandParams) reasonToSkip() (path, state string) {
	switch {
	case p.Creates != "" && sdk.Glob(p.Creates) != nil:
		return p.Creates, "exists"
	case p.Removes != "" && sdk.Glob(p.Removes) == nil:
		return p.Removes, "does not exist"
	}
	return "", ""
}

func exitResult(r *sdk.Result, rc int) (*sdk.Result, error) {
	if r.Set("rc", rc); rc != 0 {
		return nil, r.Failf("non-zero return code")
	}
	return r, nil
}

func setTimes(r *sdk.Result, start time.Time) *sdk.Result {
	const layout = "2006-01-02 15:04:05.000000"
	end := time.Now()
	took := end.Sub(start)
	delta := fmt.Sprintf("%d:%02d:%02d.%06d", int(took.Hours()), int(took.Minutes())%60, int(took.Seconds())%60, took.Microseconds()%1e6)
	return r.Set("start", start.Format(layout)).Set("end", end.Format(layout)).Set("delta", delta)
}
