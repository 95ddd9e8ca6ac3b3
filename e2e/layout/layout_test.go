package layout

import (
	"flag"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"krikri/modules"
	"krikri/protocol/catalog"
)

var update = flag.Bool("update", false, "write the catalog's list of native modules anew")

func TestTheThreeSidesMeetOnlyInProtocol(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "krikri/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	sides := []string{"agent", "controller", "modules"}
	side := func(path string) string {
		top, _, _ := strings.Cut(strings.TrimPrefix(path, "krikri/"), "/")
		return top
	}
	checked := 0
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		from := paths[0]
		for _, to := range paths[1:] {
			if !strings.HasPrefix(to, "krikri/") || side(from) == "e2e" || side(from) == "packaging" || side(from) == "examples" {
				continue
			}
			checked++
			plugin := from == "krikri/agent/cmd/krikri-agent" && to == "krikri/modules"
			if (slices.Contains(sides, side(to)) || side(to) == "e2e") && side(to) != side(from) && !plugin {
				t.Errorf("%s imports %s", from, to)
			}
		}
	}
	if checked < 100 {
		t.Errorf("only %d imports were checked", checked)
	}
}

// The controller cannot import the modules, so the catalog lists them.
func TestTheCatalogListsTheNativeModules(t *testing.T) {
	var want []string
	for name := range strings.FieldsSeq("add_host assert debug fail group_by import_playbook import_role import_tasks " +
		"include_role include_tasks include_vars meta pause reboot set_fact set_stats") {
		want = append(want, catalog.Builtin+name)
	}
	for _, m := range modules.All() {
		if !strings.HasPrefix(m.Name, "krikri.") {
			want = append(append(want, m.Name), m.Also...)
		}
	}
	slices.Sort(want)
	text := strings.Join(slices.Compact(want), "\n") + "\n"
	const file = "../../protocol/catalog/native.txt"
	if *update {
		if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, _ := os.ReadFile(file)
	if diff := cmp.Diff(text, string(got)); diff != "" {
		t.Errorf("run go test ./e2e/layout -update (-want +got):\n%s", diff)
	}
}
