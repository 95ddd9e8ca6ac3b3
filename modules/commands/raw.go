package commands

import (
	"os"
	"strings"

	"krikri/modules/sdk"
)

type rawParams struct {
	Line       string `arg:"_raw_params,hidden"`
	Executable string `arg:"executable" doc:"The shell that reads the line."`
}

func rawModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "ansible.builtin.raw", Check: true, Terminal: true,
		Doc: "Runs a line as an SSH login would, and returns its output untrimmed. It is skipped in check mode.",
	}, raw)
}

func raw(t *sdk.Task, p *rawParams) (*sdk.Result, error) {
	switch {
	case t.Check:
		return &sdk.Result{Skipped: true}, nil
	case strings.TrimSpace(p.Line) == "":
		return nil, sdk.Failf("cannot run raw without a command: write it after the module's name, as in \"raw: uptime\"")
	case p.Executable != "":
		return runAsLogin(t, loginShell(t), p.Executable+" -c "+sdk.JoinWords(p.Line))
	}
	return runAsLogin(t, loginShell(t), p.Line)
}

// loginShell is the user's own only where SSH would have started it: not on a
// local connection, and not under become.
func loginShell(t *sdk.Task) string {
	if t.Address == "" {
		return "/bin/sh"
	}
	user, _ := t.UserByID(os.Getuid())
	if (user.UID != 0 && t.Getenv("SUDO_USER") != "") || !strings.HasSuffix(user.Shell, "sh") || !sdk.IsFile(user.Shell) {
		return "/bin/sh"
	}
	return user.Shell
}

// runAsLogin gives the result that the line had over SSH, on a terminal, unless the connection is local.
func runAsLogin(t *sdk.Task, shell, line string) (*sdk.Result, error) {
	out, err := t.Exec(sdk.Cmd{Argv: []string{shell, "-c", line}, Terminal: sdk.Pick(t.Address != "", sdk.TerminalAll, sdk.NoTerminal)})
	if err != nil {
		return nil, err
	}
	if t.Address != "" {
		out.Stderr = "Shared connection to " + t.Address + " closed.\r\n"
	}
	return exitResult(sdk.Changed(true).Set("rc", out.RC).Set("stdout", out.Stdout).Set("stderr", out.Stderr), out.RC)
}
