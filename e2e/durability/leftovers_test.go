package durability

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"krikri/e2e/rig"
)

// killChildren kills the processes that one has started.
func killChildren(parent int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", parent))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(text)) {
			if pid, err := strconv.Atoi(child); err == nil {
				_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended
			}
		}
	}
}

func hasEnded(pid string) bool {
	state, err := os.ReadFile("/proc/" + strings.TrimSpace(pid) + "/stat")
	return err != nil || strings.Contains(string(state), ") Z ")
}

// The validator leaves a pipe in the place of the content, so the plugin waits while its file is staged.
const staging = `
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - copy:
        content: secret
        dest: "{{ fleet }}/out"
        validate: sh -c 'mkdir $FLEET/once || exit 0; rm $0; mkfifo $0; setsid sh -c "exec 3<>$0; timeout 100 tail -f /dev/null --pid=$PPID" >/dev/null 2>&1 &' %s
`

func TestAKilledPluginsFilesGoInTheNextRun(t *testing.T) {
	f := published(t, staging)
	leftovers := func() []string {
		staged, _ := filepath.Glob(f.Dir + "/.krikri-*")
		temporary, _ := filepath.Glob(f.Dir + "/.ansible/tmp/*")
		return append(staged, temporary...)
	}
	run := f.Agent("h", "run")
	rig.Await(t, "the file is staged", func() bool { return len(leftovers()) == 2 })
	killChildren(run.Process.Pid)
	run.Expect(2, "its plugin process crashed")

	f.Agent("h", "run").Expect(0, "changed=1")
	if left := leftovers(); len(left) > 0 || f.Read("out") != "secret" {
		t.Errorf("the file holds %q, and %v are left", f.Read("out"), left)
	}
}

func TestABusyPythonEndsWithAKilledAgent(t *testing.T) {
	if _, err := os.Stat("/usr/bin/python3"); err != nil {
		t.Skip("needs /usr/bin/python3")
	}
	f := published(t, `
-- site.yml --
- hosts: all
  tasks:
    - debug: {msg: "{{ ansible_kernel | stall(fleet) }}"}
-- filter_plugins/stall.py --
import os, pathlib, time
def stall(_, folder):
    pathlib.Path(folder, "pid").write_text(str(os.getpid()))
    time.sleep(200)
class FilterModule:
    def filters(self):
        return {"stall": stall}
`)
	run := f.Agent("h", "run")
	rig.Await(t, "the filter runs", func() bool { return f.Read("pid") != "" })
	run.Kill()
	rig.Await(t, "Python has ended", func() bool { return hasEnded(f.Read("pid")) })
}
