package vault

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"krikri/e2e/rig"
)

// converse runs a command on a terminal. Each prompt in dialogue is followed by what is then typed.
func (u *user) converse(line string, dialogue ...string) (screen string, cmd *exec.Cmd) {
	u.t.Helper()
	cmd = u.command(line)
	terminal, err := pty.Start(cmd)
	must(u.t, err)
	defer terminal.Close()
	defer time.AfterFunc(rig.Patience, func() { _ = cmd.Process.Kill() }).Stop()
	for ; len(dialogue) > 0; dialogue = dialogue[2:] {
		screen += readUntil(u.t, terminal, dialogue[0])
		_, err := terminal.WriteString(dialogue[1])
		must(u.t, err)
	}
	rest, _ := io.ReadAll(terminal)
	_ = cmd.Wait()
	return screen + string(rest), cmd
}

func readUntil(t *testing.T, terminal *os.File, prompt string) (shown string) {
	t.Helper()
	for !strings.HasSuffix(shown, prompt) {
		next := make([]byte, 1)
		if _, err := terminal.Read(next); err != nil {
			t.Fatalf("want %q after %q", prompt, shown)
		}
		shown += string(next)
	}
	return shown
}

func TestTypedSecretsAreNotShown(t *testing.T) {
	u := newUser(t)
	screen, _ := u.converse("vault encrypt_string -p --vault-id dev@prompt",
		"New vault password (dev): ", "password-a\n", "Confirm new vault password (dev): ", "password-a\n",
		"no name): ", "key\n", "(hidden): ", "hush\n")
	if strings.Contains(screen, "password-a") || strings.Contains(screen, "hush") || !strings.Contains(screen, "key: !vault |") {
		t.Errorf("the screen shows %q", screen)
	}
	screen, _ = u.converse("vault encrypt_string -p -n key --show-input --vault-id a", "encrypt: ", "loud\n")
	if !strings.Contains(screen, "loud") || !strings.Contains(screen, "Encryption successful") {
		t.Errorf("the screen shows %q", screen)
	}
}

func TestCtrlCEndsAPrompt(t *testing.T) {
	u := newUser(t)
	for line, prompt := range map[string]string{"vault encrypt --vault-id prompt --vault-id a b": "(default): ", "vault encrypt --vault-id a": "stdin\r\n"} {
		if screen, cmd := u.converse(line, prompt, "\x03"); cmd.ProcessState.ExitCode() != 99 {
			t.Errorf("%s: got %v after %q", line, cmd.ProcessState, screen)
		}
	}
}

func TestViewUsesThePagerOnATerminal(t *testing.T) {
	u := newUser(t)
	u.seal("secret", "plain", "a", "")
	for pager, want := range map[string]string{"tr a-z A-Z": "PLAIN\r\n", "no-such-pager": "plain\r\n"} {
		if screen, _ := u.converse("PAGER='" + pager + "' vault view --vault-id a secret"); !strings.HasSuffix(screen, want) {
			t.Errorf("%s: got %q", pager, screen)
		}
	}
}
