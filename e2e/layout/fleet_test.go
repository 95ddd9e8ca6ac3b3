package layout

import (
	"os/exec"
	"strings"
	"testing"
)

// The fleet's rules take typed arguments and return typed results. HTTP is the server's business.
func TestTheFleetsRulesKnowNoHTTP(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "krikri/controller/fleet/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := 0
	for line := range strings.Lines(string(listing)) {
		packages++
		paths := strings.Fields(line)
		for _, imported := range paths[1:] {
			for _, forbidden := range []string{"net/http", "krikri/controller/server", "krikri/controller/cli"} {
				if imported == forbidden || strings.HasPrefix(imported, forbidden+"/") {
					t.Errorf("%s imports %s", paths[0], imported)
				}
			}
		}
	}
	if packages < 10 {
		t.Errorf("only %d packages were checked", packages)
	}
}
