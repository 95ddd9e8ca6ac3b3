package control

import (
	"fmt"
	"strings"
	"testing"

	"krikri/e2e/rig"
	"krikri/internal/ansible/vaultfmt"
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

const looksAtLinks = `
-- inventory --
ctl
h1
-- files/plain --
-- site.yml --
- hosts: h1
  gather_facts: false
  tasks:
    - {copy: {src: "{{ item }}", dest: "{{ out }}/"}, loop: [files/leaves, "{{ beside }}/text", "{{ beside }}/link"]}
    - {stat: {path: files/leaves}, delegate_to: localhost, register: link}
    - {stat: {path: files/leaves, follow: true}, delegate_to: localhost, register: followed}
    - find: {paths: files, recurse: true, file_type: "{{ item }}"}
      delegate_to: localhost
      loop: [file, link]
      register: found
    - assert:
        that:
          - link.stat.islnk and not link.stat.isreg and link.stat.checksum is undefined
          - link.stat.lnk_target == beside ~ '/text' and link.stat.lnk_source == beside ~ '/text'
          - followed.stat.isreg and followed.stat.size == 5
          - found.results[0].files | map(attribute='path') | sort == ['files/plain', 'files/twin']
          - found.results[1].files | map(attribute='path') | sort == ['files/folder', 'files/inner', 'files/leaves']
          - "'files/leaves' is same_file(beside ~ '/text')"
          - "(beside ~ '/link') is same_file(beside ~ '/text') and (beside ~ '/link') is link"
          - "'files/inner' is same_file('files/plain') and 'files/leaves' is not same_file('files/plain')"
          - "'files/twin' is same_file('files/plain')"
`

func TestLinksAreToldAsTheControlMachineHasThem(t *testing.T) {
	for name, flags := range map[string][]string{"publish": nil, "host": {"--localhost", "ctl"}} {
		t.Run(name, func(t *testing.T) {
			f := newFilesFleet(t, looksAtLinks, `mkdir -p ../beside/folder
echo text >../beside/text; touch ../beside/folder/deep; ln -s text ../beside/link
cd files; ln -s $FLEET/beside/text leaves; ln -s ../../beside/folder folder; ln -s plain inner; ln plain twin`, "ctl", "h1")
			f.Agent("ctl", "watch")
			f.runThrice("h1", append(flags, "-e", "beside="+f.Dir+"/beside"), 0, "All assertions passed")
		})
	}
}

func TestPublishRefusesAFileThatALookupChangesAfterItIsRead(t *testing.T) {
	const change = `debug: {msg: "{{ lookup('pipe', 'echo new | tee files/a files/b ~/a') }}"}`
	for name, reader := range map[string]string{
		"a lookup in the project": `debug: {msg: "{{ lookup('file', 'a') }}"}`,
		"a test in the project":   `debug: {msg: "{{ 'files/b' is exists }}"}`,
		"a folder's copy":         `copy: {src: files/, dest: ~/copy}`,
		"a lookup outside":        `debug: {msg: "{{ lookup('file', '~/a') }}"}`,
		"a source outside":        `copy: {src: ~/a, dest: ~/copy}`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFilesFleet(t, "-- inventory --\nh1\nh2\n-- files/a --\nold\n-- site.yml --\n"+
				"- hosts: all\n  gather_facts: false\n  tasks:\n    - "+reader+"\n    - "+change+"\n    - "+reader+"\n", "echo old >~/a")
			f.publish().Expect(1, "a lookup changes", "--localhost")
			// Now the lookup leaves the files as they are.
			f.publish().Expect(0)
		})
	}
}

func TestAProjectWithASpaceInItsPathHasAPlainOneOnTheControlMachine(t *testing.T) {
	f := newFilesFleet(t, `
-- my site/inventory --
ctl
h1
-- my site/site.yml --
- {hosts: h1, gather_facts: false, roles: [../beside]}
-- beside/templates/t.j2 --
{{ lookup('file', 'sealed') }} {{ playbook_dir is search('/my_site$') }} {{ role_path | relpath(playbook_dir) }}
-- beside/tasks/main.yml --
- {shell: "cd {{ role_path }}; pwd -P", delegate_to: localhost, register: where}
- assert: {that: where.stdout == role_path}
- template: {src: t.j2, dest: ~/out}
`, "echo sesame >../password", "ctl", "h1")
	sealed, err := vaultfmt.Encrypt([]byte("opened\n"), []byte("sesame"), "", make([]byte, 32))
	if err != nil {
		t.Fatal(err)
	}
	rig.WriteFiles(t, f.Project, map[string]string{"my site/files/sealed": string(sealed)})
	f.Agent("ctl", "watch")
	publish := []string{"publish", "-i", "inventory", "site.yml", "--localhost", "ctl", "--vault-password-file", f.Dir + "/password"}
	for range 2 {
		f.controllerIn(f.Project+"/my site", publish...).Expect(0)
		f.Agent("h1", "run").Expect(0)
		wantInHome(t, f.Fleet, "h1", "out", "opened True ../beside\n")
	}
}
