package foreign

import "testing"

func TestComputedNamesAreFound(t *testing.T) {
	needPython(t)
	const project = `
-- site.yml --
- hosts: all
  gather_facts: false
  vars: {how: loud, source: acme.tools.echo, tool: mark}
  tasks:
    - {command: echo odd, register: which}
    - {action: "{{ tool }}", register: own}
    - {action: "acme.tools.{{ item }}", loop: [stamp, seal], register: theirs}
    - assert:
        that:
          - "['a'] | map(how) | list == ['A']"
          - "[1, 2] | select(which.stdout ~ 'ish') | list == [1]"
          - lookup(source, 'x') == 'x'
          - own.by == 'mark' and theirs.results | map(attribute='by') | list == ['stamp', 'stamp']
-- library/mark --
#!/bin/sh
echo '{"by": "mark"}'
-- filter_plugins/mine.py --
class FilterModule:
    def filters(self):
        return {"loud": str.upper}
-- test_plugins/mine.py --
class TestModule:
    def tests(self):
        return {"oddish": lambda n: n % 2 == 1}
-- collections/ansible_collections/acme/tools/meta/runtime.yml --
plugin_routing: {modules: {seal: {redirect: acme.tools.stamp}}}
-- collections/ansible_collections/acme/tools/plugins/modules/stamp --
#!/bin/sh
echo '{"by": "stamp"}'
-- collections/ansible_collections/acme/tools/plugins/lookup/echo.py --
from ansible.plugins.lookup import LookupBase
class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        return terms
`
	play(fleet(t, project)).Expect(0, "All assertions passed")
	publish(t, newFleet(t, project)).Expect(0, "All assertions passed")
}

func TestRedirectsOfPluginsAndModuleUtils(t *testing.T) {
	publish(t, withAnsible(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {acme.old.four: , register: four}
    - assert: {that: [four.n == 4, 3 | acme.old.double == 6, 3 | acme.old.fourfold == 12]}
-- collections/ansible_collections/acme/old/meta/runtime.yml --
plugin_routing:
  filter:
    double: {redirect: acme.tools.twice}
  module_utils:
    maths: {redirect: acme.tools.sums}
-- collections/ansible_collections/acme/old/plugins/modules/four.py --
from ansible.module_utils.basic import AnsibleModule
from ansible_collections.acme.old.plugins.module_utils.maths import twice
AnsibleModule({}).exit_json(n=twice(2))
-- collections/ansible_collections/acme/old/plugins/filter/more.py --
from ansible_collections.acme.old.plugins.module_utils.maths import twice
class FilterModule:
    def filters(self):
        return {"fourfold": lambda n: twice(twice(n))}
-- collections/ansible_collections/acme/tools/plugins/filter/maths.py --
class FilterModule:
    def filters(self):
        return {"twice": lambda n: 2 * n}
-- collections/ansible_collections/acme/tools/plugins/module_utils/sums.py --
def twice(n):
    return 2 * n
`)).Expect(0, "All assertions passed")
}
