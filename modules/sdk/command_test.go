package sdk_test

import (
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"krikri/modules/sdk"
	"krikri/modules/sdk/sdktest"
)

func query(t *testing.T, c sdk.Cmd) *sdktest.Result {
	h := do(t, func(task *sdk.Task) (*sdk.Result, error) {
		out, err := task.Query(c)
		if err != nil {
			return nil, err
		}
		return sdk.Changed(false).Update(sdk.DictOf("rc", out.RC, "stdout", out.Stdout, "stderr", out.Stderr, "timed_out", out.TimedOut)), nil
	})
	h.Env = []string{"WORD=task"}
	return h.Run("do", nil)
}

func sh(script string) []string { return []string{"sh", "-c", script} }

func TestProgramGetsTheTasksEnvironment(t *testing.T) {
	t.Setenv("KRIKRI_PLUGIN", "modules")
	query(t, sdk.Cmd{Argv: sh(`echo $WORD $OWN ${KRIKRI_PLUGIN-none}; cat >&2; kill $$`), Env: []string{"OWN=own"}, Stdin: strings.NewReader("in")}).
		Want("stdout", "task own none\n").Want("stderr", "in").Want("rc", -15)
}

func TestProgramThatCannotStart(t *testing.T) {
	r := query(t, sdk.Command("no-such-program", "a b")).WantFailure("Error executing command.").Want("rc", 2).Want("cmd", "no-such-program 'a b'")
	if want := "[Errno 2] No such file or directory: b'no-such-program'"; r.Cause != want {
		t.Errorf("cause is %q, want %q", r.Cause, want)
	}
}

func TestTimeoutEndsTheWholeGroup(t *testing.T) {
	// The pipe closes only if the background process dies too.
	query(t, sdk.Cmd{Argv: sh("(sleep 0.8; echo survived) & wait"), Timeout: 20 * time.Millisecond}).Want("timed_out", true).Want("stdout", "").Want("rc", -9)
}

func TestDaemonIsLeftRunning(t *testing.T) {
	pid, _ := strconv.Atoi(strings.TrimSpace(query(t, sdk.Cmd{Argv: sh("sleep 600 & echo $!")}).Text("stdout")))
	if pid == 0 || syscall.Kill(pid, syscall.SIGKILL) != nil {
		t.Errorf("the daemon %d is gone", pid)
	}
}

func TestOutputIsBounded(t *testing.T) {
	r := query(t, sdk.Cmd{Argv: sh("echo first; head -c " + strconv.Itoa(sdk.OutputLimit+1<<20) + " /dev/zero; echo last")})
	out := r.Text("stdout")
	if len(out) > sdk.OutputLimit+100 || !strings.HasPrefix(out, "first\n") || !strings.HasSuffix(out, "last\n") || !strings.Contains(out, "bytes of output left out") {
		t.Errorf("kept %d bytes, from %q to %q", len(out), out[:8], out[len(out)-8:])
	}
	if len(r.Warnings) != 1 || !strings.HasPrefix(r.Warnings[0], `The output of "sh" was cut`) {
		t.Errorf("warnings are %q", r.Warnings)
	}
}

func TestTerminalOutputLeavesErrorsOnAPipe(t *testing.T) {
	r := query(t, sdk.Cmd{Argv: sh("test -t 1 && echo out; test -t 2 || echo err >&2; read answer || echo none"), Terminal: sdk.TerminalOutput})
	if r.Want("stdout", "out\r\nnone\r\n").Want("stderr", "err\n"); r.Transcript != "out\r\nnone\r\n" {
		t.Errorf("transcript is %q", r.Transcript)
	}
}
