package transaction

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

func TestUnderWay(t *testing.T) {
	for script, want := range map[string]bool{
		`echo; read x`:                                              false,
		`exec 3>apt/term.log; echo; read x`:                         true,
		`touch apt/term.log; exec 3<apt/term.log; echo; read x`:     false,
		`setsid -w sh -c 'exec 3>.rpm.lock; echo; read x'; true`:    true,
		`cp /bin/sh useradd; ./useradd -c 'echo; read x'; true`:     true,
		`cp /bin/sh 'a) dpkg'; './a) dpkg' -c 'echo; read x'; true`: false,
	} {
		cmd := exec.Command("sh", "-c", script)
		cmd.Dir = t.TempDir()
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		if err := os.Mkdir(filepath.Join(cmd.Dir, "apt"), 0o700); err != nil {
			t.Fatal(err)
		}
		input, _ := cmd.StdinPipe()
		output, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
			t.Fatalf("%s: %v", script, err)
		}
		if got := UnderWay(cmd.Process.Pid); got != want {
			t.Errorf("%s: got %v, want %v", script, got, want)
		}
		input.Close()
		Await(nil, cmd.Process.Pid)
		_ = cmd.Wait() // read fails at the end of its input
	}
}
