package control

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"krikri/internal/diag"
	"krikri/internal/project"
)

// elsewhere is a link to a control machine that holds every file. If it is silent, it
// answers nothing.
type elsewhere struct{ silent bool }

func (elsewhere) Holds(Kind, string) bool { return false }

func (e elsewhere) Ask(q Query, here Perform) *Answer {
	if e.silent {
		return &Answer{Err: Unanswerable(q.Kind, diag.Pos{})}
	}
	return ForAnother(q, here(This().Context()))
}

func TestAnotherMachinesFilesReadAsItsOwnDo(t *testing.T) {
	dir := sourceTree(t)
	asked := &Machine{Tree: &project.Tree{}, Link: elsewhere{}}
	for _, name := range []string{"run", "link", "broken", "empty", "loop", "none"} {
		path := filepath.Join(dir, name)
		want, wantErr := This().Stat(path)
		got, err := asked.Stat(path)
		if errors.Is(err, fs.ErrNotExist) != errors.Is(wantErr, fs.ErrNotExist) || (err == nil && got.Mode() != want.Mode()) {
			t.Errorf("%s is %v (%v), want %v (%v)", name, got, err, want, wantErr)
		}
		wantTarget, _ := os.Readlink(path)
		if target, _ := asked.Readlink(path); target != wantTarget {
			t.Errorf("%s leads to %q, want %q", name, target, wantTarget)
		}
	}
	if data, secret, err := asked.ReadFile(dir + "/link"); string(data) != "text" || !secret {
		t.Errorf("read %q (%v); secret is %t", data, err, secret)
	}
}

func TestWhatCannotBeAskedIsNeverMissing(t *testing.T) {
	m := &Machine{Tree: &project.Tree{}, Link: elsewhere{silent: true}}
	_, exists := m.Exists("/x")
	_, isDir := m.IsDir("/x")
	_, glob := m.GlobFiles("/x/*")
	_, find := Search{Machine: m}.Find("files", "~/x")
	_, _, _, env := m.Getenv("X")
	for i, err := range []error{exists, isDir, glob, find, env} {
		if !diag.Is(err, diag.Withheld) {
			t.Errorf("call %d gives %v", i, err)
		}
	}
}

func TestSomeFilesAreNotSentToAnotherMachine(t *testing.T) {
	dir := t.TempDir()
	err := errors.Join(
		syscall.Mkfifo(dir+"/pipe", 0o600),
		os.WriteFile(dir+"/large", make([]byte, MaxAnswer+1), 0o600),
		os.WriteFile(dir+"/password", []byte("pw"), 0o600),
		os.Link(dir+"/password", dir+"/alias"),
	)
	if err != nil {
		t.Fatal(err)
	}
	m := &Machine{Tree: &project.Tree{}, Link: elsewhere{}, Passwords: []string{dir + "/password"}}
	for name, want := range map[string]string{"pipe": "may never end", "large": "over 8 MiB", "alias": "never leaves"} {
		if _, _, err := m.ReadFile(filepath.Join(dir, name)); !diag.Is(err, diag.Withheld) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", name, err, want)
		}
	}
}
