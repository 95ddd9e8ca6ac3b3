package control

import (
	"testing"

	"krikri/e2e/rig"
)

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

// localhostAndWeb returns a project with the task of a play for localhost, and those of a play for h1 and h2.
func localhostAndWeb(local, web string) string {
	return `
-- inventory --
[web]
h1
h2
-- site.yml --
- hosts: localhost
  gather_facts: false
  tasks:
    - ` + local + `
- hosts: web
  gather_facts: false
  tasks:
    - ` + web + "\n"
}

func TestPublishRefusesAValueOfLocalhostThatWouldDifferByHost(t *testing.T) {
	const nothing = "debug: {msg: nothing}"
	const readsKey = "debug: {var: hostvars.localhost.key}"
	sets := func(expression string) string { return `set_fact: {key: "{{ ` + expression + ` }}"}` }
	f := newFilesFleet(t, "", "")
	refuses := func(local, web string) {
		t.Helper()
		f.Write(localhostAndWeb(local, web))
		f.publish().Expect(1, "cannot tell what localhost means", "--localhost each", "--localhost HOST")
	}
	for _, expression := range []string{
		"lookup('password', '/dev/null length=12')", "9 | random", "now().year", "[1, 2] | shuffle",
		"lookup('random_choice', 1, 2)", "'%s' | strftime", "'a' | password_hash", "ansible_facts.date_time.epoch",
	} {
		refuses(sets(expression), readsKey)
		// One host has one value.
		f.publish("--limit", "h1,localhost").Expect(0)
	}
	refuses(`{set_fact: {key: "{{ item }}"}, with_random_choice: [1, 2]}`, readsKey)
	refuses(`set_fact: {seed: "{{ 9 | random }}"}`+"\n    - "+sets("seed ~ 'x'"), `debug: {var: "hostvars['127.0.0.1'].key"}`)
	refuses("setup:", "debug: {var: hostvars.localhost.ansible_date_time}")
	refuses("setup:", "debug: {var: hostvars.localhost.ansible_facts.env.HOME}")
	refuses(sets("ansible_facts.env.HOME"), nothing)
	refuses(nothing, "{setup: , delegate_to: localhost, delegate_facts: true}\n    - debug: {var: hostvars.localhost.ansible_env}")
	refuses(nothing, "{gather_facts: , delegate_to: localhost}\n    - debug: {var: ansible_user_id}")

	for _, c := range []struct{ local, web string }{
		{sets("9 | random(seed='a')"), readsKey},
		{sets("lookup('password', '/dev/null', seed='a')"), readsKey},
		{sets("'%Y' | strftime(0)"), readsKey},
		{sets("9 | random"), "debug: {var: hostvars.localhost.other}"},
		{"setup:", "debug: {var: ansible_hostname}"},
		{nothing, "{setup: , delegate_to: localhost, delegate_facts: true}\n    - debug: {var: ansible_env}"},
	} {
		f.Write(localhostAndWeb(c.local, c.web))
		f.publish().Expect(0)
	}
}

func TestPublishRefusesAFolderNameThatTheCopyDoesNotHave(t *testing.T) {
	f := newFilesFleet(t, `
-- inventory --
ctl
-- files/a --
-- site.yml --
- hosts: ctl
  gather_facts: false
  tasks:
    - {debug: {msg: "inner={{ (playbook_dir ~ '/files') | basename }}"}}
    - {debug: {msg: "playbook={{ playbook_dir | basename }}"}, tags: playbook}
    - {debug: {msg: "inventory={{ inventory_dir.split('/')[-1] }}"}, tags: inventory}
`, "cp -a . ../app-1; cp -a . ../app-2; mkdir ../other; cp -a . ../other/app-1", "ctl")
	publishFrom := func(dir string, flags ...string) *rig.Process {
		args := []string{"publish", "-i", "inventory", "site.yml", "--localhost", "ctl", "--name", "app"}
		return f.controllerIn(f.Dir+"/"+dir, append(args, flags...)...)
	}
	for _, dir := range []string{"app-1", "other/app-1"} {
		publishFrom(dir).Expect(0)
		f.Agent("ctl", "run").Expect(0, "playbook=app-1", "inventory=app-1")
	}
	for _, tag := range []string{"playbook", "inventory"} {
		publishFrom("app-2", "--tags", tag).Expect(1, `the name of the folder "app-2"`, `a folder that is called "app-1"`)
	}
	publishFrom("app-2", "--skip-tags", "playbook,inventory").Expect(0)
	f.Agent("ctl", "run").Expect(0, "inner=files")
}
