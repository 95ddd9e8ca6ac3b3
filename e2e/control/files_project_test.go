package control

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"krikri/e2e/rig"
)

// filesFleet is a fleet whose agents cannot see the operator's project.
type filesFleet struct {
	*rig.Fleet
	t *testing.T
}

// newFilesFleet writes a project, runs a shell script in it, and enrols hosts.
func newFilesFleet(t *testing.T, archive, setup string, hosts ...string) filesFleet {
	t.Helper()
	t.Parallel()
	rig.NeedMounts(t)
	f := filesFleet{rig.NewFleetApart(t, programs, rig.ThisMachine, rig.TempDir(t)), t}
	f.Write(archive)
	f.shell("mkdir -m 777 ../out\n" + setup)
	f.Enrol(hosts...)
	return f
}

// shell runs a script in the project, and returns its output.
func (f filesFleet) shell(script string) string {
	f.t.Helper()
	cmd := exec.Command("sh", "-ec", "umask 022\n"+script)
	cmd.Dir = f.Project
	cmd.Env = append(rig.Env(f.Dir), "FLEET="+f.Dir)
	output, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (f filesFleet) wantOutput(script, want string) {
	f.t.Helper()
	if got := f.shell(script); got != want {
		f.t.Errorf("%s gives\n%s\nwant\n%s", script, got, want)
	}
}

// publish publishes site.yml, with the inventory if the project has one. Its tasks have
// the variable out, which names a folder that every user may write to.
func (f filesFleet) publish(flags ...string) *rig.Process {
	args := []string{"publish", "site.yml", "-e", "out=" + f.Dir + "/out"}
	if _, err := os.Stat(f.Project + "/inventory"); err == nil {
		args = append(args, "-i", "inventory")
	}
	return f.Controller(append(args, flags...)...)
}

// runThrice wants a host to end with a code and print texts in a release's first and second
// run, and in the first run of the next release.
func (f filesFleet) runThrice(host string, flags []string, code int, texts ...string) {
	f.t.Helper()
	f.publish(flags...).Expect(0)
	f.Agent(host, "run").Expect(code, texts...)
	f.Agent(host, "run").Expect(code, texts...)
	f.shell("echo '# more' >>site.yml; echo news >news.txt")
	f.publish(flags...).Expect(0)
	f.Agent(host, "run").Expect(code, texts...)
}

// wantNowhere checks that no file in a host's state holds a text.
func (f filesFleet) wantNowhere(host, text string) {
	f.t.Helper()
	f.wantOutput("grep -rlsF '"+text+"' "+f.State(host)+" || true", "")
}

func TestAFileTestGuardsIncludeVars(t *testing.T) {
	f := newFilesFleet(t, `
-- inventory --
h1
-- roles/shop/vars/Linux.yml --
coins: 3
-- roles/shop/tasks/main.yml --
- include_vars: "{{ role_path }}/vars/{{ item }}.yml"
  loop: ["{{ ansible_facts.system }}", Plan9]
  when: (role_path ~ '/vars/' ~ item ~ '.yml') is file
- assert: {that: coins == 3}
-- site.yml --
- {hosts: all, gather_subset: [min], roles: [shop]}
`, "", "h1")
	f.runThrice("h1", nil, 0, "All assertions passed")
}

func TestFileTestsAnswerForFilesThatNoTaskReads(t *testing.T) {
	f := newFilesFleet(t, `
-- inventory --
h1
-- flags/maintenance --
not for the host
-- extras/.hidden/readme --
-- site.yml --
- import_playbook: plays/check.yml
-- plays/check.yml --
- hosts: all
  gather_facts: false
  vars: {top: "{{ playbook_dir }}/.."}
  tasks:
    - assert:
        that:
          - (top ~ '/flags/maintenance') is exists
          - (top ~ '/flags/maintenance') is file
          - (top ~ '/flags/maintenance') is not directory
          - (top ~ '/extras') is directory
          - (top ~ '/empty') is directory
          - (top ~ '/extras/.hidden/readme') is file
          - (top ~ '/marks/maintenance') is file
          - (top ~ '/marks/maintenance') is same_file(top ~ '/flags/maintenance')
          - (top ~ '/dangling') is not exists
          - (top ~ '/flags/other') is not exists
          - (top ~ '/flags/*') | fileglob | map('basename') == ['maintenance']
`, "mkdir empty; ln -s flags marks; ln -s nowhere dangling", "h1")
	f.runThrice("h1", nil, 0, "All assertions passed")
	f.wantNowhere("h1", "not for the host")
}

func TestATaskOnLocalhostIsGivenWhatItNames(t *testing.T) {
	f := newFilesFleet(t, `
-- inventory --
h1
-- sites/a.conf --
-- sites/old/b.conf --
-- version --
seven
-- top.conf --
-- unrelated.txt --
not for the host
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - delegate_to: localhost
      block:
        - {find: {paths: sites, recurse: true}, register: sites}
        - {stat: {path: version}, register: there}
        - {stat: {path: nothing}, register: absent}
        - {slurp: {src: version}, register: version}
    - assert:
        that:
          - sites.files | map(attribute='path') | map('basename') | sort == ['a.conf', 'b.conf']
          - there.stat.size == 6 and not absent.stat.exists
          - version.content | b64decode | trim == 'seven'
`, "", "h1")
	f.runThrice("h1", nil, 0, "All assertions passed")
	f.wantNowhere("h1", "not for the host")
}

func TestAWriteOnLocalhostNeedsAFlagAndThenHappensOnce(t *testing.T) {
	f := newFilesFleet(t, `
-- inventory --
h1
h2
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {name: open a ticket, uri: {url: "{{ tickets }}", method: POST}, delegate_to: localhost, run_once: true}
`, "", "h1", "h2")
	var posts atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { posts.Add(1) }))
	defer server.Close()

	f.publish("--once", "-e", "tickets="+server.URL).Expect(1, "open a ticket", "--localhost")
	f.publish("--once", "-e", "tickets="+server.URL, "--localhost", "h1").Expect(0)
	for range 2 {
		for _, run := range f.RunAll("h1", "h2") {
			run.Expect(0)
		}
	}
	if posts.Load() != 1 {
		t.Errorf("%d requests were sent", posts.Load())
	}
}

