package foreign

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

func inExample(t *testing.T, args ...string) {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = "../../examples/plugin", append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=-buildvcs=false")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}

func TestTheExamplePlugin(t *testing.T) {
	f := fleet(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {greet: {path: "{{ lookup('env', 'FLEET') }}/greeting", word: bye}, register: first}
    - {greet: {path: "{{ first.path }}", word: bye}, register: second, async: 60, poll: 1}
    - {greet: {path: x, word: what}, register: bad, ignore_errors: true}
    - {exotic: , register: exotic, ignore_errors: true}
    - {misnamed: , register: misnamed, ignore_errors: true}
    - assert:
        that:
          - first.changed and not second.changed
          - "bad.msg == 'value of word must be one of: hello, bye, got: what'"
          - "'GOARCH=`+runtime.GOARCH+`' in exotic.msg"
          - "'offers no module of that name' in misnamed.msg"
-- library/greet.krikri-abacus --
-- library/exotic.krikri-abacus --
`)
	inExample(t, "test", ".")
	binary := filepath.Join(f.Project, "library/greet.krikri-"+runtime.GOARCH)
	inExample(t, "build", "-o", binary, ".")
	if err := os.Symlink(binary, filepath.Join(f.Project, "library/misnamed.krikri-"+runtime.GOARCH)); err != nil {
		t.Fatal(err)
	}
	play(f).Expect(0, "All assertions passed")
	if err := os.Remove(filepath.Join(f.Dir, "greeting")); err != nil {
		t.Fatal(err)
	}
	publish(t, f).Expect(0, "All assertions passed")
	if got := f.Read("greeting"); got != "bye" {
		t.Errorf("the file holds %q, want bye", got)
	}
}
