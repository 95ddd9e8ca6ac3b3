package foreign

import "testing"

func TestPluginsSeeTheTasksVariablesAndTemplates(t *testing.T) {
	needPython(t)
	const project = `
-- site.yml --
- hosts: all
  gather_facts: false
  vars: {who: "{{ 'an' ~ 'n' }}", broken: "{{ gone }}"}
  roles: [notes]
  tasks:
    - {command: "echo {{ '{{ who }}' }}", register: said}
    - assert:
        that:
          - lookup('render', 'own') == ['ANN-x', 'ann', 3, true, 'undefined']
          - lookup('render', said.stdout) == said.stdout and said.stdout | length == 9
          - from_role == 'a note'
-- roles/notes/tasks/main.yml --
- set_fact: {from_role: "{{ lookup('near', 'note.txt') }}"}
-- roles/notes/files/note.txt --
a note
-- lookup_plugins/near.py --
from ansible.plugins.lookup import LookupBase
class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        return [open(self._loader.path_dwim_relative(variables["role_path"], "files", terms[0])).read().strip()]
-- lookup_plugins/render.py --
from ansible.errors import AnsibleUndefinedVariable
from ansible.plugins.lookup import LookupBase
from ansible.template import trust_as_template as trust
class LookupModule(LookupBase):
    def run(self, terms, variables=None, **kwargs):
        if terms[0] != "own":
            return [self._templar.template(terms[0])]
        more = variables.copy()
        more["item"] = "x"
        found = [self._templar.copy_with_new_env(available_variables=more).template(trust("{{ who | upper }}-{{ item }}")),
                 self._templar.template(trust("{{ who }}")), self._templar.evaluate_expression(trust("who | length")),
                 self._templar.evaluate_conditional(trust("item is undefined"))]
        try:
            self._templar.template(trust("{{ broken }}"))
        except AnsibleUndefinedVariable:
            found.append("undefined")
        return [found]
`
	play(fleet(t, project)).Expect(0, "All assertions passed")
	publish(t, newFleet(t, project)).Expect(0, "All assertions passed")
}

func TestFiltersThatAskForJinjasContext(t *testing.T) {
	publish(t, withAnsible(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  vars: {who: "{{ 'an' ~ 'n' }}", broken: "{{ gone }}"}
  tasks:
    - assert: {that: ["'who' | named == ['ann', true, 'none']", "'a b' | through('b64encode') == 'YSBi'", 2 | rendered == 3]}
-- filter_plugins/mine.py --
from jinja2 import pass_context, pass_environment
class FilterModule:
    def filters(self):
        return {"named": pass_context(lambda context, name: [context[name], name in context, context.get("nothing", "none")]),
                "rendered": pass_environment(lambda environment, n: environment.from_string("{{ n + 1 }}").render(n=n)),
                "through": pass_environment(lambda environment, v, name: environment.filters[name](v))}
`)).Expect(0, "All assertions passed")
}
