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

func TestALookupThatMeetsTheMissingRepositoryFails(t *testing.T) {
	f := newFilesFleet(t, `
-- site.yml --
- hosts: localhost
  gather_facts: false
  tasks:
    - debug: {msg: "{{ lookup('pipe', item) }}"}
      register: meeting
      ignore_errors: true
      loop:
        - test -d .git && echo repo || echo none
        - bash -c 'if [[ -d .git ]]; then echo repo; fi'
        - cat .git/HEAD || true
        - grep ref .git/HEAD || true
        - git config user.name || true
        - echo site.yml | xargs git log | cat
    - debug: {msg: "{{ lookup('pipe', 'echo a | grep -v .git; git config --global a.b || cat ' ~ out ~ '/../upstream/.git/HEAD') }}"}
    - assert: {that: "meeting.results | map(attribute='msg') | select('search', '.git is never sent') | length == 6"}
`, commitAll, "h1")
	f.runThrice("h1", nil, 0, "All assertions passed")
}

const clonesAndReads = `
-- inventory --
ctl
h1
-- .gitignore --
build
-- site.yml --
- hosts: localhost
  gather_facts: false
  tasks:
    - git: {repo: "{{ out }}/../upstream", dest: "{{ playbook_dir }}/build"}
- hosts: h1
  gather_facts: false
  tasks:
    - copy: {src: build/news, dest: "{{ out }}/news"}
    - debug: {msg: "at {{ lookup('pipe', 'git -C build log -1 --format=%s') }}, {{ lookup('file', 'build/news') }}"}
`

func TestATaskClonesWhateverThePublisherHasInItsPlace(t *testing.T) {
	const advance = `cd ../upstream; echo fresh >news; git add news; git -c user.name=a -c user.email=a@example.org commit -qm second`
	for name, setup := range map[string]string{
		"empty": "mkdir build",
		"clone": "git clone -q ../upstream build; echo stale >build/news",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFilesFleet(t, clonesAndReads, commitAll+"\n"+setup+"\n"+advance, "ctl", "h1")
			f.Agent("ctl", "watch")
			f.runThrice("h1", []string{"--localhost", "ctl"}, 0, "at second, fresh")
			f.wantOutput("cat ../out/news", "fresh")
		})
	}
}

func TestATaskThatMayCloneOverAnEarlierCloneNamesTheCure(t *testing.T) {
	f := newFilesFleet(t, `
-- .gitignore --
build
-- site.yml --
- hosts: localhost
  tasks:
    - git: {repo: "{{ out }}/../upstream", dest: build}
      when: ansible_system == 'Linux'
`, commitAll+"; git clone -q ../upstream build", "h1")
	f.publish().Expect(0)
	f.Agent("h1", "run").Expect(2, "the publisher has a repository there", "remove it where you publish")
	f.shell("rm -r build")
	f.runThrice("h1", nil, 0, "failed=0")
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
