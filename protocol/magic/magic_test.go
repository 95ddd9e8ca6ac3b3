package magic_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// running stands for an agent whose release lies under /cache.
type running struct{ play *play.Play }

func (running) Local(path string) string { return "/cache" + path }
func (running) Facts() *value.Dict       { return value.NewDict().Set("os_family", value.Str("Debian")) }
func (running) Hostvars() *value.Dict    { return value.NewDict().Set("db", value.NewDict()) }
func (running) PlayName() value.Value    { return value.Str("deploy") }
func (running) AllVars() value.Value     { return value.NewDict() }
func (running) Environment() value.Value { return value.NewList() }

func (running) PlayHosts(which magic.HostSet) []string {
	return map[magic.HostSet][]string{magic.AllHosts: {"a", "b", "c"}, magic.ActiveHosts: {"a", "c"}, magic.ActiveBatch: {"a"}}[which]
}

func (r running) PlayRoles() (*play.Play, []*play.RoleUse) {
	return r.play, []*play.RoleUse{{Role: "app"}, {Role: "base"}}
}

// atPublish returns the inputs that the publisher has for a task of the role nginx,
// which the role app has included.
func atPublish() (*magic.Variables, *play.Play) {
	roles := map[string]*play.Role{
		"base":  {Name: "base", Path: "/p/roles/base"},
		"app":   {Name: "app", Path: "/p/roles/app", Dependencies: []*play.Task{{Role: &play.RoleUse{Role: "base"}}}},
		"nginx": {Name: "nginx", Collection: "acme.web", Path: "/c/nginx"},
	}
	graph := hosts.New()
	graph.AddHost("web1.example.org", "web")
	invocation := magic.Invocation{Forks: 5, Python: "/usr/bin/python3", Limit: "web", InventorySources: []string{"/p/hosts"}}
	return &magic.Variables{
		Settings:    &play.Settings{Check: true, Magic: invocation.Record()},
		Inventory:   magic.FixedInventory(graph),
		PlaybookDir: "/p",
		Host:        "web1.example.org",
		HostVars:    value.NewDict().Set("inventory_dir", value.Str("/p")).Set("inventory_file", value.Str("/p/hosts")),
		Task:        &play.Task{Origin: diag.Pos{File: "/c/nginx/tasks/main.yml"}},
		Role:        &magic.Role{Role: roles["nginx"], Included: true, Outer: &magic.Role{Role: roles["app"]}},
	}, &play.Play{Units: play.Units{Roles: roles}}
}

func inRun() *magic.Variables {
	v, p := atPublish()
	agent := running{p}
	v.Paths = agent
	v.Run = agent
	v.Play = agent
	return v
}

func TestTheValueOfEveryVariable(t *testing.T) {
	want := map[string]string{
		"inventory_hostname":           "'web1.example.org'",
		"inventory_hostname_short":     "'web1'",
		"inventory_dir":                "'/cache/p'",
		"inventory_file":               "'/cache/p/hosts'",
		"group_names":                  "['web']",
		"groups":                       "{'all': ['web1.example.org'], 'ungrouped': [], 'web': ['web1.example.org']}",
		"playbook_dir":                 "'/cache/p'",
		"ansible_facts":                "{'os_family': 'Debian'}",
		"hostvars":                     "{'db': {}}",
		"vars":                         "{}",
		"environment":                  "[]",
		"ansible_check_mode":           "True",
		"ansible_diff_mode":            "False",
		"ansible_verbosity":            "0",
		"ansible_play_name":            "'deploy'",
		"ansible_play_hosts_all":       "['a', 'b', 'c']",
		"ansible_play_hosts":           "['a', 'c']",
		"ansible_play_batch":           "['a']",
		"play_hosts":                   "['a']",
		"role_names":                   "['app', 'base']",
		"ansible_play_role_names":      "['app', 'base']",
		"ansible_role_names":           "['app', 'base']",
		"ansible_dependent_role_names": "['base']",
		"role_name":                    "'nginx'",
		"ansible_role_name":            "'acme.web.nginx'",
		"ansible_collection_name":      "'acme.web'",
		"role_path":                    "'/cache/c/nginx'",
		"ansible_parent_role_names":    "['app']",
		"ansible_parent_role_paths":    "['/cache/p/roles/app']",
		"ansible_search_path":          "['/cache/c/nginx', '/cache/p/roles/app', '/cache/c/nginx/tasks', '/cache/p']",
		"ansible_version":              "{'string': '2.19.3', 'full': '2.19.3', 'major': 2, 'minor': 19, 'revision': 3}",
		"ansible_forks":                "5",
		"ansible_playbook_python":      "'/usr/bin/python3'",
		"ansible_config_file":          "None",
		"ansible_run_tags":             "['all']",
		"ansible_skip_tags":            "[]",
		"ansible_limit":                "'web'",
		"ansible_inventory_sources":    "['/p/hosts']",
	}
	got := map[string]string{}
	for _, variable := range magic.All() {
		if v, ok := inRun().Lookup(variable.Name); ok {
			got[variable.Name] = value.Repr(v)
		} else {
			t.Errorf("%s is not defined", variable.Name)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestWhatIsKnownAtPublishNeedsNoRun(t *testing.T) {
	before, _ := atPublish()
	during := inRun()
	during.Paths = nil
	for _, variable := range magic.All() {
		if variable.Known == magic.InRun {
			continue
		}
		predicted := variable.Value(before)
		if predicted == nil || !value.Equal(predicted, variable.Value(during)) {
			t.Errorf("%s is %v at publish, and %v in a run", variable.Name, predicted, variable.Value(during))
		}
	}
}

func TestTheShortNameOfAnAddressIsWhole(t *testing.T) {
	for name, want := range map[string]string{"192.0.2.7": "192.0.2.7", "::ffff:192.0.2.7": "::ffff:192.0.2.7", "1.example.org": "1", "db": "db"} {
		got, _ := (&magic.Variables{Host: name}).Lookup("inventory_hostname_short")
		if value.Text(got) != want {
			t.Errorf("%s is shortened to %s, want %s", name, value.Text(got), want)
		}
	}
}

func TestAVariableWithoutItsInputsIsUndefined(t *testing.T) {
	for _, variable := range magic.All() {
		if v, ok := new(magic.Variables).Lookup(variable.Name); ok {
			t.Errorf("%s is %s with no inputs", variable.Name, value.Repr(v))
		}
	}
	peer := inRun()
	peer.Play = nil
	peer.Task = nil
	peer.Role = nil
	names := peer.Names()
	for name, want := range map[string]bool{"group_names": true, "ansible_facts": true, "hostvars": false, "ansible_play_hosts": false, "role_name": false} {
		if slices.Contains(names, name) != want {
			t.Errorf("hostvars lists %s: %t, want %t", name, !want, want)
		}
	}
}

func TestAnOrdinaryNameCostsNoAllocation(t *testing.T) {
	v := inRun()
	if count := testing.AllocsPerRun(10, func() { v.Lookup("ansible_os_family") }); count != 0 {
		t.Errorf("a lookup allocates %v times", count)
	}
}
