package vault

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"krikri/e2e/rig"
	"krikri/internal/ansible/vaultfmt"
)

var programs rig.Programs

func TestMain(m *testing.M) { rig.Main(m, &programs) }

// user has a folder with the password files a and b, and runtime and temporary folders of their own.
type user struct {
	t                  *testing.T
	dir, runtime, temp string
	env                []string
}

func newUser(t *testing.T) *user {
	runtime, err := os.MkdirTemp("/dev/shm", "krikri-test-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(runtime) })
	u := &user{t: t, dir: t.TempDir(), runtime: runtime, temp: t.TempDir()}
	u.env = append(rig.Env(t.TempDir()), "XDG_RUNTIME_DIR="+runtime, "TMPDIR="+u.temp)
	u.write("a", "password-a\n")
	u.write("b", "password-b\n")
	return u
}

// command prepares a shell's command line, in which "vault" is Krikri's. It has no terminal.
func (u *user) command(line string) *exec.Cmd {
	line = strings.Replace(line, "vault ", "exec "+programs.Controller()+" vault ", 1)
	cmd := rig.ThisMachine(u.dir, u.env, "/bin/sh", "-c", line)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

func (u *user) run(line string, code int, texts ...string) rig.Result {
	u.t.Helper()
	return rig.Start(u.t, u.command(line)).Expect(code, texts...)
}

func (u *user) path(name string) string { return filepath.Join(u.dir, name) }

func (u *user) write(name, text string) { rig.WriteFiles(u.t, u.dir, map[string]string{name: text}) }

func (u *user) read(name string) string {
	data, _ := os.ReadFile(u.path(name))
	return string(data)
}

// seal writes a vaulted file with the password in the file a or b.
func (u *user) seal(name, plain, password, label string) {
	data, err := vaultfmt.Encrypt([]byte(plain), []byte("password-"+password), label, nil)
	if err != nil {
		u.t.Fatal(err)
	}
	u.write(name, string(data))
}

// editor makes a shell script the user's editor.
func (u *user) editor(script string) {
	u.write("editor", "#!/bin/sh\n"+script+"\n")
	u.env = append(u.env, "EDITOR="+u.path("editor"))
}

func (u *user) wantSealed(name, plain, password, label string) {
	u.t.Helper()
	envelope, err := vaultfmt.Parse([]byte(u.read(name)))
	if err != nil {
		u.t.Fatalf("%s: %v", name, err)
	}
	got, err := envelope.Open([]byte("password-" + password))
	if err != nil || string(got) != plain || envelope.ID != label {
		u.t.Errorf("%s holds %q under %q (%v), want %q under %q", name, got, envelope.ID, err, plain, label)
	}
}

func (u *user) wantMode(name string, want os.FileMode) {
	u.t.Helper()
	info, err := os.Lstat(u.path(name))
	if err != nil || info.Mode() != want {
		u.t.Errorf("%s: got %v (%v), want mode %v", name, info, err, want)
	}
}

func (u *user) scratchFolders() []string {
	folders, _ := filepath.Glob(u.runtime + "/*")
	return folders
}

// snapshot describes every file in the user's folder.
func (u *user) snapshot() string {
	var text strings.Builder
	entries, _ := os.ReadDir(u.dir)
	for _, entry := range entries {
		info, _ := entry.Info()
		fmt.Fprintf(&text, "%s %v %v %q\n", entry.Name(), info.Mode(), info.ModTime(), u.read(entry.Name()))
	}
	return text.String()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
