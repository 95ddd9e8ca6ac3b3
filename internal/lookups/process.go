package lookups

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"krikri/internal/control"
	"krikri/internal/jinja/py"
	"krikri/internal/system/shellcalls"
	"krikri/internal/value"
)

func environment(c *call, term string) ([]value.Value, error) {
	name, _, _ := strings.Cut(strings.TrimSpace(term), " ")
	if name == "" {
		return nil, errors.New("cannot read an environment variable with no name")
	}
	text, isSet, secret, err := c.Control.Getenv(name)
	if secret {
		c.MarkSecret()
	}
	if isSet || err != nil {
		return one(text), err
	}
	if fallback, ok := c.option("default"); ok {
		return []value.Value{fallback}, nil
	}
	return one(""), nil
}

// capped collects output up to the most text that a template may hold.
type capped struct{ data bytes.Buffer }

func (c *capped) Write(p []byte) (int, error) {
	if err := py.CheckText(float64(c.data.Len() + len(p))); err != nil {
		return 0, err
	}
	return c.data.Write(p)
}

// errLacks says that the control machine was not given a file of the project, and so has not changed it.
var errLacks = errors.New("the control machine lacks the file")

// ask returns the text with which the control machine answers a query.
func (c *call) ask(q control.Query, here func(ctx context.Context) (string, error)) (string, error) {
	q.At = c.Origin()
	q.Rendering = c.Rendering()
	answer := c.Control.Ask(q, func(ctx context.Context) *control.Answer {
		text, err := here(ctx)
		if errors.Is(err, errLacks) {
			return &control.Answer{Lacks: true}
		}
		if err != nil {
			return control.Failure(err)
		}
		return &control.Answer{Data: []byte(text)}
	})
	if answer.Secret {
		c.MarkSecret()
	}
	if answer.Lacks {
		return "", errLacks
	}
	return string(answer.Data), answer.Failure()
}

// shell runs a command in the playbook's folder and returns its output.
func (c *call) shell(command string) (string, error) {
	dir := c.search().Playbook
	details := value.NewDict().Set("lookup", value.Str(c.lookup.Name)).Set(control.CommandFolder, value.Str(dir))
	q := control.Query{Kind: control.Command, Text: command, Details: details}
	return c.ask(q, func(ctx context.Context) (string, error) {
		local := c.Control.TextInCopy(command)
		if err := c.Control.CheckGit(shellcalls.In(local, dir)); err != nil {
			return "", err
		}
		out, err := runShell(ctx, c.lookup.Name, local, dir)
		return c.Control.ShowingAs(value.Str(command)).ShownText(out), err
	})
}

func runShell(ctx context.Context, lookup, command, dir string) (string, error) {
	var out capped
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	cmd.Dir = dir
	// With no Env, Go would set PWD to the folder as it is written, links and all.
	cmd.Env = os.Environ()
	cmd.Stdout = &out
	cmd.Stderr = os.Stderr
	cmd.WaitDelay = time.Second
	// As in Ansible, the command has no terminal on which it could ask.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	// The parent-death signal is tied to the thread that starts the command.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return "", fmt.Errorf("lookup_plugin.%s(%s) returned %d", lookup, command, exit.ExitCode())
	}
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return "", fmt.Errorf("cannot run %q: %w", command, errors.Join(err, context.Cause(ctx)))
	}
	return out.data.String(), nil
}

func pipe(c *call, command string) ([]value.Value, error) {
	out, err := c.shell(command)
	return one(strings.TrimRightFunc(out, py.IsSpace)), err
}

func commandLines(c *call, command string) ([]value.Value, error) {
	out, err := c.shell(command)
	return value.Strings(py.SplitLines(out, false)).Items(), err
}
