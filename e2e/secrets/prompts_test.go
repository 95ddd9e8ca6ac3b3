package secrets

import (
	"io"
	"os/exec"
	"strings"
	"testing"

	creack "github.com/creack/pty"

	"krikri/e2e/rig"
)

func TestThePrivateAnswerToAPromptGoesToItsReaders(t *testing.T) {
	s := newSite(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  vars_prompt: [{name: password, prompt: Password}]
  tasks:
    - ping:
    - {shell: "echo {{ password }} | tee $FLEET/out", when: "'db' in group_names"}
`, "web1", "db1")
	cmd := exec.CommandContext(t.Context(), s.Programs.Controller(), "publish", "-i", "inventory", "site.yml")
	cmd.Dir = s.Project
	cmd.Env = append(rig.Env(s.Dir), "KRIKRI_STATE_DIR="+s.State("controller"))
	terminal, err := creack.Start(cmd)
	s.check(err)
	defer terminal.Close()
	var screen strings.Builder
	for !strings.Contains(screen.String(), "Password: ") {
		_, err := io.CopyN(&screen, terminal, 1)
		s.check(err)
	}
	_, err = io.WriteString(terminal, dbPassword+"\n")
	s.check(err)
	_, _ = io.Copy(&screen, terminal) // a terminal ends with an error
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v: %s", err, &screen)
	}

	s.Agent("db1", "run", "-q").Expect(0)
	s.wantFile("out", dbPassword+"\n")
	s.wantHolders(dbPassword, map[string]bool{"db1": true, "web1": false})
	s.wantNotStored([]string{"db1"}, dbPassword)
}
