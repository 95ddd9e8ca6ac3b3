package control

import "testing"

func TestALimitCannotTakeItsOwnPlaysFromTheControlMachine(t *testing.T) {
	f := newFilesFleet(t, `
-- inventory --
ctl
h1
-- site.yml --
- {hosts: localhost, gather_facts: false, tasks: [command: "true"]}
- {hosts: all, gather_facts: false, tasks: [debug: {msg: "own play of {{ inventory_hostname }}"}]}
`, "", "ctl", "h1")
	f.publish("--localhost", "ctl").Expect(0)
	f.publish("--localhost", "ctl", "--limit", "h1,localhost").Expect(1, "would lose its own play", "Add ctl to --limit")
	f.Agent("ctl", "run").Expect(0, "own play of ctl")
	for _, limit := range []string{"h1", "h1,localhost,ctl"} {
		f.runThrice("ctl", []string{"--localhost", "ctl", "--limit", limit}, 0, "own play of ctl")
	}
}
