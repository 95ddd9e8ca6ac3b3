package control

import "testing"

func TestALimitToLocalhostRunsAsUnderAnsiblePull(t *testing.T) {
	f := projectApart(t, `
-- inventory --
[local]
localhost ansible_connection=local
[remote]
mini
[mac:children]
local
remote
[local:vars]
place=here
[remote:vars]
place=there
-- group_vars/os_Linux.yml --
shell: bash
-- site.yml --
- hosts: all
  gather_subset: [min]
  tasks: [{group_by: {key: "os_{{ ansible_system }}"}}]
- hosts: remote
  tasks: [fail: ]
- hosts: os_Darwin
  tasks: [fail: ]
- hosts: os_Linux:&mac
  gather_facts: false
  tasks:
    - shell: echo {{ inventory_hostname }} {{ place }} {{ shell }} {{ groups.mac | join(',') }} {{ hostvars.mini.place }} >>~/out
`, "h1", "mini")
	publishInventoryAndSite(f, "-l", "localhost").Expect(1, "Add --localhost each")
	publishInventoryAndSite(f, "-l", "localhost", "--localhost", "each").Expect(0)
	const line = "localhost here bash localhost,mini there\n"
	for _, host := range []string{"h1", "mini"} {
		f.Agent(host, "run").Expect(0)
		f.Agent(host, "run").Expect(0)
		wantInHome(t, f, host, "out", line+line)
	}
}

func TestALimitToLocalhostCanGoToOneHost(t *testing.T) {
	f := projectApart(t, `
-- inventory --
localhost ansible_connection=local
h1
h2
-- site.yml --
- hosts: all
  gather_facts: false
  tasks: [{shell: "echo {{ inventory_hostname }} >>~/out"}]
`, "h1", "h2")
	publishInventoryAndSite(f, "-l", "localhost").Expect(1, "--localhost HOST")
	publishInventoryAndSite(f, "-l", "localhost", "--localhost", "h1").Expect(0)
	f.Agent("h1", "run").Expect(0)
	f.Agent("h2", "run").Expect(0, "Nothing is assigned")
	wantInHome(t, f, "h1", "out", "localhost\n")
}
