package foreign

import (
	"os/exec"
	"strings"
	"testing"

	"krikri/e2e/rig"
)

const pythonModules = `
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {stamp: {word: hi, token: hunter2}, register: real}
    - {stamp: {word: hi}, register: dry, check_mode: true, diff: true}
    - {stamp: {word: hi}, register: job, async: 60, poll: 1}
    - {stamp: {}, register: bare, ignore_errors: true}
    - {stamp: {word: crash}, register: crash, ignore_errors: true}
    - {stamp: {word: again}, register: again}
    - {stamp: {word: hi}, register: lost, ignore_errors: true, vars: {ansible_python_interpreter: /no/python}}
    - {acme.tools.twice: {n: 4}, register: twice}
    - include_role: {name: extra}
    - assert:
        that:
          - real.changed and real.said == 'HI' and real.echo == 'is ********' and real.warnings == ['mind the gap']
          - dry.modes == [true, true] and real.modes == [false, false]
          - job.said == 'HI' and again.said == 'AGAIN'
          - "bare.msg == 'missing required arguments: word'"
          - "crash.msg == 'Task failed: Module failed: boom'"
          - lost.msg == "The module interpreter '/no/python' was not found."
          - twice.n == 8 and from_role == 7
-- library/stamp.py --
from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.common.respawn import has_respawned, respawn_module
from ansible.module_utils.loud import (  # one (of many)
    shout,
)
import sys

m = AnsibleModule(dict(word=dict(required=True), token=dict(no_log=True)), supports_check_mode=True)
if m.params["word"] == "crash":
    raise ValueError("boom")
if m.params["word"] == "again" and not has_respawned():
    respawn_module(sys.executable)
m.warn("mind the gap")
m.deprecate("Stamps are old", version="9.0.0", collection_name="acme.tools")
m.exit_json(changed=True, said=shout(m.params["word"]), echo="is %s" % m.params["token"], modes=[m.check_mode, m._diff])
-- module_utils/loud.py --
def shout(word):
    return word.upper()
-- roles/extra/tasks/main.yml --
- seven:
-- roles/extra/library/seven.py --
from ansible.module_utils.basic import *
from ansible.module_utils.numbers import seven
AnsibleModule({}).exit_json(ansible_facts={"from_role": seven.VALUE})
-- roles/extra/module_utils/numbers/seven.py --
VALUE = 7
-- collections/ansible_collections/acme/tools/plugins/modules/twice.py --
from ansible.module_utils.basic import AnsibleModule
from ..module_utils import sums
m = AnsibleModule(dict(n=dict(type="int")))
m.exit_json(n=sums.twice(m.params["n"]))
-- collections/ansible_collections/acme/tools/plugins/module_utils/sums.py --
def twice(n):
    return 2 * n
`

func TestPythonModulesUnderPlay(t *testing.T) {
	r := play(withAnsible(t, pythonModules), "-vvv").Expect(0, "All assertions passed", "[WARNING]: mind the gap",
		"Stamps are old. This feature will be removed from collection 'acme.tools' version 9.0.0.", `"token": "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER"`)
	if strings.Contains(r.Stdout+r.Stderr, "hunter2") {
		t.Errorf("a no_log argument is shown:\n%s", r)
	}
}

func TestPythonModulesInARelease(t *testing.T) {
	publish(t, withAnsible(t, pythonModules), "Python is needed on web1, for: module acme.tools.twice, module seven, module stamp").
		Expect(0, "All assertions passed")
}

func TestAHostWithoutPythonFailsOnlyTheTask(t *testing.T) {
	play(fleet(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {old: , ignore_errors: true, vars: {ansible_python_interpreter: /no/python}}
    - debug: msg=onwards
-- library/old --
#!/usr/bin/python
print("{}")
`)).Expect(0, "The module interpreter '/no/python' was not found.", "onwards")
}

func TestTheConfiguredInterpreterYieldsToAVariable(t *testing.T) {
	f := fleet(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {old: , vars: {ansible_python_interpreter: "{{ playbook_dir }}/mine"}}
    - old:
-- mine --
#!/bin/sh
echo '{"changed": true}'
-- library/old --
#!/usr/bin/python
`)
	cmd := exec.Command(programs.Controller(), "play", "-i", "inventory", "-c", "local", "site.yml")
	cmd.Dir, cmd.Env = f.Project, append(rig.Env(f.Dir), "ANSIBLE_PYTHON_INTERPRETER=/no/python")
	rig.Start(t, cmd).Expect(2, "changed: [web1]", "The module interpreter '/no/python' was not found.")
}

func TestAModuleThatCannotRunFailsOnlyItsTask(t *testing.T) {
	f := fleet(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - block: [needy: ]
      rescue: [debug: msg=rescued]
      always: [debug: msg=tidied]
-- library/needy.py --
from ansible.module_utils.gone import x
`)
	const cause = "cannot run the module 'needy': it imports ansible.module_utils."
	play(f).Expect(0, cause, "site.yml:4", "rescued=1", "tidied")
	publish(t, f, "[WARNING]", cause).Expect(0, cause, "rescued=1", "tidied")
}
