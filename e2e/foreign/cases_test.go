package foreign

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// outcomeLine matches a banner, a status or a line of the recap, up to any message.
var outcomeLine = regexp.MustCompile(`(?m)^(TASK \[.*\]|(ok|changed|fatal|skipping): \[h1\]|h1 +: ok=.*\S|    ".*)`)

// The cases are in the format of package conformance, whose hosts have no Ansible.
func TestCasesGiveWhatAnsibleGave(t *testing.T) {
	paths, _ := filepath.Glob("testdata/cases/*.txtar")
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			f := withAnsible(t, string(archive))
			recorded := func(name string) string {
				text, _ := os.ReadFile(filepath.Join(f.Project, "want", name)) // an empty answer has no file
				return string(text)
			}
			code, _ := strconv.Atoi(strings.TrimSpace(recorded("rc")))
			got := f.Controller("play", "-i", "h1,", "-c", "local", "site.yml").Expect(code)
			if want := outcomeLine.FindAllString(recorded("stdout"), -1); !slices.Equal(outcomeLine.FindAllString(got.Stdout, -1), want) {
				t.Errorf("want %q in %s", want, got)
			}
		})
	}
}
