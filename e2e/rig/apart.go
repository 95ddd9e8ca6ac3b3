package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"krikri/internal/py/shlex"
)

// Home returns the home of a host's agent, in a fleet that is kept apart.
func (f *Fleet) Home(host string) string { return filepath.Join(f.Dir, "hosts", host, "home") }

// agentApart starts an agent that has nothing of the operator's. Its language and
// time zone mean the same as the operator's, but are spelt otherwise, so that a
// test can tell whose environment a lookup has read.
func (f *Fleet) agentApart(host string, args []string) *Process {
	f.t.Helper()
	home := f.Home(host)
	if err := os.MkdirAll(home, 0o755); err != nil {
		f.t.Fatal(err)
	}
	env := []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "LANG=C.utf8", "TZ=Etc/UTC", "USER=root", "LOGNAME=root", "HOME=" + home}
	env = append(env, f.variables(host)...)
	argv := WithMounts("mount -t tmpfs -o ro covered "+shlex.Quote(f.Project), append([]string{f.Programs.Agent()}, args...)...)
	return Start(f.t, f.machine(filepath.Dir(home), env, argv...))
}

// WithMounts returns a command line that runs argv in a mount namespace of its own,
// after a shell script has changed the mounts there.
// A user who is not root is root for the script alone, in a user namespace.
// Each step replaces the one before it, so signals reach argv.
func WithMounts(script string, argv ...string) []string {
	unshare := []string{"unshare", "--mount"}
	if uid := os.Geteuid(); uid != 0 {
		unshare = append(unshare, "--map-root-user")
		asBefore := []string{"unshare", fmt.Sprint("--map-user=", uid), fmt.Sprint("--map-group=", os.Getegid())}
		argv = slices.Concat(asBefore, argv)
	}
	return slices.Concat(unshare, []string{"sh", "-ec", script + "\n" + `exec "$@"`, "sh"}, argv)
}

// NeedMounts skips a test on a machine that does not allow WithMounts, such as an
// unprivileged container. If CI is set, the test fails instead.
func NeedMounts(t testing.TB) {
	t.Helper()
	err := tryMounts()
	switch {
	case err == nil:
	case os.Getenv("CI") != "":
		t.Fatal(err)
	default:
		t.Skip(err)
	}
}

var tryMounts = sync.OnceValue(func() error {
	argv := WithMounts("mount -t tmpfs covered /var/tmp", "true")
	if output, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("cannot make a mount namespace, which needs root or user namespaces: %w: %s", err, output)
	}
	return nil
})
