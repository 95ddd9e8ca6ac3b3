package control

import (
	"encoding/binary"
	"testing"
	"unicode/utf16"

	"krikri/e2e/rig"
)

func TestAFailingInventoryScriptChangesNoHost(t *testing.T) {
	f := enrolledProject(t, `
-- inventory/hosts --
a
-- inventory/script --
#!/bin/sh
./cmdb-export
-- cmdb-export --
#!/bin/sh
echo '{"all": {"hosts": ["a"], "vars": {"links": "eth0"}}, "_meta": {"hostvars": {}}}'
-- site.yml --
- hosts: a
  gather_facts: false
  tasks:
    - shell: echo "[{{ links | default('') }}]" >>$FLEET/links
`, "a")
	publishInventoryAndSite(f).Expect(0)
	f.Agent("a", "run").Expect(0)

	f.Write("-- cmdb-export --\n#!/bin/sh\necho the database is down >&2; exit 1\n")
	publishInventoryAndSite(f).Expect(1, "cannot read the inventory", "the database is down")
	f.Controller("play", "-i", "inventory", "site.yml").Expect(1, "cannot read the inventory", "the database is down")
	f.Agent("a", "run").Expect(0)
	if got := f.Read("links"); got != "[eth0]\n[eth0]\n" {
		t.Errorf("the host wrote %q", got)
	}
}

func TestAnInventoryWithNoHostIsNotTakenForNone(t *testing.T) {
	f := enrolledProject(t, `
-- inventory --
[web]
-- only-localhost --
localhost ansible_connection=local
-- site.yml --
- hosts: all
  gather_facts: false
  tasks: [shell: echo ran >>$FLEET/$AGENT]
`, "a")
	publishInventoryAndSite(f).Expect(1, "it names no host")
	f.Write("-- ansible.cfg --\n[defaults]\ninventory = inventory\n")
	f.Controller("publish", "site.yml").Expect(1, "it names no host")
	f.Agent("a", "run").Wait()
	if f.Read("a") != "" {
		t.Fatal("the host ran a release that was not for it")
	}

	f.Controller("publish", "-i", "only-localhost", "site.yml").Expect(0)
	f.Agent("a", "run").Expect(0)
	if got := f.Read("a"); got != "ran\n" {
		t.Errorf("as an ansible-pull project, the host wrote %q", got)
	}
}

// asWindowsSavesIt returns a text in UTF-16, with a byte order mark.
func asWindowsSavesIt(text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = binary.LittleEndian.AppendUint16(data, unit)
	}
	return string(data)
}

func TestAFileInUTF16IsRefusedByName(t *testing.T) {
	f := enrolledProject(t, "", "a")
	files := map[string]string{
		"inventory":          "a\n",
		"ansible.cfg":        "[defaults]\nforks = 5\n",
		"group_vars/all.yml": "colour: red\n",
		"site.yml":           "- {hosts: all, gather_facts: false, tasks: [ping: ]}\n",
	}
	for name, text := range files {
		rig.WriteFiles(t, f.Project, files)
		rig.WriteFiles(t, f.Project, map[string]string{name: asWindowsSavesIt(text)})
		code := map[string]int{"inventory": 4, "ansible.cfg": 5, "group_vars/all.yml": 4, "site.yml": 4}[name]
		publishInventoryAndSite(f).Expect(code, name+`": it is encoded as UTF-16. Save it as UTF-8`)
	}
}
