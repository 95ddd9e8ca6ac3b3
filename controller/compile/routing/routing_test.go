package routing

import (
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"krikri/internal/diag"
)

const project = `
-- library/own.py --
-- library/debug.py --
-- library/notes.md --
-- ansible_collections/acme/tools/plugins/modules/saw.py --
-- ansible_collections/acme/tools/meta/runtime.yml --
action_groups: {wood: [cut]}
plugin_routing:
  modules:
    cut: {redirect: acme.tools.saw}
    write: {redirect: ansible.builtin.copy}
    circle: {redirect: acme.tools.round}
    round: {redirect: acme.tools.circle}
    axe: {tombstone: {warning_text: Use saw.}}
`

func router(t *testing.T) (r *Router, dir string) {
	t.Helper()
	dir = t.TempDir()
	if err := txtar.Write(txtar.Parse([]byte(project)), dir); err != nil {
		t.Fatal(err)
	}
	r = &Router{Roots: []string{dir}, Site: func() string { return "" }, Warn: func(*diag.Error) {}}
	r.AddFolder(dir)
	return r, dir
}

func TestModuleNames(t *testing.T) {
	r, dir := router(t)
	const saw = "acme.tools.saw /ansible_collections/acme/tools/plugins/modules/saw.py"
	for name, want := range map[string]string{
		"copy":                     "ansible.builtin.copy",
		"sysctl":                   "ansible.posix.sysctl",
		"ansible.mysql.mysql_db":   "community.mysql.mysql_db",
		"ansible.mysql.mysql_info": "community.mysql.mysql_info",
		"own":                      "ansible.legacy.own /library/own.py",
		"ansible.builtin.own":      "not found",
		"debug":                    "ansible.builtin.debug",
		"notes":                    "not found",
		"saw":                      saw,
		"acme.tools.cut":           saw,
		"acme.tools.write":         "ansible.builtin.copy",
		"acme.tools.circle":        "not found",
		"acme.tools.axe":           "The 'acme.tools.axe' module has been removed. Use saw.",
	} {
		module, found, err := r.Module(name, []string{"acme.tools"})
		got := strings.TrimSpace(module.Name + " " + strings.TrimPrefix(module.File, dir))
		if err != nil {
			got = err.Error()
		} else if !found {
			got = "not found"
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestAGroupHoldsResolvedNames(t *testing.T) {
	r, _ := router(t)
	if got, found := r.Group("acme.tools.wood"); !found || strings.Join(got, " ") != "acme.tools.saw" {
		t.Errorf("got %q, %v", got, found)
	}
	if _, found := r.Group("acme.tools.metal"); found {
		t.Error("a group that does not exist was found")
	}
}
