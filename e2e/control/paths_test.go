package control

import (
	"fmt"
	"strings"
	"testing"

	"krikri/e2e/rig"
)

// controllerIn runs the controller as a shell does that has changed to a folder.
func (f filesFleet) controllerIn(dir string, args ...string) *rig.Process {
	argv := append([]string{programs.Controller()}, args...)
	return rig.Start(f.t, rig.ThisMachine(dir, append(rig.Env(f.Dir), "PWD="+dir, "KRIKRI_STATE_DIR="+f.State("controller")), argv...))
}

func TestAWorkingFolderBehindALinkIsKnownByItsRealPath(t *testing.T) {
	f := newFilesFleet(t, `
-- inventory --
h1
-- roles/web/tasks/main.yml --
- assert:
    that:
      - role_path | relpath(playbook_dir) == 'roles/web'
      - inventory_dir == playbook_dir
      - "'site.yml' | realpath == playbook_dir ~ '/site.yml'"
      - lookup('env', 'PWD') | basename == 'link'
-- site.yml --
- {hosts: all, gather_facts: false, roles: [web]}
`, `ln -s "$PWD" ../link`, "h1")
	f.controllerIn(f.Dir+"/link", "publish", "-i", "inventory", "site.yml").Expect(0)
	f.Agent("h1", "run").Expect(0, "All assertions passed")
	f.Agent("h1", "watch")
	f.controllerIn(f.Dir+"/link", "play", "-i", "inventory", "site.yml").Expect(0, "All assertions passed")
}

func TestAHostsOwnTaskDoesNotReachTheProject(t *testing.T) {
	f := newFilesFleet(t, `
-- inventory --
h1
-- files/a --
text
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - file: {path: "{{ playbook_dir }}/files", state: absent}
    - copy: {src: files/a, dest: "{{ out }}/a"}
    - command: cat {{ playbook_dir }}/files/a
`, "", "h1")
	cause := f.Project + "/files/a is a path of the control machine"
	f.runThrice("h1", nil, 2, cause, "--localhost each")
	f.wantOutput("cat ../out/a", "text")
	f.Agent("h1", "watch")
	f.Controller("play", "-i", "inventory", "site.yml", "-e", "out="+f.Dir+"/out").Expect(2, cause)
}

const buildsBesideTheProject = `
-- inventory --
ctl
h1
-- files/a --
first
-- site.yml --
- hosts: localhost
  gather_facts: false
  tasks:
    - shell: echo run >>count; cat {{ playbook_dir }}/../shared/b >../sibling; pwd -P >here
- hosts: h1
  gather_facts: false
  tasks:
    - {find: {paths: "{{ published }}/files"}, delegate_to: localhost, register: found}
    - {copy: {src: "{{ item }}", dest: "{{ out }}/"}, loop: [count, files/a, "{{ playbook_dir }}/../shared/b"]}
    - copy: {content: "{{ playbook_dir }}", dest: "{{ out }}/path"}
    - assert:
        that:
          - lookup('file', 'here') == playbook_dir
          - "'files/a' | realpath == playbook_dir ~ '/files/a'"
          - query('fileglob', 'files/*') == [playbook_dir ~ '/files/a']
          - lookup('file', playbook_dir ~ '/../sibling') == lookup('file', '../shared/b')
          - lookup('pipe', 'cat ' ~ playbook_dir ~ '/../sibling') == lookup('file', '../sibling')
          - found.files[0].path == published ~ '/files/a'
          - query('fileglob', published ~ '/files/*') == [published ~ '/files/a']
`

// publishFrom publishes the project in a folder, for the control machine ctl.
func (f filesFleet) publishFrom(dir string) *rig.Process {
	variables := fmt.Sprintf("{out: %q, published: %q}", f.Dir+"/out", dir)
	return f.controllerIn(dir, "publish", "-i", "inventory", "site.yml", "--localhost", "ctl", "-e", variables)
}

func TestTheProjectStaysWhereItIsAfterAPublishFromAnotherFolder(t *testing.T) {
	f := newFilesFleet(t, buildsBesideTheProject, `mkdir ../shared; echo beside >../shared/b
mkdir -p ../ci/7/shared; cp -a . ../ci/7/clone; echo second >../ci/7/clone/files/a; echo moved >../ci/7/shared/b`, "ctl", "h1")
	f.Agent("ctl", "watch")
	path := f.State("ctl") + "/projects/site/root" + f.Project
	for i, publish := range []struct{ dir, want string }{
		{f.Project, "first\nbeside"},
		{f.Dir + "/ci/7/clone", "second\nmoved"},
		{f.Project, "first\nbeside"},
	} {
		f.publishFrom(publish.dir).Expect(0)
		for range 2 {
			f.Agent("h1", "run").Expect(0, "All assertions passed")
			f.wantOutput("cd ../out; cat a b path", publish.want+"\n"+path)
		}
		if runs := strings.Count(f.Read("out/count"), "run"); runs <= i {
			t.Errorf("after %d releases the copy knows of %d runs", i+1, runs)
		}
	}
}

func TestAControlMachineWithAnotherStateFolderAsksForAnotherPublish(t *testing.T) {
	f := newFilesFleet(t, buildsBesideTheProject, "mkdir ../shared; echo beside >../shared/b", "h1")
	f.publishFrom(f.Project).Expect(0, "Not enrolled yet: ctl")
	f.Enrol("ctl")
	f.Agent("ctl", "watch")
	f.Agent("h1", "run").Expect(2)
	f.Controller("recap").Expect(0, "/var/lib/krikri-agent/projects/site/root", "publish again")
	f.publishFrom(f.Project).Expect(0)
	f.Agent("h1", "run").Expect(0, "All assertions passed")
}
