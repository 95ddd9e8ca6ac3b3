//go:build hosts

package modules

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"krikri/e2e/testhost"
)

// insideVariable tells the test program that it runs in a disposable host.
const insideVariable = "KRIKRI_INSIDE_TEST_HOST"

// inside reports whether the test runs in a disposable host, where it may change
// the machine. If not, it runs the test again in one that has these packages and
// no network, after the setup script. Nothing may be skipped there. It also sees
// the tools, each a folder of this machine whose bin comes last on the PATH.
func inside(t *testing.T, packages, setup string, tools ...string) bool {
	if os.Getenv(insideVariable) != "" {
		shell(t, setup)
		return true
	}
	t.Parallel()
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	host := testhost.Start(t, testhost.Options{Bare: true, Offline: true, Packages: strings.Fields(packages), ReadOnly: append(tools, filepath.Dir(program))})
	// Other users run the program too, as their plugin.
	host.Shell("cp " + program + " /opt/test")
	path := []string{host.Shell("echo PATH=$PATH")}
	for _, folder := range tools {
		path = append(path, folder+"/bin")
	}
	out, err := host.Command(t.Context(), insideVariable+"=1", strings.Join(path, ":"), "/opt/test", "-test.v", "-test.timeout=15m", "-test.run=^"+t.Name()+"$").CombinedOutput()
	if err != nil || strings.Contains(string(out), "--- SKIP") {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}

func shell(t *testing.T, script string) string {
	t.Helper()
	out, err := exec.Command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out[max(0, len(out)-2000):])
	}
	return string(out)
}

// wantOutput fails the test unless a script prints this, but for a last newline.
func wantOutput(t *testing.T, script, want string) {
	t.Helper()
	if got := strings.TrimSuffix(shell(t, script), "\n"); got != want {
		t.Errorf("%s prints %q, want %q", script, got, want)
	}
}
