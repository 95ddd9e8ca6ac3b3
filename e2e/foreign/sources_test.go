package foreign

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"krikri/e2e/rig"
)

const cloudInventory = `
-- hosts/1-static.ini --
[db]
db1
[web]
[web:vars]
tier=static
size=static
-- hosts/2-cloud.yml --
plugin: cloud
url: URL
token: SEALED
compose:
  size: kind | upper
keyed_groups: [{key: kind, prefix: is}]
-- hosts/3-more.yml --
plugin: ansible.builtin.constructed
groups:
  big: size | default('') == 'LARGE'
-- hosts/group_vars/web.yml --
tier: from the file
size: from the file
-- inventory_plugins/cloud.py --
import json
from base64 import b64encode
from urllib.request import Request, urlopen

from ansible.plugins.inventory import BaseInventoryPlugin, Constructable

DOCUMENTATION = """
name: cloud
options:
  plugin: {description: Its name.}
  url: {description: Where to ask.}
  token: {description: The key., type: str}
extends_documentation_fragment: [constructed]
"""


class InventoryModule(BaseInventoryPlugin, Constructable):
    NAME = "cloud"

    def parse(self, inventory, loader, path, cache=True):
        super().parse(inventory, loader, path, cache)
        self._read_config_data(path)
        token = self.get_option("token")
        for name, variables in json.load(urlopen(Request(self.get_option("url"), headers={"Token": token}))).items():
            inventory.add_host(name, inventory.add_group("web"))
            variables.update(login="admin:" + token, login_keys={token: 1}, login_header=b64encode(b"u:" + token.encode()).decode())
            variables.update(neighbours=sorted(inventory.hosts), static_tier=inventory.groups["web"].vars["tier"])
            for key, v in variables.items():
                inventory.set_variable(name, key, v)
            self._set_composite_vars(self.get_option("compose"), variables, name)
            self._add_host_to_keyed_groups(self.get_option("keyed_groups"), variables, name)
-- ansible.cfg --
[defaults]
vault_password_file = password
-- password --
open sesame
-- site.yml --
- hosts: big
  gather_facts: false
  tasks:
    - assert:
        that:
          - group_names == ['big', 'is_large', 'web'] and neighbours == ['db1', 'web1']
          - tier == 'from the file' and size == 'LARGE'
          - label | length == 11 and static_tier == 'static'
          - inventory_file is search('2-cloud.yml')
`

// withCloud returns a project whose inventory comes from a server that gives a status.
func withCloud(t *testing.T, status int) *rig.Fleet {
	cloud := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Token") != "swordfish" {
			status = http.StatusForbidden
		}
		w.WriteHeader(status)
		fmt.Fprint(w, `{"web1": {"kind": "large", "label": "{{ 1 + 1 }}"}}`)
	}))
	t.Cleanup(cloud.Close)
	archive := strings.Replace(cloudInventory, "URL", cloud.URL, 1)
	f := apart(t, archive)
	sealed := f.Controller("vault", "encrypt_string", "swordfish").Expect(0).Stdout
	f.Write(strings.Replace(archive, "SEALED", strings.TrimSpace(sealed), 1))
	return f
}

func TestAnInventoryPluginBesideOtherSources(t *testing.T) {
	f := withCloud(t, http.StatusOK)
	f.Enrol("web1")
	f.Controller("publish", "-i", "hosts", "site.yml").Expect(0)
	f.Agent("web1", "run").Expect(0, "All assertions passed")
	// The plugin has made this variable from a vault value, and no task reads it.
	lacking(t, f.Controller("show", "web1").Expect(0, "kind"), "login")
}

func TestAnInventoryPluginThatFailsStopsAPublish(t *testing.T) {
	f := withCloud(t, http.StatusBadGateway)
	f.Controller("publish", "-i", "hosts", "site.yml").Expect(1, "cannot read the inventory", "2-cloud.yml", "502")
}

const varsPlugin = `
from ansible.plugins.vars import BaseVarsPlugin


class VarsModule(BaseVarsPlugin):
    def get_vars(self, loader, path, entities, cache=True):
        names = [entity.name for entity in entities]
        if "broken" in names:
            raise ValueError("the database is down")
        if "web" in names:
            members = [host.name for host in entities[names.index("web")].get_hosts()]
            return {"tier": "gold", "shared": "plugin", "members": members, "joined": "late" in names}
        return {"web1": {"rack": 7}, "all": {"everyones": 1}}.get("".join(names), {})
`

func TestAVarsPluginHasItsPlaceInThePrecedence(t *testing.T) {
	f := apart(t, `
-- inventory --
[web]
web1 rack=1
-- group_vars/web.yml --
shared: file
-- roles/db/defaults/main.yml --
tier: bronze
-- roles/db/tasks/main.yml --
- assert: {that: "[tier, shared, rack, members] == ['gold', 'file', 7, ['web1']]"}
- group_by: {key: late}
- assert: {that: joined}
- add_host: {name: added, groups: web}
- assert: {that: "hostvars.added.shared == 'file'"}
- {debug: {msg: "{{ hostvars.added.everyones | default('missing') }}"}, ignore_errors: true}
-- site.yml --
- {hosts: all, gather_facts: false, roles: [db]}
-- roles/db/vars_plugins/cmdb.py --`+varsPlugin)
	play(f).Expect(0, "All assertions passed")
	publish(t, f).Expect(0, `cannot read "everyones" of a host that add_host has made`)
	f.Controller("show", "web1").Expect(0, "tier  [secret]")
}

func TestAVarsPluginThatFailsStopsAPublish(t *testing.T) {
	f := apart(t, "-- inventory --\nbroken\n-- site.yml --\n- {hosts: all, tasks: [ping: ]}\n-- vars_plugins/cmdb.py --"+varsPlugin)
	f.Controller("publish", "-i", "inventory", "site.yml").Expect(1, "The vars plugin 'cmdb' failed", "the database is down")
}

func TestPythonPluginsInWhatIsSettledBeforeARun(t *testing.T) {
	f := apart(t, `
-- site.yml --
- hosts: "{{ '1bew' | mirror }}"
  serial: "{{ lookup('setting') }}"
  gather_facts: false
  tasks:
    - import_tasks: "{{ 'lmy.erom' | mirror }}"
-- more.yml --
- assert: {that: "lookup('setting') == 3"}
-- ansible.cfg --
[rollout]
batch = 3
-- filter_plugins/mirror.py --
class FilterModule:
    def filters(self):
        return {"mirror": lambda text: text[::-1]}
-- lookup_plugins/setting.py --
from ansible.plugins.lookup import LookupBase

DOCUMENTATION = """
options:
  batch: {type: int, default: 1, ini: [{section: rollout, key: batch}]}
"""


class LookupModule(LookupBase):
    def run(self, terms, variables=None, **options):
        self.set_options(var_options=variables, direct=options)
        return [self.get_option("batch")]
`)
	lacking(t, play(f).Expect(0, "All assertions passed"), "no effect")
	publish(t, f).Expect(0, "All assertions passed")
}
