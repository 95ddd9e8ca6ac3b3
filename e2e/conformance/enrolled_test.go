package conformance

import (
	"strings"
	"testing"

	"krikri/e2e/rig"
)

func TestPlayOnEnrolledHosts(t *testing.T) {
	rig.NeedMounts(t)
	eachCase(t, "playbooks", func(t *testing.T, c recorded) { c.playOnEnrolledHosts(t, thisMachine) })
}

// playOnEnrolledHosts wants the recorded outcome from play, with every host's agent watching.
func (c recorded) playOnEnrolledHosts(t *testing.T, newMachine func(*testing.T) machine) {
	f := newFleet(t, c, newMachine)
	for _, host := range f.hosts {
		f.rig.Agent(host, "watch")
	}
	r, fault := f.operate(c.args(t, "play")...)
	if fault == nil {
		fault = c.reference(t, checkPlay, c.want).whole(f.answer(r))
	}
	c.conclude(t, checkPlay, fault)
}

// The task reads a file by the operator's own path, which no analysis could
// follow. The same task on the operator's machine shows that the path is right.
func TestAnAgentHasNothingOfTheOperators(t *testing.T) {
	rig.NeedMounts(t)
	t.Parallel()
	c := recorded{inputs: map[string]string{"inventory": defaultInventory, "note": "within reach\n", "site.yml": `
- hosts: all
  gather_facts: false
  tasks:
    - shell: cat {{ project }}/note; ls {{ project }} | wc -l; touch {{ project }}/made || echo read-only; echo $HOME $TZ
      register: r
    - debug: msg="{{ r.stdout_lines | join(', ') }}"
`}}
	local := newWorkspace(t, c, thisMachine(t), changes{})
	got := local.output(local.run(programs.Controller(), append(c.args(t, "play"), "-e", "project="+local.project)...))
	if want := `"within reach, 3, <home> UTC"`; !strings.Contains(got.Stdout, want) {
		t.Errorf("on the operator's machine, want %s in %+v", want, got)
	}

	f := newFleet(t, c, thisMachine)
	f.rig.Agent("h1", "watch")
	got = f.output(f.rig.Controller(append(c.args(t, "play"), "-e", "project="+f.project)...).Expect(0))
	if want := `"0, read-only, <home>/hosts/h1/home Etc/UTC"`; !strings.Contains(got.Stdout, want) {
		t.Errorf("on an enrolled host, want %s in %+v", want, got)
	}
}
