package conformance

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"krikri/e2e/rig"
	"krikri/internal/py/shlex"
)

var programs rig.Programs

func TestMain(m *testing.M) { rig.Main(m, &programs) }

const defaultInventory = "h1 ansible_connection=local\n"

// recorded is a case: a project, and the answer that Ansible gave for it.
type recorded struct {
	name   string
	needs  []string
	inputs map[string]string
	want   answer
}

// cases reads every case under a folder of the test data.
func cases(t *testing.T, folder string) (all []recorded) {
	t.Helper()
	err := filepath.WalkDir(filepath.Join("../testdata", folder), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".txtar" {
			return err
		}
		archive, err := txtar.ParseFile(path)
		if err != nil {
			return err
		}
		c := recorded{name: strings.TrimSuffix(strings.TrimPrefix(path, "../testdata/"), ".txtar"), inputs: map[string]string{}}
		if needs := regexp.MustCompile(`(?m)^needs: (.*)$`).FindSubmatch(archive.Comment); needs != nil {
			c.needs = strings.Fields(string(needs[1]))
		}
		streams := map[string]*string{"want/rc": &c.want.RC, "want/stdout": &c.want.Stdout, "want/stderr": &c.want.Stderr, "want/state": &c.want.State}
		hasInventory := false
		for _, file := range archive.Files {
			if into := streams[file.Name]; into != nil {
				*into = string(file.Data)
			} else {
				c.inputs[file.Name] = string(file.Data)
			}
			hasInventory = hasInventory || strings.Split(file.Name, "/")[0] == "inventory"
		}
		if !hasInventory {
			c.inputs["inventory"] = defaultInventory
		}
		all = append(all, c)
		return nil
	})
	if err != nil || len(all) == 0 {
		t.Fatalf("cannot read the cases in %s: %v", folder, err)
	}
	return all
}

// args returns the arguments of krikri-controller that run the case by a command.
func (c recorded) args(t *testing.T, command string) []string {
	t.Helper()
	more, err := shlex.Split(c.inputs["args"])
	if err != nil {
		t.Fatal(err)
	}
	return slices.Concat([]string{command, "-i", "inventory"}, more, []string{"site.yml"})
}

// listed reads a file of case names, each followed by a reason.
func listed(t *testing.T, file string) map[string]string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("../testdata", file))
	if err != nil {
		t.Fatal(err)
	}
	reasons := map[string]string{}
	for line := range strings.Lines(string(data)) {
		if name, reason, ok := strings.Cut(strings.TrimSpace(line), ": "); ok && !strings.HasPrefix(name, "#") {
			reasons[name] = reason
		}
	}
	return reasons
}

// lacking returns what this machine lacks for a case that needs no test host, if anything.
func lacking(t *testing.T, c recorded) string {
	t.Helper()
	for need := range strings.FieldsSeq(listed(t, "needs.txt")[c.name]) {
		if _, err := exec.LookPath(need); (need == "root" && os.Geteuid() != 0) || (need != "root" && err != nil) {
			return need
		}
	}
	return ""
}

// sample is the cases that run under go test -short. Between them they have roles,
// templates, a vault, handlers, peers, delegation, a refusal and a known failure.
var sample = []string{
	"playbooks/cli/tags-and-skip-tags",
	"playbooks/fleet/delegate-to-failed-host",
	"playbooks/fleet/hostvars-in-template",
	"playbooks/handlers/force-flag-and-failing-handler",
	"playbooks/lookups/env-and-query",
	"playbooks/roles/search-paths",
	"playbooks/vault/copy-and-template",
}

// eachCase runs a test for each case under a folder that needs no test host.
func eachCase(t *testing.T, folder string, test func(*testing.T, recorded)) {
	t.Helper()
	for _, c := range cases(t, folder) {
		if slices.Contains(c.needs, "host") || (testing.Short() && !slices.Contains(sample, c.name)) {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			if need := lacking(t, c); need != "" {
				t.Skip("needs " + need)
			}
			test(t, c)
		})
	}
}
