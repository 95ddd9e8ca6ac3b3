package lookups

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

func environment(c *call, term string) ([]value.Value, error) {
	name, _, _ := strings.Cut(strings.TrimSpace(term), " ")
	if text, ok := c.Getenv(name); ok {
		return one(text), nil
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

// shell runs a command in the playbook's folder and returns its output.
func (c *call) shell(command string) (string, error) {
	var out capped
	cmd := exec.CommandContext(c.Deadline(), "/bin/sh", "-c", command)
	cmd.Dir = c.search().Playbook
	cmd.Stdout = &out
	cmd.Stderr = os.Stderr
	cmd.WaitDelay = time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return "", fmt.Errorf("lookup_plugin.%s(%s) returned %d", c.lookup.Name, command, exit.ExitCode())
	}
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return "", fmt.Errorf("cannot run %q: %w", command, errors.Join(err, c.Deadline().Err()))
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
