package conformance

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"
	"time"

	"krikri/e2e/rig"
)

// runLimit bounds one run of a case, which takes a few seconds at most. A run that
// waits for a host that will not come would otherwise go on for 15 minutes.
const runLimit = 45 * time.Second

// fleet is a case's project, a controller, and an enrolled agent for each of its hosts.
type fleet struct {
	*workspace
	rig      *rig.Fleet
	hosts    []string
	expected expectation
	// delegates holds those of hosts that serve another's task.
	delegates []string
}

func newFleet(t *testing.T, c recorded, newMachine func(*testing.T) machine) *fleet {
	t.Helper()
	f := &fleet{hosts: c.hosts(t), expected: expectations(t)[c.name]}
	for _, host := range f.hosts {
		if host == f.expected.ControlHost || slices.Contains(c.want.delegates(), host) {
			f.delegates = append(f.delegates, host)
		}
	}
	f.workspace = newWorkspace(t, c, newMachine(t), f.expected.changes())
	f.rig = rig.NewFleetApart(t, programs, f.command, f.home)
	f.rig.Enrol(f.hosts...)
	return f
}

var listedHost = regexp.MustCompile(`(?m)^ {6}(\S+)$`)

// hosts returns the hosts of a case's inventory in their order, and then any other
// that the recording shows. It reads the inventory in a workspace of its own,
// because some inventory scripts count their calls.
func (c recorded) hosts(t *testing.T) []string {
	t.Helper()
	if c.inputs["inventory"] == defaultInventory && c.inputs["args"]+c.inputs["setup.sh"] == "" && len(c.want.parts()) < 2 {
		return []string{"h1"}
	}
	c.inputs = maps.Clone(c.inputs)
	c.inputs["site.yml"] = "- hosts: all\n"
	if slices.Contains(c.needs, "host") {
		delete(c.inputs, "setup.sh") // it may change the machine
	}
	w := newWorkspace(t, c, thisMachine(t), changes{})
	listing := w.run(programs.Controller(), append(c.args(t, "play"), "--list-hosts", "--limit", "all")...)
	var hosts []string
	for _, found := range listedHost.FindAllStringSubmatch(listing.Stdout, -1) {
		// Each playbook of the case lists its hosts.
		if !slices.Contains(hosts, found[1]) {
			hosts = append(hosts, found[1])
		}
	}
	for _, host := range slices.Concat(slices.Sorted(maps.Keys(c.want.parts())), c.want.delegates()) {
		if host != "localhost" && !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	if hosts == nil {
		return []string{"h1"} // to show that it is given nothing to do
	}
	return hosts
}

// await returns a process's result, or an error if it has not ended when ctx does.
func await(ctx context.Context, p *rig.Process) (rig.Result, error) {
	select {
	case <-p.Ended():
		return p.Wait(), nil
	case <-ctx.Done():
		p.Kill()
		return rig.Result{}, fmt.Errorf("%s has not ended within %v:\n%s", p.Cmd, runLimit, p.Output())
	}
}

// operate runs a command of the operator's.
func (f *fleet) operate(args ...string) (rig.Result, error) {
	ctx, cancel := context.WithTimeout(f.t.Context(), runLimit)
	defer cancel()
	return await(ctx, f.rig.Controller(args...))
}
