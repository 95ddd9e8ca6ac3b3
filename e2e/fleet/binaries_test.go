package fleet

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// binariesDir is the same in every call, and is removed when the tests end.
func binariesDir() string { return filepath.Join(scratch, fmt.Sprint("krikri-binaries-", os.Getpid())) }

// scratch is read before any test changes TMPDIR.
var scratch = os.TempDir()

func removeBinaries() { _ = os.RemoveAll(binariesDir()) }

var buildBinaries = sync.OnceValue(func() error {
	build := exec.Command("go", "build", "-o", binariesDir()+"/", "krikri/agent/cmd/...", "krikri/controller/cmd/...")
	if text, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, text)
	}
	return nil
})

// realFleet is a project and a fleet in one folder, driven through the real programs.
type realFleet struct {
	t      testing.TB
	dir    string
	listen string
	server *exec.Cmd
}

func newRealFleet(t testing.TB, files map[string]string) *realFleet {
	check(t, buildBinaries())
	f := &realFleet{t: t, dir: t.TempDir(), listen: "127.0.0.1:0"}
	f.write(files)
	return f
}

func (f *realFleet) write(files map[string]string) {
	for name, text := range files {
		path := filepath.Join(f.dir, name)
		check(f.t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(f.t, os.WriteFile(path, []byte(strings.ReplaceAll(text, "$DIR", f.dir)), 0o644))
	}
}

func (f *realFleet) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(f.dir, name))
	return string(data)
}

// command runs the controller for "controller", and otherwise the agent of that host.
func (f *realFleet) command(who string, args ...string) *exec.Cmd {
	program := "krikri-agent"
	if who == "controller" {
		program = "krikri-controller"
	}
	cmd := exec.Command(filepath.Join(binariesDir(), program), args...)
	cmd.Dir = f.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + f.dir, "KRIKRI_CONFIG=/dev/null", "KRIKRI_STATE_DIR=" + filepath.Join(f.dir, "state", who)}
	return cmd
}

func (f *realFleet) do(who string, args ...string) result {
	return finished(f.t, f.command(who, args...))
}

// background starts a command, which is stopped when the test ends.
func (f *realFleet) background(who string, args ...string) (*exec.Cmd, *output) {
	cmd := f.command(who, args...)
	out := new(output)
	cmd.Stdout = out
	cmd.Stderr = out
	check(f.t, cmd.Start())
	f.t.Cleanup(func() {
		if cmd.ProcessState == nil {
			_ = cmd.Process.Signal(syscall.SIGTERM)
			_ = cmd.Wait()
		}
	})
	return cmd, out
}

func (f *realFleet) serve() {
	stateDir := filepath.Join(f.dir, "state", "controller")
	if _, err := os.Stat(stateDir); err != nil {
		chooseStore(f.t, stateDir)
	}
	if !strings.HasSuffix(f.listen, ":0") {
		listenAgain(f.t, f.listen).Close()
	}
	var log *output
	f.server, log = f.background("controller", "serve", "--listen", f.listen)
	awaitOutput(f.t, log, "fleet=", 1)
	f.listen = regexp.MustCompile(`listen=(\S+)`).FindStringSubmatch(log.String())[1]
}

func (f *realFleet) signal(cmd *exec.Cmd, signal syscall.Signal) int {
	check(f.t, cmd.Process.Signal(signal))
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode()
}

func (f *realFleet) enroll(hosts ...string) {
	for _, host := range hosts {
		f.do(host, "enroll", f.do("controller", "token", host).line()).want(0, "Enrolled as "+host)
	}
}
