package generated

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"krikri/e2e/rig"
)

// fleet is a controller with the hosts h1 to h5 enrolled. It serves many projects, one at a time.
type fleet struct {
	*rig.Fleet
	watchers map[string]*rig.Process
}

func newFleet(t testing.TB, programs rig.Programs, dir string) *fleet {
	t.Helper()
	f := &fleet{Fleet: rig.NewFleetApart(t, programs, thrifty, dir), watchers: map[string]*rig.Process{}}
	f.Enrol(everyHost.names()...)
	return f
}

// watch starts a host's agent, unless that is watching already.
func (f *fleet) watch(host string) {
	if f.watchers[host] == nil {
		f.watchers[host] = f.Agent(host, "watch")
	}
}

// stopWatchers stops the agents in order, and reports whether they have ended before ctx did.
func (f *fleet) stopWatchers(ctx context.Context) bool {
	for _, p := range f.watchers {
		// An error means that the process has ended already.
		_ = p.Process.Signal(syscall.SIGTERM)
	}
	stopped := true
	for host, p := range f.watchers {
		stopped = awaitEnd(ctx, p) && stopped
		delete(f.watchers, host)
	}
	return stopped
}

// watchersOutput returns what the agents have printed. After a hang it ends them, and shows where each stood.
func (f *fleet) watchersOutput(hung bool) string {
	var output strings.Builder
	for _, host := range slices.Sorted(maps.Keys(f.watchers)) {
		p := f.watchers[host]
		fmt.Fprintf(&output, "The agent of %s printed:\n%s", host, p.Output())
		if hung {
			output.WriteString(stacks(p))
		}
	}
	return output.String()
}

// close ends the fleet's processes.
func (f *fleet) close() {
	for _, p := range f.watchers {
		p.Kill()
	}
	f.Server.Kill()
}

func (f *fleet) remove() { _ = os.RemoveAll(f.Dir) }

// awaitEnd reports whether a process has ended before ctx did. If not, it kills the process.
func awaitEnd(ctx context.Context, p *rig.Process) bool {
	select {
	case <-p.Ended():
		return true
	case <-ctx.Done():
		p.Kill()
		return false
	}
}

// stagger calls start for each host, in a seeded order. A third of the hosts are up to 150 ms
// late, which is time enough for the others to run as far as they can without them.
func stagger(d dice, hosts []string, start func(host string)) {
	for i, host := range shuffled(d, hosts) {
		if i > 0 && d.percent(33) {
			time.Sleep(time.Duration(d.between(10, 150)) * time.Millisecond)
		}
		start(host)
	}
}

// thrifty is this machine, with less garbage collection. Most processes here end within a second.
func thrifty(dir string, env []string, argv ...string) *exec.Cmd {
	return rig.ThisMachine(dir, append(env, "GOGC=400"), argv...)
}
