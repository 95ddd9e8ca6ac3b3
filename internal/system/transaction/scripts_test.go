package transaction

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

func TestAScriptStartsNothingAfterItsTransaction(t *testing.T) {
	// The stand-in ends once its script has been stopped, and has a script of its own.
	const standIn = `echo; sh -c "until grep -q stopped /proc/$PPID/status; do sleep 0.05; done"; touch finished`
	cmd := exec.CommandContext(t.Context(), "sh", "-c", `cp /bin/sh dpkg; ./dpkg -c "$0"; touch after`, standIn)
	cmd.Dir = t.TempDir()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	AwaitLast(cmd.Process.Pid)
	if err := cmd.Wait(); err == nil {
		t.Error("the script has come to its end")
	}
	for name, isWanted := range map[string]bool{"finished": true, "after": false} {
		if _, err := os.Stat(filepath.Join(cmd.Dir, name)); (err == nil) != isWanted {
			t.Errorf("the file %s: %v", name, err)
		}
	}
}

func TestIsNamedIn(t *testing.T) {
	for line, want := range map[string]bool{"/usr/bin/dpkg": true, "cd /tmp;apt-get install x": true, "cat /etc/apt/sources.list": false, "adapt": false} {
		if got := IsNamedIn([]string{"sh", "-c", line}); got != want {
			t.Errorf("%s: got %v", line, got)
		}
	}
}
