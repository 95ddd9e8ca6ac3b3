package foreign

import (
	"fmt"
	"testing"
	"time"

	"krikri/e2e/rig"
)

const leakyModule = `
-- library/leaky.py --
import os, sys, time
from ansible.module_utils import basic

m = basic.AnsibleModule({"do": {}})
if m.params["do"] == "hang":
    time.sleep(60)
if m.params["do"] == "die":
    os.kill(os.getpid(), 9)
try:
    import late
except ImportError:
    late = None
seen = [getattr(basic, "mark", None), os.environ.get("MARK"), os.environ.get("MOOD"), os.umask(0o77) == 0o77, os.getcwd() == "/proc"]
basic.mark = os.environ["MARK"] = "left"
os.chdir("/proc")
m.warn("once")
m.exit_json(seen=seen, parent=os.getppid(), late=bool(late), site=__import__("site").getusersitepackages())
`

func TestModulesShareAnInterpreterAndNoState(t *testing.T) {
	f := apart(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {leaky: , register: first, environment: {MOOD: calm}}
    - {leaky: , register: second}
    - {leaky: {do: hang}, timeout: 1, register: hung, ignore_errors: true}
    - {leaky: {do: die}, register: died, ignore_errors: true}
    - {leaky: , register: third}
    - file: {path: "{{ first.site }}", state: directory}
    - copy: {dest: "{{ first.site }}/late.py", content: ""}
    - {leaky: , register: last}
    - assert:
        that:
          - first.parent == second.parent
          - first.seen == [none, none, 'calm', false, false] and second.seen == [none, none, none, false, false]
          - second.warnings == ['once']
          - hung.timedout is defined and died.rc == -9
          - last.late and not third.late
`+leakyModule)
	publish(t, f).Expect(0, "All assertions passed")
}

func TestAFilterRunsUnderThePythonThatItsHostNames(t *testing.T) {
	f := apart(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - copy: {dest: ~/python, mode: "755", content: "#!/bin/sh\nNAMED=yes exec /usr/bin/python3 \"$@\"\n"}
      register: made
    - assert: {that: "'NAMED' | of_process == 'yes'"}
      vars: {ansible_python_interpreter: "{{ made.dest }}"}
    - assert: {that: "'NAMED' | of_process is none"}
      vars: {ansible_python_interpreter: /bin/false}
-- filter_plugins/process.py --
import os


class FilterModule:
    def filters(self):
        return {"of_process": os.environ.get}
`)
	publish(t, f).Expect(0, "ok=3")
}

// BenchmarkPythonModule times the runs of an enrolled host that call a module which does nothing.
func BenchmarkPythonModule(b *testing.B) {
	f := rig.NewFleet(b, programs)
	giveAnsible(b, f)
	f.Enrol("web1")
	timeRuns := func(calls int) time.Duration {
		f.Write(fmt.Sprintf(`
-- site.yml --
- {hosts: all, gather_facts: false, tasks: [{idle: , loop: "{{ range(%d) | list }}"}]}
-- library/idle.py --
from ansible.module_utils.basic import AnsibleModule
AnsibleModule({}).exit_json()
`, calls))
		f.Controller("publish", "-i", "web1,", "site.yml").Expect(0)
		f.Agent("web1", "run").Expect(0)
		began := time.Now()
		for range b.N {
			f.Agent("web1", "run").Expect(0)
		}
		return time.Since(began) / time.Duration(b.N)
	}
	const further = 50
	none := timeRuns(0)
	one := timeRuns(1)
	many := timeRuns(1 + further)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric((one-none).Seconds()*1000, "ms/first-call")
	b.ReportMetric((many-one).Seconds()*1000/further, "ms/further-call")
}
