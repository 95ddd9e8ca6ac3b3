package fleet

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"krikri/controller/fleet/store"
)

// read returns what fn makes of a snapshot of a fleet's store.
func read[T any](f *fleet, fn func(*store.Tx) T) (answer T) {
	f.t.Helper()
	check(f.t, f.state.Store.Read(func(tx *store.Tx) error {
		answer = fn(tx)
		return nil
	}))
	return answer
}

// runs returns the ids of a host's stored runs.
func (f *fleet) runs(host string) map[string]int64 {
	return read(f, func(tx *store.Tx) map[string]int64 { return tx.Runs().Numbers(host) })
}

func finished(t testing.TB, cmd *exec.Cmd) result {
	t.Helper()
	text, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	return result{t, cmd.ProcessState.ExitCode(), string(text)}
}

// process runs a command of krikri-agent in a process of its own, which may be killed.
func (h *host) process(args ...string) result {
	return finished(h.f.t, exec.Command(must(os.Executable())(h.f.t), append([]string{asAgent, "--state-dir", h.Dir}, args...)...))
}

// wantNowhere fails if a file under dir holds one of the secrets.
func wantNowhere(t testing.TB, dir string, secrets ...string) {
	t.Helper()
	// Closing a database's file would drop this process's locks on it, so cat reads them.
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := exec.Command("cat", path).Output()
		for _, secret := range secrets {
			if bytes.Contains(data, []byte(secret)) {
				t.Errorf("%s holds %q", path, secret)
			}
		}
		return err
	}))
}

func factsAre(facts string) func(context.Context) ([]byte, error) {
	return func(context.Context) ([]byte, error) { return []byte(facts), nil }
}

// program returns the path of one that a test needs. Without it the test is skipped, but not in CI.
func program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") == "" {
		t.Skip(name + " is not installed")
	}
	return must(path, err)(t)
}
