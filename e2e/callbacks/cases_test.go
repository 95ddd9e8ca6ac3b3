package callbacks

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"krikri/e2e/rig"
)

// The cases are in the format of package conformance, and run under local play.
func TestCasesGiveWhatAnsibleGave(t *testing.T) {
	for name, open := range map[string]func(*testing.T, string) *rig.Fleet{
		"callback-plugin-of-the-project": withAnsible,
		"fact-cache-is-written":          newFleet,
		"flush-cache-flag":               newFleet,
	} {
		t.Run(name, func(t *testing.T) {
			f := open(t, archive(t, "cases/"+name))
			got := play(f, append(strings.Fields(read(f, "args")), "site.yml")...).Wait()
			same(t, "the exit code", recorded(f, "rc"), strconv.Itoa(got.Code)+"\n")
			same(t, "stdout", recorded(f, "stdout"), got.Stdout)
			same(t, "stderr", recorded(f, "stderr"), got.Stderr)
			script := exec.Command("sh", "-c", read(f, "state.sh"))
			script.Dir = f.Project
			state := rig.Start(t, script).Expect(0)
			same(t, "the end state", recorded(f, "state"), state.Stdout)
		})
	}
}
