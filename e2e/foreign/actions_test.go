package foreign

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"krikri/e2e/rig"
)

// apart returns a fleet whose agents have nothing of the operator's. A file of the archive
// under home/ lies in the operator's home.
func apart(t *testing.T, archive string) *rig.Fleet {
	t.Helper()
	t.Parallel()
	rig.NeedMounts(t)
	f := rig.NewFleetApart(t, programs, rig.ThisMachine, rig.TempDir(t))
	giveAnsible(t, f)
	rig.WriteFiles(t, f.Project, map[string]string{"inventory": "web1\n"})
	for _, file := range txtar.Parse([]byte(archive)).Files {
		if name, isAtHome := strings.CutPrefix(file.Name, "home/"); isAtHome {
			rig.WriteFiles(t, f.Dir, map[string]string{name: string(file.Data)})
		} else {
			rig.WriteFiles(t, f.Project, map[string]string{file.Name: string(file.Data)})
		}
	}
	return f
}

// Each of these playbooks checks its own results, and passes under ansible-playbook.
func TestActionPlugins(t *testing.T) {
	paths, _ := filepath.Glob("testdata/actions/*.txtar")
	for _, path := range paths {
		archive, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		name := strings.TrimSuffix(filepath.Base(path), ".txtar")
		t.Run(name+"/local", func(t *testing.T) {
			play(apart(t, string(archive))).Expect(0, "All assertions passed")
		})
		t.Run(name+"/play", func(t *testing.T) {
			f := apart(t, string(archive))
			f.Enrol("web1")
			f.Agent("web1", "watch")
			f.Controller("play", "-i", "inventory", "site.yml").Expect(0, "All assertions passed")
		})
		t.Run(name+"/publish", func(t *testing.T) {
			f := apart(t, string(archive))
			publish(t, f, "Python is needed on web1").Expect(0, "All assertions passed")
			f.Agent("web1", "run").Expect(0, "All assertions passed")
		})
	}
}

const reachingAction = `
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - reach:
-- action_plugins/reach.py --
import os, subprocess
from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        try:
            REACH
        except Exception:
            pass
        return self._execute_module("file", {"path": "~/went-on", "state": "touch"})
-- notes.txt --
`

func TestAnActionThatReachesForTheControlMachineFails(t *testing.T) {
	for name, c := range map[string]struct{ code, cause string }{
		"a file":         {`os.path.exists("/etc/" + "passwd")`, "cannot look at /etc/passwd"},
		"a project file": {`open(task_vars["playbook_dir"] + "/no" + "tes.txt")`, "notes.txt"},
		"a variable":     {`os.environ.get("TO" + "KEN")`, "cannot read $TOKEN"},
		"a certificate":  {`open("/etc/ssl/" + "openssl.cnf")`, "cannot look at /etc/ssl/openssl.cnf"},
		"all variables":  {`list(os.environ)`, "it would list the environment"},
		"a program":      {`subprocess.run(["true"])`, "it would start a program on the control machine"},
		"writing":        {`open("/proc/log", "a")`, "it would change /proc/log on the control machine"},
	} {
		t.Run(name, func(t *testing.T) {
			f := apart(t, strings.Replace(reachingAction, "REACH", c.code, 1))
			publish(t, f).Expect(2, "reaches for something that only the control machine has", c.cause, "failed=1")
			if _, err := os.Stat(filepath.Join(f.Home("web1"), "went-on")); err == nil {
				t.Error("the plugin has changed the host after it was refused")
			}
		})
	}
}

func TestAnActionGetsOnlyTheSecretsThatItNames(t *testing.T) {
	f := apart(t, `
-- inventory --
web1
web2
-- site.yml --
- hosts: web1
  gather_facts: false
  tasks:
    - {peek: , register: seen}
    - assert: {that: seen.length == 9}
    - peek: {fails: true}
-- action_plugins/peek.py --
from ansible.plugins.action import ActionBase


EXAMPLES = """
- peek: {token: "{{ other_token }}"}
"""


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        token = task_vars["hostvars"][task_vars["inventory_hostname"]]["token"]
        return {"length": len(token), "failed": "fails" in self._task.args, "msg": f"refused {token}"}
-- vars_plugins/store.py --
from ansible.plugins.vars import BaseVarsPlugin


class VarsModule(BaseVarsPlugin):
    def get_vars(self, loader, path, entities, cache=True):
        return {"token": "swordfish", "other_token": "barracuda"}
`)
	publish(t, f).Expect(2, "All assertions passed", "refused swordfish")
	f.Controller("show", "--secret", "token").Expect(0, "web1")
	shown := f.Controller("show", "web1").Expect(0)
	lacking(t, shown, "other_token")
	lacking(t, shown, "web2")
	lacking(t, f.Controller("recap", "web1").Wait(), "swordfish")
}

func TestAnActionRunsOnItsDelegateAndSeesItsPeers(t *testing.T) {
	f := apart(t, `
-- inventory --
web1 port=81
web2 port=82
-- site.yml --
- hosts: web1
  gather_facts: false
  vars: {word: "{{ inventory_hostname }}!"}
  tasks:
    - {note: , delegate_to: web2, register: noted}
    - assert: {that: "noted.ports == [81, 82]"}
-- action_plugins/note.py --
from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        self._execute_module("copy", {"content": task_vars["word"], "dest": "~/note"})
        return {"ports": [task_vars["hostvars"][host]["port"] for host in task_vars["groups"]["all"]]}
`)
	f.Enrol("web2")
	f.Agent("web2", "watch")
	publish(t, f).Expect(0, "All assertions passed")
	if note, err := os.ReadFile(filepath.Join(f.Home("web2"), "note")); string(note) != "web1!" {
		t.Errorf("the delegate's note is %q (%v)", note, err)
	}
}

// lacking fails a test if a process has printed a text.
func lacking(t *testing.T, p rig.Result, text string) {
	t.Helper()
	if strings.Contains(p.Stdout+p.Stderr, text) {
		t.Errorf("%q is shown:\n%s", text, p)
	}
}
