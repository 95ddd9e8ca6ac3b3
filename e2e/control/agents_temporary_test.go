package control

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"krikri/e2e/rig"
)

// distinctFields counts the different texts in one column of a file's lines.
func distinctFields(text string, column int) int {
	var all []string
	for line := range strings.Lines(text) {
		all = append(all, strings.Fields(line)[column])
	}
	return len(slices.Compact(slices.Sorted(slices.Values(all))))
}

func TestLocalHostsShareOneAgentAndAtMostForksPlugins(t *testing.T) {
	t.Parallel()
	for forks, flags := range map[int][]string{5: nil, 2: {"--forks", "2"}, 8: {"-f", "8", "-e", "how=free"}} {
		t.Run(fmt.Sprint(forks), func(t *testing.T) {
			t.Parallel()
			f := rig.NewFleet(t, programs)
			// Each command waits until as many have begun as there are forks.
			f.Write(`
-- inventory --
h[01:30] ansible_connection=local
-- site.yml --
- hosts: all
  gather_facts: false
  strategy: "{{ how | default('linear') }}"
  tasks:
    - shell: |
        echo $NAME $PPID $(cut -d' ' -f4 /proc/$PPID/stat) >>$FLEET/log
        until [ $(wc -l <$FLEET/log) -ge {{ ansible_forks }} ]; do sleep 0.01; done
      environment: {NAME: "{{ inventory_hostname }}"}
    - meta: reset_connection
    - ping:
`)
			result := f.Controller(append([]string{"play", "-i", "inventory", "site.yml"}, flags...)...).Expect(0)
			log := f.Read("log")
			hosts, plugins, agents := distinctFields(log, 0), distinctFields(log, 1), distinctFields(log, 2)
			// Hosts that go at their own pace reset the plugins while others have yet to run.
			isFree := slices.Contains(flags, "how=free")
			if hosts != 30 || agents != 1 || plugins < forks || (plugins > forks && !isFree) {
				t.Errorf("%d hosts ran in %d plugins of %d agents", hosts, plugins, agents)
			}
			if strings.Count(result.Stdout, "ok=2    changed=1") != 30 {
				t.Errorf("want all hosts to end well in %s", result)
			}
		})
	}
}

func TestNoTemporaryAgentStartsUntilOneIsNeeded(t *testing.T) {
	t.Parallel()
	f := rig.NewFleet(t, programs)
	f.Write(`
-- inventory --
far
here[1:3] ansible_connection=local
-- site.yml --
- hosts: far
  gather_facts: false
  tasks:
    - shell: until [ -e $FLEET/go ]; do sleep 0.01; done
    - {command: "true", delegate_to: localhost}
- hosts: here*
  gather_facts: false
  tasks: [ping: ]
`)
	f.Enrol("far")
	f.Agent("far", "watch")
	play := f.Controller("play", "-i", "inventory", "site.yml", "--forks", "1")
	play.AwaitOutput("TASK [shell]")
	if children := childrenOfProcess(t, play.Process.Pid); len(children) > 0 {
		t.Errorf("play has started the processes %v", children)
	}
	rig.WriteFiles(t, f.Dir, map[string]string{"go": ""})
	play.Expect(0, "changed: [far -> localhost]", "ok: [here1]\nok: [here2]\nok: [here3]\n")
}

func TestLocalHostsShareTheirPythonProcesses(t *testing.T) {
	t.Parallel()
	f := rig.NewFleet(t, programs)
	f.Write(`
-- inventory --
h[01:12] ansible_connection=local
-- filter_plugins/pid.py --
import os
class FilterModule:
    def filters(self):
        return {"with_pid": lambda text: "%s %d" % (text, os.getpid())}
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - shell: echo {{ inventory_hostname | with_pid }} >>$FLEET/log
`)
	f.Controller("play", "-i", "inventory", "site.yml", "--forks", "2").Expect(0)
	if log := f.Read("log"); distinctFields(log, 0) != 12 || distinctFields(log, 1) > 2 {
		t.Errorf("want twelve hosts and at most two processes in:\n%s", log)
	}
}

func TestLocalHostsAgreeOnANewPassword(t *testing.T) {
	t.Parallel()
	f := rig.NewFleet(t, programs)
	f.Write(`
-- inventory --
h[1:5] ansible_connection=local
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - set_fact:
        made: "{{ query('password', 'pw/a', 'pw/b', 'pw/c', 'pw/a encrypt=sha256_crypt') }}"
    - assert:
        that: made == query('password', 'pw/a', 'pw/b', 'pw/c', 'pw/a encrypt=sha256_crypt')
`)
	f.Controller("play", "-i", "inventory", "site.yml").Expect(0)
}

func childrenOfProcess(t *testing.T, pid int) (children []string) {
	t.Helper()
	paths, err := filepath.Glob("/proc/[0-9]*/status")
	if err != nil || len(paths) == 0 {
		t.Fatalf("cannot list the processes: %v", err)
	}
	for _, path := range paths {
		status, _ := os.ReadFile(path)
		if strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", pid)) {
			children = append(children, path)
		}
	}
	return children
}
