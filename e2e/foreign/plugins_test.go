package foreign

import "testing"

const pythonPlugins = `
-- site.yml --
- hosts: all
  gather_facts: false
  vars: {who: "{{ 'ann' | loud }}", day: 2024-02-29, greet_times: "2"}
  tasks:
    - include_role: {name: extra}
    - {debug: {msg: "{{ 1 | refuse }}"}, register: refused, ignore_errors: true}
    - {debug: {msg: "{{ 1 | die }}"}, register: died, ignore_errors: true}
    - {debug: {msg: "{{ lookup('greet', 'x', mood='odd') }}"}, register: odd, ignore_errors: true}
    - {set_fact: {last: "{{ item }}"}, with_greet: [a, b]}
    - set_fact: {braces: "{{ 1 | braces }}"}
    - assert:
        that:
          - "['a', 'é'] | map('loud', end='?') | list == ['A?', 'É?']"
          - "{1: [day, 2.5, none, 10 ** 30]} | same == {1: [day, 2.5, none, 10 ** 30]}"
          - 1 | pid == 2 | pid
          - 6 is perfect and 7 is not perfect
          - 4 | acme.tools.twice == 8
          - "'a' | title == 'mine'"
          - braces | length == 7
          - "lookup('greet', 'hi') == 'hihi ANN!' and last == 'bb ANN!'"
          - "query('greet', 'hi', times=1) == ['hi ANN!']"
          - "'not that' in refused.msg and 'exit status 3' in died.msg"
          - "'Invalid value' in odd.msg"
          - lookup('community.general.collection_version', 'acme.tools') == '1.2.3'
          - lookup('community.general.collection_version', 'no.such', result_not_found='0') == '0'
-- filter_plugins/mine.py --
import os
from ansible.errors import AnsibleFilterError
from ansible.utils.display import Display

def refuse(v):
    print("noise")
    Display().warning("about to refuse")
    raise AnsibleFilterError("not that")

class FilterModule:
    def filters(self):
        return {"loud": lambda v, end="!": v.upper() + end, "same": lambda v: v, "refuse": refuse, "pid": lambda v: os.getpid(),
                "die": lambda v: os._exit(3), "title": lambda v: "mine", "braces": lambda v: "{{ 1 }}"}
-- roles/extra/tasks/main.yml --
-- roles/extra/test_plugins/numbers.py --
class TestModule:
    def tests(self):
        return dict(perfect=lambda n: n == sum(d for d in range(1, n) if n % d == 0))
-- lookup_plugins/greet.py --
DOCUMENTATION = """
name: greet
options:
  times: {type: int, default: 3, vars: [{name: greet_times}]}
  mood: {choices: [good]}
"""
from ansible.plugins.lookup import LookupBase

class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        self.set_options(var_options=variables, direct=kwargs)
        return [term * self.get_option("times") + " " + variables["who"] for term in terms]
-- collections/ansible_collections/acme/tools/MANIFEST.json --
{"collection_info": {"version": "1.2.3"}}
-- collections/ansible_collections/acme/tools/plugins/filter/maths.py --
from ..plugin_utils.sums import twice
class FilterModule:
    def filters(self):
        return {"twice": twice}
-- collections/ansible_collections/acme/tools/plugins/plugin_utils/sums.py --
def twice(n):
    return 2 * n
`

func TestPythonPluginsUnderPlay(t *testing.T) {
	needPython(t)
	play(fleet(t, pythonPlugins)).Expect(0, "All assertions passed", "[WARNING]: about to refuse")
}

func TestPythonPluginsInARelease(t *testing.T) {
	needPython(t)
	publish(t, fleet(t, pythonPlugins), "Python is needed on web1, for: filter acme.tools.twice, filter braces,", "filter title, test perfect").
		Expect(0, "All assertions passed")
}

func TestPluginsThatImportAnsibleItself(t *testing.T) {
	publish(t, withAnsible(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  vars: {who: ann}
  tasks:
    - assert:
        that:
          - "{'a': {'b': 1}} | merged({'a': {'c': 2}}) == {'a': {'b': 1, 'c': 2}}"
          - "lookup('pairs', 'k=v') == {'k': 'v', 'who': 'ann', 'n': 3}"
          - lookup('sums', 'who ~ 1') == 'ann1'
          - "[1] | dumped == '- 1' and 'a' | text == 'a'"
-- filter_plugins/whole.py --
from ansible.utils.vars import merge_hash
class FilterModule:
    def filters(self):
        return {"merged": merge_hash}
-- filter_plugins/libraries.py --
import yaml
from ansible.module_utils.common.text.converters import to_text
class FilterModule:
    def filters(self):
        return {"dumped": lambda v: yaml.dump(v).strip(), "text": to_text}
-- lookup_plugins/sums.py --
from ansible.plugins.lookup import LookupBase
from ansible.template import trust_as_template
class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        return [self._templar.copy_with_new_env(available_variables={"who": variables["who"]}).evaluate_expression(trust_as_template(terms[0]))]
-- lookup_plugins/pairs.py --
DOCUMENTATION = """
name: pairs
options:
  n: {type: int, default: 3, description: A number.}
"""
from ansible.parsing.splitter import parse_kv
from ansible.plugins.lookup import LookupBase
class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        self.set_options(var_options=variables, direct=kwargs)
        return [dict(parse_kv(terms[0]), who=variables["who"], n=self.get_option("n"))]
`)).Expect(0, "All assertions passed")
}

func TestAMissingCollectionOfPluginsIsNamed(t *testing.T) {
	publish(t, fleet(t, "-- site.yml --\n- {hosts: all, gather_facts: false, tasks: [{debug: {msg: '{{ 1 | no.such.thing }}'}}]}\n"),
		"cannot find the filter 'no.such.thing'", "ansible-galaxy collection install no.such").Expect(2, "No filter named 'no.such.thing'")
}
