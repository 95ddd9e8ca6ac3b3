package durability

import (
	"fmt"
	"strings"
	"testing"

	"krikri/e2e/rig"
)

const head = "- hosts: all\n  gather_facts: false\n"

// nested returns projects that reach a task through so many levels of each kind.
func nested(depth int) map[string]map[string]string {
	const bottom = "- debug: msg=bottom\n"
	projects := map[string]map[string]string{
		"blocks": {"site.yml": head + "  tasks: " + strings.Repeat("[{block: ", depth) + "[{debug: msg=bottom}]" + strings.Repeat("}]", depth) + "\n"},
		"recursion": {"site.yml": head + "  tasks: [include_tasks: down.yml]\n", "down.yml": fmt.Sprintf(
			"- set_fact: {n: '{{ n | default(0) + 1 }}'}\n- {include_tasks: down.yml, when: n < %[1]d}\n- {debug: msg=bottom, when: n == %[1]d}\n", depth)},
	}
	for _, kind := range []string{"import_tasks", "include_tasks", "import_role", "include_role", "dependencies"} {
		files := map[string]string{"site.yml": head + "  roles: [r0]\n", fmt.Sprintf("roles/r%d/tasks/main.yml", depth): bottom,
			"roles/r0/tasks/t" + fmt.Sprint(depth) + ".yml": bottom}
		for i := range depth {
			switch {
			case kind == "dependencies":
				files[fmt.Sprintf("roles/r%d/meta/main.yml", i)] = fmt.Sprintf("dependencies: [r%d]\n", i+1)
			case strings.HasSuffix(kind, "role"):
				files[fmt.Sprintf("roles/r%d/tasks/main.yml", i)] = fmt.Sprintf("- %s: {name: r%d}\n", kind, i+1)
			default:
				files["roles/r0/tasks/main.yml"] = "- import_tasks: t0.yml\n"
				files[fmt.Sprintf("roles/r0/tasks/t%d.yml", i)] = fmt.Sprintf("- %s: t%d.yml\n  vars: {v%d: 1}\n", kind, i+1, i)
			}
		}
		projects[kind] = files
	}
	return projects
}

func TestAThousandLevels(t *testing.T) {
	for kind, files := range nested(1000) {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			f := rig.NewFleet(t, programs)
			files["inventory"] = "h ansible_connection=local\n"
			rig.WriteFiles(t, f.Project, files)
			f.Controller("play", "-i", "inventory", "site.yml").Expect(0, `"msg": "bottom"`)
			f.Enrol("h")
			f.Controller("publish", "-i", "inventory", "site.yml").Expect(0)
			f.Agent("h", "run").Expect(0, `"msg": "bottom"`)
		})
	}
}

func TestEndlessNestingShowsItsChain(t *testing.T) {
	t.Parallel()
	f := rig.NewFleet(t, programs)
	rig.WriteFiles(t, f.Project, map[string]string{
		"imports.yml": head + "  tasks: [debug: , import_tasks: a.yml]\n", "a.yml": "- import_tasks: b.yml\n", "b.yml": "- import_tasks: a.yml\n",
		"includes.yml": head + "  tasks: [include_tasks: again.yml]\n", "again.yml": "- include_tasks: again.yml\n",
		"books.yml": "- import_playbook: books.yml\n",
	})
	play := func(name string) *rig.Process { return f.Controller("play", "-i", "h,", "-c", "local", name) }
	r := play("imports.yml").Expect(1, "/a.yml\n  -> "+f.Project+"/b.yml\n  -> "+f.Project+"/a.yml")
	if r.Stdout != "" {
		t.Errorf("a host was touched:\n%s", r.Stdout)
	}
	play("includes.yml").Expect(1, "cannot nest includes more than 2500 deep", "again.yml:1:3\n  -> ")
	play("books.yml").Expect(1, "cannot load playbooks that bring in each other")
}
