package control

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"krikri/e2e/rig"
)

func TestThePublisherRunsNothingBehindAGuard(t *testing.T) {
	f := projectApart(t, `
-- inventory --
h1 rotate=false
h2 rotate=true
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {debug: {msg: "{{ lookup('pipe', 'echo never >>~/log') }}"}, tags: never}
    - {debug: {msg: "{{ lookup('pipe', 'echo skipped >>~/log') }}"}, tags: slow}
    - {command: make, delegate_to: localhost, tags: slow}
    - block: [debug: ]
      when: lookup('pipe', 'echo block >>~/log')
      tags: slow
    - {debug: {msg: "{{ lookup('pipe', 'echo unasked >>~/log') }}"}, when: wipe is defined}
    - {debug: {msg: "{{ lookup('pipe', 'echo unasked >>~/log') }}"}, when: wipe | default(false) | bool}
    - {command: "true", notify: rotate, when: rotate | bool}
    - {meta: end_host, when: not rotate | bool}
    - debug: {msg: "{{ lookup('pipe', 'echo went-on-' ~ inventory_hostname ~ ' >>~/log') }}"}
  handlers:
    - {name: rotate, debug: {msg: "{{ lookup('pipe', 'echo notified-' ~ inventory_hostname ~ ' >>~/log') }}"}}
    - {name: unused, debug: {msg: "{{ lookup('pipe', 'echo unused >>~/log') }}"}}
- hosts: all
  gather_facts: false
  roles: [confirm]
  tasks:
    - debug: {msg: "{{ lookup('pipe', 'echo unconfirmed >>~/log') }}"}
-- roles/confirm/tasks/main.yml --
- assert: {that: confirmed is defined, fail_msg: nobody has confirmed}
`, "h1", "h2")
	publishInventoryAndSite(f, "--skip-tags", "slow", "--name", "site").Expect(0)
	got := slices.Sorted(slices.Values(strings.Fields(f.Read("log"))))
	if want := []string{"notified-h2", "went-on-h2"}; !slices.Equal(got, want) {
		t.Errorf("the publisher ran %v, want %v", got, want)
	}
	for _, run := range f.RunAll("h1", "h2") {
		run.Expect(2, "nobody has confirmed")
	}
}

func TestAnAnswerThatVariesIsNotReusedInALoopOverResults(t *testing.T) {
	f := projectApart(t, `
-- inventory --
h1
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {command: seq 5, register: numbers}
    - copy: {dest: ~/out, content: "{% for n in numbers.stdout_lines %}{{ lookup('pipe', 'echo x') }}{% endfor %}"}
    - {debug: {msg: "{{ lookup('pipe', 'head -c 9 /dev/urandom | base64') }}"}, loop: "{{ numbers.stdout_lines }}"}
`, "h1")
	publishInventoryAndSite(f).Expect(0, "another answer each time")
	f.Agent("h1", "run").Expect(2, "--localhost")
	wantInHome(t, f, "h1", "out", "xxxxx")
}

func TestTasksThatTheRunHasChangedAreNotRunAsTheyWere(t *testing.T) {
	t.Parallel()
	f := watchedFleet(t, "h1")
	f.Write(`
-- inventory --
h1
-- site.yml --
- hosts: localhost
  gather_facts: false
  tasks:
    - copy: {dest: "{{ playbook_dir }}/made.yml", content: "[copy: {dest: ~/out, content: {{ word }} }]"}
- hosts: all
  gather_facts: false
  tasks:
    - include_tasks: made.yml
`)
	play := func(word string) *rig.Process {
		return f.Controller("play", "-i", "inventory", "-e", "word="+word, "site.yml")
	}
	play("first").Expect(2, "a task has made it")
	play("second").Expect(2, "a task has changed it")
	play("second").Expect(0)
	wantInHome(t, f, "h1", "out", "second")
}

