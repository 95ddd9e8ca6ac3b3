package foreign

import (
	"strings"
	"testing"
)

func TestWhatRequirementsListIsNamedWithItsCommand(t *testing.T) {
	const requirements = `
-- requirements.yml --
roles: [acme.web, {src: "https://example.com/x/db.git"}]
collections: [{name: acme.tools, version: ">=1"}]
-- roles/requirements.yml --
- https://example.com/x/y.git,v1,cache
`
	for name, c := range map[string]struct {
		play, help string
		code       int
	}{
		"role":       {"roles: [acme.web]", "the role 'acme.web', which is not installed. Install it with: ansible-galaxy role install -r /", 1},
		"by source":  {"roles: [db]", "lists the role 'db'", 1},
		"old form":   {"roles: [cache]", "install -r ", 1},
		"its role":   {"roles: [acme.tools.web]", "lists the collection 'acme.tools'", 1},
		"its module": {"tasks: [{acme.tools.twice: {}}]", "ansible-galaxy collection install -r /", 4},
		"included":   {"tasks: [{include_role: {name: db}}]", "lists the role 'db'", 2},
	} {
		t.Run(name, func(t *testing.T) {
			f := fleet(t, "-- site.yml --\n- {hosts: all, gather_facts: false, "+c.play+"}"+requirements)
			play(f).Expect(c.code, c.help)
			f.Controller("publish", "-i", "inventory", "site.yml", "--dry-run").AwaitOutput(c.help)
		})
	}
}

func TestPublishTellsOfOtherVersionsThanRequired(t *testing.T) {
	r := fleet(t, `
-- site.yml --
- {hosts: all, gather_facts: false}
-- requirements.yml --
roles: [{name: web, version: v2.0.0}, {name: db, version: v2.0.0}]
collections: [{name: acme.tools, version: ">=2.0.0"}]
-- roles/web/meta/.galaxy_install_info --
version: v1.0.0
-- roles/db/meta/.galaxy_install_info --
version: v2.0.0
-- collections/ansible_collections/acme/tools/MANIFEST.json --
{"collection_info": {"version": "1.2.3"}}
`).Controller("publish", "-i", "inventory", "site.yml", "--dry-run").Expect(0, "The role 'web' is installed in version v1.0.0, not v2.0.0.",
		"The collection 'acme.tools' is installed in version 1.2.3, not >=2.0.0.", "ansible-galaxy collection install --force -r /")
	if strings.Contains(r.Stderr, "The role 'db'") {
		t.Errorf("a role in the right version is named:\n%s", r)
	}
}
