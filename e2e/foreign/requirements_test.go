package foreign

import "testing"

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
