package conformance

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"krikri/e2e/rig"
)

func TestPublish(t *testing.T) {
	rig.NeedMounts(t)
	eachCase(t, "playbooks", func(t *testing.T, c recorded) { c.publish(t, thisMachine) })
}

// publish makes the checks of a standing state. One that is not reached finds no fault.
func (c recorded) publish(t *testing.T, newMachine func(*testing.T) machine) {
	faults := c.faultsOfStandingState(t, newMachine)
	for _, what := range []check{checkRefusal, checkPublish, checkSecondRun, checkReads} {
		c.conclude(t, what, faults[what])
	}
}

func (c recorded) faultsOfStandingState(t *testing.T, newMachine func(*testing.T) machine) map[check]error {
	faults := map[check]error{}
	f := newFleet(t, c, newMachine)
	args := c.args(t, "publish")
	r := f.rig.Controller(args...).Wait()
	if needs := f.expected.Needs; needs != nil {
		faults[checkRefusal] = f.refusal(r, needs.Refusal)
		if faults[checkRefusal] == nil {
			r = f.rig.Controller(append(args, strings.Fields(needs.Flags)...)...).Wait()
		}
	}
	switch {
	case f.expected.Refused != "":
		faults[checkRefusal] = f.refusal(r, f.expected.Refused)
		return faults
	case f.expected.MayRefuse != "" && f.refusal(r, f.expected.MayRefuse) == nil:
		return faults
	case !strings.Contains(r.Stdout, "Published release"):
		// Ansible too ran nothing, if the case is a listing or has a fault that stops the compile.
		faults[checkPublish] = errors.Join(c.reference(t, checkPublish, c.want).whole(f.answer(r)), f.hasNoRelease())
		return faults
	}
	faults[checkPublish] = c.firstRun(f)
	faults[checkReads] = c.givesAllOf(f, c.reads(t, newMachine(t)))
	if faults[checkPublish] == nil {
		faults[checkSecondRun] = c.secondRun(f, newMachine(t))
	}
	return faults
}

// refusal wants publish to have failed with a cause, and to have published nothing.
func (f *fleet) refusal(r rig.Result, cause string) error {
	if r.Code == 0 || !strings.Contains(r.Stderr, cause) {
		return fmt.Errorf("want a refusal that says %q, got %s", cause, r)
	}
	return f.hasNoRelease()
}

func (f *fleet) hasNoRelease() error {
	table := f.rig.Controller("releases").Expect(0).Stdout
	if strings.Count(table, "\n") > 1 {
		return fmt.Errorf("want no release, got:\n%s", table)
	}
	return nil
}

// firstRun compares the rollout with the recording.
func (c recorded) firstRun(f *fleet) error {
	got, err := f.runTogether(f.hosts, nil)
	if err != nil {
		return err
	}
	return c.reference(f.t, checkPublish, c.want).byHost(got, f.standingState())
}

// secondRun compares each host's next run with the second of two local plays in one folder.
func (c recorded) secondRun(f *fleet, on machine) error {
	local := newWorkspace(f.t, c, on, changes{playbookDir: f.expected.changes().playbookDir})
	local.run(programs.Controller(), c.args(f.t, "play")...)
	want := local.answer(local.run(programs.Controller(), c.args(f.t, "play")...))
	if f.expected.StateStays {
		want.State = c.want.State
	}
	got, err := f.runAgain()
	if err != nil {
		return err
	}
	return c.reference(f.t, checkSecondRun, want).byHost(got, f.standingState())
}

// standingState returns the end state. If a host stands for the control machine,
// that lies in its copy of the project.
func (f *fleet) standingState() string {
	if f.expected.ControlHost == "" {
		return f.state()
	}
	var copies []string
	err := filepath.WalkDir(f.rig.State(f.expected.ControlHost), func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, f.project) {
			copies = append(copies, path)
		}
		return err
	})
	if err != nil || len(copies) != 1 {
		f.t.Fatalf("want one copy of the project on %s, found %v: %v", f.expected.ControlHost, copies, err)
	}
	return f.stateIn(copies[0])
}
