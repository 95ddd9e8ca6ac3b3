package control

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"krikri/e2e/rig"
	"krikri/internal/ansible/vaultfmt"
)

func TestAPullRepositoryHasAllItsPlainFiles(t *testing.T) {
	f := newFilesFleet(t, `
-- hosts --
localhost ansible_connection=local
-- packages.txt --
vim
-- .dotfiles/.config/rc --
-- scripts/run --
#!/bin/sh
. "$(dirname "$0")/lib"
-- scripts/lib --
echo sibling
-- group_vars/all.yml --
kept: as variables
-- site.yml --
- hosts: localhost
  gather_facts: false
  tasks:
    - {shell: "cat pack*; scripts/run; find .dot* -type f; echo hosts", register: said}
    - {find: {paths: ., patterns: "pack*.txt", recurse: true}, register: found}
    - assert:
        that:
          - said.stdout_lines == ['vim', 'sibling', '.dotfiles/.config/rc', 'hosts']
          - found.matched == 1
`, "git init -q", "h1")
	f.runThrice("h1", []string{"-i", "hosts"}, 0, "All assertions passed")
	f.wantNowhere("h1", "as variables")
}

const readAsAnotherUser = `
-- inventory --
h1 ansible_connection=local
-- .gitignore --
token
-- roles/home/files/rc --
text
-- roles/home/files/greet --
#!/bin/sh
echo hello
-- token --
ignored by git
-- closed --
-- roles/home/tasks/main.yml --
- find: {paths: "{{ role_path }}/files"}
  register: found
  failed_when: found.matched != 2
- command: "{{ role_path }}/files/greet"
- file: {src: "{{ role_path }}/files/rc", dest: "{{ out }}/rc", state: link}
- command: cat {{ out }}/rc
- {command: "cat {{ item }}", register: read, failed_when: "'denied' not in read.stderr", loop: [token, closed]}
- {copy: {src: "{{ item }}", dest: "{{ out }}/", mode: preserve}, loop: [token, sealed, greet]}
-- site.yml --
- {hosts: all, gather_facts: false, become: true, become_user: daemon, roles: [home]}
`

func TestAnotherUserReadsOnlyThePlainFilesOfAControlMachine(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can become another user")
	}
	f := newFilesFleet(t, readAsAnotherUser, `git init -q; chmod 600 closed; chmod 4777 roles/home/files/greet
echo sesame >../password; chmod 755 ../state`, "h1")
	vault := []string{"--vault-password-file", f.Dir + "/password"}
	sealed, err := vaultfmt.Encrypt([]byte("in the vault\n"), []byte("sesame"), "", make([]byte, 32))
	if err != nil {
		t.Fatal(err)
	}
	f.Write("-- sealed --\n" + string(sealed))
	f.runThrice("h1", vault, 0, "failed=0")
	f.wantOutput("cd ../out; cat rc sealed; stat -c '%n %a' token sealed greet", "text\nin the vault\ntoken 644\nsealed 644\ngreet 4777")

	var readable []string
	err = filepath.WalkDir(f.State("h1"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		switch {
		case err != nil || info.Mode()&fs.ModeSymlink != 0:
		case info.Mode()&(fs.ModeSetuid|0o022) != 0:
			t.Errorf("%s has the mode %s", path, info.Mode())
		case info.IsDir() && info.Mode()&0o011 == 0:
			return fs.SkipDir
		case info.Mode().IsRegular() && info.Mode()&0o044 != 0:
			readable = append(readable, entry.Name())
		}
		return err
	})
	if want := ".gitignore news.txt greet rc main.yml site.yml"; err != nil || strings.Join(readable, " ") != want {
		t.Errorf("other users can read %q (%v), want %s", readable, err, want)
	}
}

const buildsInTheProject = `
-- inventory --
builder
web
-- Makefile --
build/app: source
	mkdir -p build; cp source build/app; echo built >>build/log
-- source --
one
-- settings --
released
-- obsolete --
-- dotfiles/rc --
first
-- site.yml --
- hosts: localhost
  gather_facts: false
  tasks:
    - {shell: "od -An -N8 -tx8 /dev/urandom >key", args: {creates: key}}
    - {command: make, changed_when: false}
    - lineinfile: {path: settings, line: edited}
    - file: {src: "{{ playbook_dir }}/dotfiles/rc", dest: "{{ out }}/rc", state: link}
    - {shell: "cp key settings build/* {{ out }}; LC_ALL=C ls >{{ out }}/names", changed_when: false}
- {hosts: web, gather_facts: false, tasks: [ping: ]}
`

func TestWhatAControlMachineMakesInTheProjectSurvives(t *testing.T) {
	f := newFilesFleet(t, buildsInTheProject, "", "builder", "web")
	f.publish("--localhost", "builder").Expect(0)
	f.Agent("builder", "run").Expect(0, "changed=3")
	key := f.Read("out/key")
	if again := f.Agent("builder", "run").Expect(0, "changed=0"); again.Stderr != "" {
		t.Errorf("the second run warns: %s", again.Stderr)
	}

	// The new source is older than what was built from the former one.
	f.shell("echo two >source; touch -d 2020-01-01 source; echo second >dotfiles/rc; rm obsolete")
	f.publish("--localhost", "builder").Expect(0)
	f.Agent("builder", "run").Expect(0, "changed=0")
	f.wantOutput("cd ../out; cat app log rc settings; grep -x -e obsolete -e key names", "two\nbuilt\nbuilt\nsecond\nreleased\nedited\nkey")

	// Another operator publishes from a clone of their own.
	link := f.shell("readlink ../out/rc; cp -a . ../clone; echo third >../clone/dotfiles/rc")
	f.Controller("publish", "-i", "inventory", f.Dir+"/clone/site.yml", "-e", "out="+f.Dir+"/out", "--localhost", "builder").Expect(0)
	f.Agent("builder", "run").Expect(0)
	f.wantOutput("cat "+link+" ../out/rc", "third\nthird")
	if key == "" || f.Read("out/key") != key {
		t.Errorf("the key was %q, and is %q", key, f.Read("out/key"))
	}
	f.Agent("web", "run").Expect(0)
	f.wantNowhere("web", "released")
}

func TestUnderPlayALocalHostKeepsItsPlainFilesAndNoPrivateOne(t *testing.T) {
	f := newFilesFleet(t, `
-- inventory --
h1 ansible_connection=local
-- .gitignore --
token
-- token --
ignored by git
-- dotfiles/rc --
text
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - file: {src: "{{ playbook_dir }}/dotfiles/rc", dest: "{{ out }}/rc", state: link}
    - {command: grep -q git token, changed_when: false}
`, "git init -q", "h1")
	agent := f.Agent("h1", "watch")
	for _, recap := range []string{"changed=1", "changed=0"} {
		f.Controller("play", "-i", "inventory", "site.yml", "-e", "out="+f.Dir+"/out").Expect(0, recap)
	}
	rig.Await(t, "the agent has left the run", func() bool {
		runs, _ := filepath.Glob(f.State("h1") + "/live/[0-9]*")
		return len(runs) == 0
	})
	agent.Kill()
	f.wantOutput("cat ../out/rc", "text")
	f.wantNowhere("h1", "ignored by git")
}
