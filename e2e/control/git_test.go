package control

import (
	"testing"
)

const commitAll = `git init -q; git add -A; git -c user.name=a -c user.email=a@example.org commit -qm first; git tag v1.0
git clone -q . ../upstream`

func TestThePublisherRunsTheGitLookupsOfAControlMachine(t *testing.T) {
	f := newFilesFleet(t, `
-- inventory --
ctl
h1
-- site.yml --
- hosts: localhost
  gather_facts: false
  tasks:
    - copy: {dest: version, content: "{{ lookup('pipe', 'git describe --tags || echo unknown') }}"}
    - shell: rm -rf clone; git clone -q {{ out }}/../upstream clone; git -C clone describe --tags
- hosts: h1
  gather_facts: false
  vars: {version: "{{ lookup('pipe', 'git -C ' ~ playbook_dir ~ ' describe --tags | tr v V') }}"}
  tasks:
    - {command: "echo {{ version }}", delegate_to: localhost, register: delegated}
    - {command: git describe --tags, args: {chdir: clone}, delegate_to: localhost, register: cloned}
    - {shell: "echo $(git rev-parse HEAD || true)", delegate_to: localhost, register: task, ignore_errors: true}
    - debug: {msg: "{{ lookup('pipe', 'git log -1 ' ~ cloned.stdout ~ ' || true', errors='ignore') }}"}
      register: late
      ignore_errors: true
    - assert:
        that:
          - lookup('file', 'version') == 'v1.0' and cloned.stdout == 'v1.0'
          - version == 'V1.0' and delegated.stdout == 'V1.0'
          - lookup('pipe', 'echo $AGENT ' ~ version) == 'ctl V1.0'
          - lookup('pipe', 'git rev-parse --show-toplevel') == playbook_dir
          - lookup('pipe', 'cd clone && git describe --tags') == 'v1.0'
          - "[task.msg, late.msg] | select('search', '.git is never sent.*answered at publish') | length == 2"
`, commitAll+"; cp -a . ../again", "ctl", "h1")
	f.Agent("ctl", "watch")
	for _, dir := range []string{f.Project, f.Dir + "/again"} {
		f.controllerIn(dir, "publish", "-i", "inventory", "site.yml", "--localhost", "ctl", "-e", "out="+f.Dir+"/out").Expect(0)
		for range 2 {
			f.Agent("h1", "run").Expect(0, "All assertions passed")
		}
	}
}

func TestAPullRepositoryDoesNotRunGitInItsCopy(t *testing.T) {
	f := newFilesFleet(t, `
-- files/a --
-- site.yml --
- hosts: localhost
  gather_facts: false
  ignore_errors: true
  tasks:
    - {command: {argv: [git, status], chdir: files}, failed_when: false, register: task}
    - {debug: {msg: "{{ lookup('pipe', 'git describe || echo unknown') }}"}, register: lookup}
    - {shell: "git --version && git -C {{ out }}/../upstream describe --tags", register: other}
    - assert:
        that:
          - "[task.msg, lookup.msg] | select('search', '.git is never sent.*-e .commit=') | length == 2"
          - other.stdout_lines[1] == 'v1.0'
      ignore_errors: false
`, commitAll, "h1")
	f.runThrice("h1", nil, 0, "All assertions passed")
}

func TestABuildOverAWithheldFileNamesTheCure(t *testing.T) {
	f := newFilesFleet(t, `
-- inventory --
ctl
-- .gitignore --
*.o
-- main.o --
stale
-- build --
#!/bin/sh -e
echo built >main.o
-- site.yml --
- {hosts: localhost, gather_facts: false, tasks: [command: ./build]}
`, "git init -q", "ctl")
	f.publish("--localhost", "ctl").Expect(0)
	f.Agent("ctl", "run").Expect(2, "remove it where you publish")
	f.Controller("recap").Expect(0, "remove it where you publish")
	f.shell("rm main.o")
	f.runThrice("ctl", []string{"--localhost", "ctl"}, 0, "failed=0")
}
