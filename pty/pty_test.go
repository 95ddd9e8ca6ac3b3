package pty_test

import (
	"bytes"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"krikri/pty"
)

func run(t *testing.T, cmd *exec.Cmd, options pty.Options, keys string) string {
	t.Helper()
	var out bytes.Buffer
	terminal, err := pty.Start(cmd, options, &out)
	if err != nil {
		t.Fatal(err)
	}
	if keys != "" {
		if _, err := terminal.Write([]byte(keys)); err != nil {
			t.Fatal(err)
		}
	}
	if err := terminal.Wait(); err != nil {
		t.Fatal(err, out.String())
	}
	return out.String()
}

func TestStreamsShareATerminal(t *testing.T) {
	got := run(t, exec.Command("sh", "-c", "test -t 0 && test -t 1 && stty size && echo err >&2 && echo tty >/dev/tty"), pty.Options{}, "")
	if want := "24 80\r\nerr\r\ntty\r\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTailIsNeverLost(t *testing.T) {
	for range 50 {
		if got := run(t, exec.Command("head", "-c", "70000", "/dev/zero"), pty.Options{}, ""); len(got) != 70000 {
			t.Fatalf("got %d bytes, want 70000", len(got))
		}
	}
}

func TestDaemonCannotHoldTheCaller(t *testing.T) {
	cmd := exec.Command("sh", "-c", "trap '' HUP; sleep 600 & echo done")
	got := run(t, cmd, pty.Options{}, "")
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	if got != "done\r\n" {
		t.Errorf("got %q", got)
	}
}

func TestEcho(t *testing.T) {
	for noEcho, want := range map[bool]string{false: "hi\r\n<hi>", true: "<hi>"} {
		if got := run(t, exec.Command("sh", "-c", `read a; printf '<%s>' $a`), pty.Options{NoEcho: noEcho}, "hi\n"); got != want {
			t.Errorf("NoEcho %v: got %q, want %q", noEcho, got, want)
		}
	}
}

func TestOwnInputLeavesNoTerminalToAskOn(t *testing.T) {
	cmd := exec.Command("sh", "-c", "test -t 1 && ! (: </dev/tty) 2>/dev/null && echo none")
	cmd.Stdin = strings.NewReader("")
	if got := run(t, cmd, pty.Options{}, ""); got != "none\r\n" {
		t.Errorf("got %q", got)
	}
}