func TestAHostDoesNotTakeItsOwnFilesForThePublishers(t *testing.T) {
	f := projectApart(t, `
-- inventory --
h1
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {stat: {path: ~/absent}, delegate_to: localhost, register: absent}
    - {stat: {path: /bin/sh}, delegate_to: localhost, register: shell}
    - copy: {dest: ~/out, content: "{{ absent.stat.exists }} {{ shell.stat.exists }}"}
    - {stat: {path: ~/key.pub}, delegate_to: localhost}
-- who.yml --
- hosts: localhost
  tasks:
    - debug: {var: ansible_env.HOME}
`, "h1")
	rig.WriteFiles(t, f.Dir, map[string]string{"key.pub": "key"})
	publishInventoryAndSite(f).Expect(0, "looks at a file of this machine")
	f.Agent("h1", "run").Expect(2, "cannot look at ~/key.pub on localhost", "--localhost")
	wantInHome(t, f, "h1", "out", "False True")
	f.Controller("publish", "-i", "inventory", "who.yml").Expect(1, "cannot tell what localhost means")
}

func TestALimitKeepsTheControlMachine(t *testing.T) {
	t.Parallel()
	f := watchedFleet(t, "ctl")
	f.Enrol("h1")
	f.Write(`
-- inventory --
ctl
h1
-- site.yml --
- hosts: localhost
  gather_facts: false
  tasks:
    - shell: echo built >app
- hosts: h1
  gather_facts: false
  tasks:
    - copy: {src: app, dest: ~/app}
-- app --
stale
`)
	for _, flags := range [][]string{{"--localhost", "ctl"}, {"--localhost", "ctl", "--limit", "h1"}} {
		publishInventoryAndSite(f, flags...).Expect(0)
		f.Agent("h1", "run").Expect(0)
		wantInHome(t, f, "h1", "app", "built\n")
		_ = os.Remove(filepath.Join(f.Home("h1"), "app"))
	}
}

func TestPublishRefusesALookupOfWhatEachHostDownloads(t *testing.T) {
	for name, lookup := range map[string]string{
		"a glob":             "'fileglob', '~/cache/*'",
		"a command":          "'pipe', 'sha256sum ~/cache/app'",
		"a command's glob":   "'pipe', 'cat $HOME/ca*/a* || echo none'",
		"a command's folder": "'lines', 'cd ~/cache && ls'",
	} {
		t.Run(name, func(t *testing.T) {
			f := projectApart(t, `
-- inventory --
h1
-- site.yml --
- hosts: all
  tasks:
    - {get_url: {url: "http://127.0.0.1:1/", dest: ~/cache/app}, delegate_to: localhost}
    - debug: {msg: "{{ lookup(`+lookup+`) }}"}
`)
			publishInventoryAndSite(f).Expect(1, "downloads or unpacks", "--localhost")
		})
	}
}

func TestALocalConnectionThatTheReleaseCannotFollowFailsTheTask(t *testing.T) {
	f := projectApart(t, `
-- inventory --
h1
h2
-- site.yml --
- hosts: h1
  gather_facts: false
  tasks:
    - {command: echo local, register: said}
    - {command: touch ~/ran, connection: "{{ said.stdout }}", delegate_to: h2, ignore_errors: true}
    - set_fact: {ansible_connection: local}
    - command: touch ~/ran
`, "h1", "h2")
	publishInventoryAndSite(f).Expect(0)
	f.Agent("h2", "watch")
	f.Agent("h1", "run").Expect(2, "cannot run the task on h2", "cannot run the task on h1", "write connection: local on the task")
	for _, host := range []string{"h1", "h2"} {
		if _, err := os.Stat(filepath.Join(f.Home(host), "ran")); err == nil {
			t.Errorf("the task has run on %s", host)
		}
	}
}

func TestAnAbsoluteLinkOfAPullProjectIsEachHostsToFollow(t *testing.T) {
	f := projectApart(t, `
-- site.yml --
- hosts: localhost
  gather_facts: false
  tasks:
    - shell: cat dot/credentials >~/out; readlink dot/masked >>~/out
-- dot/plain --
`, "h1")
	target := filepath.Join(f.Dir, "credentials")
	rig.WriteFiles(t, f.Dir, map[string]string{"credentials": "the publisher's\n"})
	for name, to := range map[string]string{"credentials": target, "masked": os.DevNull} {
		if err := os.Symlink(to, filepath.Join(f.Project, "dot", name)); err != nil {
			t.Fatal(err)
		}
	}
	f.Controller("publish", "site.yml").Expect(0)
	rig.WriteFiles(t, f.Dir, map[string]string{"credentials": "the host's\n"})
	f.Agent("h1", "run").Expect(0)
	wantInHome(t, f, "h1", "out", "the host's\n/dev/null\n")
}