func TestAFileGoesToEachHostThatReachesItByAnyWay(t *testing.T) {
	f := newFilesFleet(t, `
-- inventory --
h1 a="{{ b }}"
h2 a=plain
-- files/x.txt --
hello
-- site.yml --
- hosts: all
  gather_facts: false
  vars: {b: "{{ lookup('file', 'x.txt') }}"}
  tasks: [{debug: {msg: "{{ a }} {{ b }}"}}]
`, "", "h1", "h2")
	f.runThrice("h2", nil, 0, "plain hello")
	f.Agent("h1", "run").Expect(0, "hello hello")
}

func TestATreeThatAResultNamesArrivesWhole(t *testing.T) {
	f := newFilesFleet(t, `
-- inventory --
h1
-- roles/home/files/ann-skel/.config/rc --
-- roles/home/files/ann-skel/.profile --
-- roles/home/tasks/main.yml --
- {command: echo ann, register: who, changed_when: false}
- copy: {src: "{{ who.stdout }}-skel/", dest: "{{ out }}/kept", local_follow: false}
- copy: {src: "{{ who.stdout }}-skel/.config/", dest: "{{ out }}/followed"}
-- site.yml --
- {hosts: all, gather_facts: false, roles: [home]}
`, `echo outside >../outside; echo private >../private; cd roles/home/files/ann-skel; mkdir empty
ln -s .config dirlink; ln -s nowhere dangling; ln -s $FLEET/private absolute; ln -s $FLEET/outside .config/far; ln -s ../.profile .config/near`, "h1")
	f.runThrice("h1", nil, 0)
	f.Agent("h1", "run").Expect(0, "changed=0")
	f.wantOutput(`cd ../out; find . -mindepth 2 -printf '%p %y\n' | LC_ALL=C sort; readlink kept/dirlink kept/dangling; cat followed/far`, `./followed/far f
./followed/near f
./followed/rc f
./kept/.config d
./kept/.config/far l
./kept/.config/near l
./kept/.config/rc f
./kept/.profile f
./kept/absolute l
./kept/dangling l
./kept/dirlink l
./kept/empty d
.config
nowhere
outside`)
	f.wantOutput("find "+f.State("h1")+" -name absolute -type f", "")
}

func TestAWithheldFileIsAnErrorForModulesAndCommands(t *testing.T) {
	f := newFilesFleet(t, `
-- inventory --
h1 ansible_connection=local
-- .gitignore --
*.env
-- conf/app.conf --
-- conf/app.env --
the token
-- show --
#!/bin/sh
cd "$(dirname "$0")" && test -e conf/app.env && ! cat conf/app.env
-- site.yml --
- hosts: all
  gather_facts: false
  ignore_errors: true
  tasks:
    - {command: echo --nf, register: folder}
    - {command: echo env, register: kind}
    - {stat: {path: "{{ playbook_dir }}/conf/app.{{ kind.stdout }}"}, register: stat}
    - {shell: "cat {{ playbook_dir }}/conf/app.{{ kind.stdout }} | wc -l", register: cat}
    - {find: {paths: "{{ playbook_dir }}/co{{ folder.stdout[2:] }}"}, register: all}
    - {find: {paths: "{{ playbook_dir }}/co{{ folder.stdout[2:] }}", patterns: "*.conf"}, register: some}
    - {command: "{{ playbook_dir }}/show", register: script}
    - {stat: {path: "{{ playbook_dir }}/inventory"}, register: inventory}
    - assert:
        that:
          - "[stat.msg, cat.msg, all.msg] | select('search', 'app.env.: it is in the project') | length == 3"
          - some.matched == 1
          - script.rc == 0
          - inventory is failed
      ignore_errors: false
`, "git init -q", "h1")
	f.runThrice("h1", nil, 0, "All assertions passed", "Publish with --include", "never sent as files")
	f.wantNowhere("h1", "the token")
}
