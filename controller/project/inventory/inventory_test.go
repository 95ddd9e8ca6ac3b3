package inventory

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"krikri/internal/diag"
	"krikri/internal/value"
)

// project writes files, named by turns with their text, and returns their folder.
func project(t testing.TB, files ...string) string {
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		mode := os.FileMode(0o600)
		if strings.HasPrefix(files[i+1], "#!") {
			mode = 0o700
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(files[i+1]), mode); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func describe(t *testing.T, inv *Inventory, host string, playbookDirs ...string) string {
	vars, err := inv.Vars(host, playbookDirs)
	if err != nil {
		t.Fatal(err)
	}
	vars.Delete("inventory_file")
	vars.Delete("inventory_dir")
	return fmt.Sprint(inv.Graph().GroupNames(host), " ", value.Repr(vars))
}

func TestFormatsAgree(t *testing.T) {
	for name, text := range map[string]string{
		"hosts":  "\ufeff[prod:children]\r\nweb\r\n[web]\r\nw[1:2] n=1 \r\n[web:vars]\r\nv = x y",
		"h.yml":  "prod: {children: {web: {hosts: {'w[1:2]': {n: 1}}, vars: {v: x y}}}}",
		"h.toml": "[prod]\nchildren=['web']\n[web.hosts]\n'w[1:2]'={n=1}\n[web.vars]\nv='x y'",
		"h.sh":   `#!/bin/sh` + "\n" + `echo '{"prod":{"children":["web"]},"web":{"hosts":["w1","w2"],"vars":{"v":"x y"}},"_meta":{"hostvars":{"w2":{"n":1}}}}'`,
	} {
		inv, err := Load([]string{project(t, name, text)}, Options{Strict: true, Warn: func(w *diag.Error) { t.Errorf("%s: %v", name, w) }})
		if err != nil {
			t.Fatal(err)
		}
		if got := describe(t, inv, "w2"); got != "[prod web] {'v': 'x y', 'n': 1}" {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestLiterals(t *testing.T) {
	for text, want := range map[string]string{
		"1.5": "1.5", "0x10": "16", "010": "'010'", "089": "'089'", "-1": "-1", "1_0": "10", "1e3": "1000.0", "1.2.3": "'1.2.3'",
		"": "''", "true": "'true'", "False": "False", "1,2": "[1, 2]", "(1)": "1", "{1, 2}": "[1, 2]", "8 # c": "8", "a # c": "'a # c'",
		`{"a": [None, 'b' "c"]}`: "{'a': [None, 'bc']}", `'\x41\d\101'`: `'A\\dA'`, "{{ x }}": "'{{ x }}'", "{{ 1 }}": "'{{ 1 }}'", `"a`: `'"a'`,
	} {
		if got := value.Repr(literal(text, diag.Pos{})); got != want {
			t.Errorf("literal(%q) = %s, want %s", text, got, want)
		}
	}
}

func TestPrecedence(t *testing.T) {
	dir := project(t, "inv/hosts", "[z]\nh d=line\n[a]\nh\n[a:vars]\nansible_group_priority=2\np=a\nb=section\n[z:vars]\np=z",
		"inv/group_vars/all.yml", "{b: all, c: all}", "inv/group_vars/z/x.yml", "{c: inv, d: group}", "group_vars/z", "c: play", "host_vars/h.yml", "e: host")
	inv, err := Load([]string{dir + "/inv"}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	if got := describe(t, inv, "h", dir); got != "[a z] {'p': 'a', 'b': 'all', 'c': 'play', 'd': 'line', 'e': 'host'}" {
		t.Error(got)
	}
	if got := describe(t, inv, "localhost"); got != "[] {'b': 'all', 'c': 'all', 'ansible_connection': 'local'}" {
		t.Error(got)
	}
}

func TestAddedHostsOutliveRefreshAndObeyLimit(t *testing.T) {
	inv, err := Load([]string{"a,b:22"}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	vars := value.NewDict().Set("x", value.Int(1))
	changes := fmt.Sprint(inv.AddHost("c", []string{"g"}, vars), inv.AddHost("c", []string{"g"}, vars), inv.AddToGroup("b", "g", []string{"p"}))
	if err := inv.Refresh(); err != nil {
		t.Fatal(err)
	}
	if err := inv.Limit("@" + project(t, "l", "b\r\na\r\n") + "/l"); err != nil {
		t.Fatal(err)
	}
	names, _ := inv.Hosts("p")
	if got := fmt.Sprint(changes, names, describe(t, inv, "c")); got != "true false true[b][g p] {'x': 1}" {
		t.Error(got)
	}
}

func TestALimitFileWithNoNameDoesNotSelectEveryHost(t *testing.T) {
	inv, err := Load([]string{"a,b"}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{"", "\n", "\ufeff \r\n"} {
		err := inv.Limit("@" + project(t, "limit", text) + "/limit")
		if err == nil || !strings.Contains(err.Error(), "the file is empty") {
			t.Errorf("%q: got %v, want a refusal", text, err)
		}
	}
}

func TestFaults(t *testing.T) {
	for text, want := range map[string]string{
		"[a:vars]\nx=1":                    "Section [a:vars] not valid for undefined group 'a'.",
		"[a:children]\nb\n[b:children]\na": "creates a recursive dependency loop.",
		"w[0:99999999999]":                 "more than 1000000 hosts",
		"w[1:5:0]":                         "step of at least 1",
		"h a":                              "Expected key=value host variable assignment, got: a",
	} {
		var warnings string
		_, err := Load([]string{project(t, "h.ini", text)}, Options{Strict: true, Warn: func(w *diag.Error) { warnings += w.Error() }})
		if err == nil || !strings.Contains(warnings, want) {
			t.Errorf("%q: got %v and %q, want %q", text, err, warnings, want)
		}
	}
}

func BenchmarkTenThousandHosts(b *testing.B) {
	dir := project(b, "hosts", "[web]\nw[0000:9999] n=1", "group_vars/web.yml", "{a: 1, b: 2}", "host_vars/w0001.yml", "c: 3")
	for b.Loop() {
		inv, err := Load([]string{dir}, Options{})
		for i := 0; err == nil && i < 10000; i++ {
			_, err = inv.Vars(inv.Graph().Names()[i], nil)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}

func TestConstructed(t *testing.T) {
	dir := project(t, "1", `h zone=eu-west cpus=8 labels='{"team": ""}'`, "2.yml", `
plugin: constructed
compose: {workers: cpus * 2, absent: nothing}
groups: {big: workers > 8, small: workers < 8}
keyed_groups:
- {key: zone, prefix: z, parent_group: zones}
- {key: labels, default_value: none}`)
	inv, err := Load([]string{dir}, Options{Strict: true})
	if err != nil {
		t.Fatal(err)
	}
	if got := describe(t, inv, "h"); got != "[_team_none big z_eu_west zones] {'zone': 'eu-west', 'cpus': 8, 'labels': {'team': ''}, 'workers': 16}" {
		t.Error(got)
	}
}