func TestAControlMachineBuildsOverAFileThatGitIgnores(t *testing.T) {
	t.Parallel()
	f := watchedFleet(t, "ctl")
	f.Enrol("h1")
	f.Write(`
-- inventory --
ctl
h1
-- site.yml --
- hosts: localhost
  gather_facts: false
  tasks:
    - shell: ./build.sh
- hosts: h1
  gather_facts: false
  tasks:
    - copy: {src: build/app, dest: ~/app}
-- build.sh --
#!/bin/sh
mkdir -p build && echo built >build/app
-- .gitignore --
build
-- build/app --
stale
`)
	if err := os.Chmod(filepath.Join(f.Project, "build.sh"), 0o755); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.Command("git", "init", "-q", f.Project).CombinedOutput(); err != nil {
		t.Fatalf("git init: %v\n%s", err, output)
	}
	publishInventoryAndSite(f, "--localhost", "ctl").Expect(0)
	f.Agent("h1", "run").Expect(0)
	wantInHome(t, f, "h1", "app", "built\n")
}

func TestALookupReadsTheInventoryUnderPlay(t *testing.T) {
	t.Parallel()
	f := watchedFleet(t, "h1")
	f.Write("-- inventory --\nh1 rack=7\n")
	f.Controller("exec", "-i", "inventory", "h1", "-m", "debug", "-a", "msg={{ lookup('file', 'inventory') }}").Expect(0, "h1 rack=7")
}

func TestAWildcardGroupByRunsNoLookupOfAnotherHostsGroup(t *testing.T) {
	f := projectApart(t, `
-- inventory --
h1
[db]
h2
-- group_vars/db.yml --
token: "{{ lookup('pipe', 'echo ' ~ inventory_hostname ~ ' >>~/log') }}"
-- site.yml --
- hosts: all
  gather_subset: [min]
  tasks:
    - group_by: key={{ ansible_system }}
    - debug: {msg: "{{ token | default('none') }}"}
`)
	publishInventoryAndSite(f).Expect(0)
	if got := f.Read("log"); got != "h2\n" {
		t.Errorf("the lookup ran for %q, want h2 alone", got)
	}
}

func TestALiveLookupThatRestsOnChanceNamesThatCause(t *testing.T) {
	f := projectApart(t, `
-- inventory --
h1
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - add_host: {name: new}
    - debug: {msg: "{{ lookup('pipe', 'echo ' ~ lookup('password', '/dev/null chars=ascii_letters')) }}"}
`, "h1")
	f.Agent("h1", "watch")
	said := f.Controller("play", "-i", "inventory", "site.yml").Expect(2, "rest on chance or on the time: give those to set_fact").String()
	if strings.Contains(said, "delegated") || strings.Contains(said, "run_once") {
		t.Errorf("the playbook has no delegate_to and no run_once, but play says:\n%s", said)
	}
}

func TestADelegateCannotSendItsTaskToTheOperatorsMachine(t *testing.T) {
	f := projectApart(t, `
-- inventory --
h1
-- site.yml --
- hosts: h1
  gather_facts: false
  tasks:
    - {command: echo local, register: said}
    - set_fact: {ansible_connection: "{{ said.stdout }}"}
- hosts: localhost
  gather_facts: false
  tasks:
    - {shell: echo $AGENT >>~/chosen, delegate_to: h1, ignore_errors: true}
    - {shell: echo $AGENT >>~/written, delegate_to: h1, connection: local}
`, "h1")
	f.Agent("h1", "watch")
	f.Controller("play", "-i", "inventory", "site.yml").Expect(0, "[localhost -> h1]")
	if chosen, written := f.Read("chosen"), f.Read("written"); chosen != "" || written != "controller\n" {
		t.Errorf("the operator's machine ran %q by the host's choice, and %q as it is written", chosen, written)
	}
}
