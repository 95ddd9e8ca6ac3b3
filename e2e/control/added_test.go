package control

import "testing"

const addsAChosenHost = `
-- inventory --
ctl
h1
-- site.yml --
- hosts: localhost
  gather_facts: false
  tasks:
    - set_fact:
        target: "{% if server is defined %}{{ server }}{% else %}none-chosen{% endif %}"
    - add_host: {name: "{{ target }}", groups: chosen}
- hosts: chosen
  gather_facts: false
  tasks:
    - debug: {msg: "chosen is {{ inventory_hostname }}"}
`

func TestAnAddedHostThatIsOnlyPossibleIsJudgedInTheRun(t *testing.T) {
	f := newFilesFleet(t, addsAChosenHost, "", "ctl", "h1")
	watcher := f.Agent("ctl", "watch")
	f.runThrice("h1", []string{"-e", "server=h1", "--localhost", "ctl"}, 0, "chosen is h1")
	watcher.Kill()
	f.runThrice("ctl", []string{"--localhost", "ctl"}, 2, "add_host makes that host", "Put none-chosen in the inventory")
}

func TestAnAddedHostIsRefusedUnlessTheLimitLeavesItOut(t *testing.T) {
	f := newFilesFleet(t, `
-- inventory --
h1
-- site.yml --
- {hosts: h1, gather_facts: false, tasks: [add_host: {name: stranger}]}
- {hosts: all, gather_facts: false, tasks: [debug: {msg: "second play on {{ inventory_hostname }}"}]}
`, "", "h1")
	f.publish().Expect(1, "Put stranger in the inventory")
	f.runThrice("h1", []string{"--limit", "h1"}, 0, "second play on h1")
}
