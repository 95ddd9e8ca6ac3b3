package conformance

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"krikri/e2e/rig"
)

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

func TestPlay(t *testing.T) {
	for _, c := range cases(t, ".") {
		if slices.Contains(c.needs, "host") {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			if need := lacking(t, c); need != "" {
				t.Skip("needs " + need)
			}
			c.judge(t, c.play(t, rig.TempDir(t), onThisMachine))
		})
	}
}
