package vault

import (
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"krikri/e2e/rig"
)

func TestAnEditLeavesNoPlainCopy(t *testing.T) {
	u := newUser(t)
	u.seal("secret.yml", "plain\n", "a", "")
	u.write("bystander", "kept")
	u.editor(`cd "${1%/*}"; stat -c "%a %n" "$PWD" "$1"; env
mkdir backups; cp "$1" backups/copy; chmod 500 backups; ln -s "$OLDPWD/bystander" link; echo more >> "$1"`)
	u.write("from-env", "#!/bin/sh\necho \"$VAULT_PASSWORD\"")
	seen := u.run("VAULT_PASSWORD=password-a vault edit --vault-id from-env secret.yml", 0, "700 "+u.runtime+"/", "600 "+u.runtime+"/", "/secret.yml\n")
	if strings.Contains(seen.Stdout, "password-a") {
		t.Errorf("the editor has the password:\n%s", seen)
	}
	u.wantSealed("secret.yml", "plain\nmore\n", "a", "default")
	if u.scratchFolders() != nil || u.read("bystander") != "kept" {
		t.Errorf("left %v, and the bystander holds %q", u.scratchFolders(), u.read("bystander"))
	}
}

func TestAnUnchangedEditWritesNothing(t *testing.T) {
	u := newUser(t)
	u.seal("secret", "plain\n", "a", "")
	u.write("ansible.cfg", "[defaults]\neditor = touch -c\nvault_password_file = a\n")
	before := u.snapshot()
	u.run("vault edit secret", 0)
	if after := u.snapshot(); after != before {
		t.Errorf("got\n%s\nwant\n%s", after, before)
	}
}

func TestAnEditTakesTheChosenID(t *testing.T) {
	u := newUser(t)
	u.seal("secret", "", "a", "dev")
	u.editor(`echo new > "$1"`)
	u.run("vault edit --vault-id dev@a --vault-id prod@b --encrypt-vault-id prod secret", 0)
	u.wantSealed("secret", "new\n", "b", "prod")
}

func TestVimIsToldToKeepNothing(t *testing.T) {
	u := newUser(t)
	u.write("vim.basic", "#!/bin/sh\necho given \"$@\"")
	must(t, os.Symlink("vim.basic", u.path("vi")))
	u.run("EDITOR=./vi vault create --skip-tty-check --vault-id a new/secret", 0, "-n -i NONE -c set nobackup")
	u.wantSealed("new/secret", "", "a", "default")
}

func TestAnEditThatCannotBeSavedIsKept(t *testing.T) {
	for cause, script := range map[string]string{"exit status 3": "exit 3", "something else has changed it": "echo >> secret"} {
		u := newUser(t)
		u.seal("secret", "old\n", "a", "")
		u.editor(`echo new > "$1"; ` + script)
		result := u.run("vault edit --vault-id a secret", 1, cause)
		u.wantSealed("secret", "old\n", "a", "default")
		_, advice, _ := strings.Cut(result.Stderr, "run: ")
		rig.Start(t, rig.ThisMachine(u.dir, u.env, "/bin/sh", "-c", advice)).Expect(0)
		u.wantSealed("secret", "new\n", "a", "default")
	}
}

// startEdit starts an editor that makes a swap file and waits. It returns that file, open.
func (u *user) startEdit() (*rig.Process, *os.File) {
	u.seal("secret", "old\n", "a", "")
	u.editor(`echo new > "$1"; cp "$1" "$1.swp"; echo "$$ is ready"; exec sleep 120`)
	edit := rig.Start(u.t, u.command("vault edit --vault-id a secret"))
	edit.AwaitOutput("is ready")
	swap, err := os.Open(filepath.Join(u.scratchFolders()[0], "secret.swp"))
	must(u.t, err)
	u.t.Cleanup(func() { swap.Close() })
	return edit, swap
}

func (u *user) wantWiped(swap *os.File) {
	u.t.Helper()
	left, _ := io.ReadAll(swap)
	if string(left) != "\x00\x00\x00\x00" || u.scratchFolders() != nil {
		u.t.Errorf("the swap file holds %q, and %v is left", left, u.scratchFolders())
	}
	u.wantSealed("secret", "old\n", "a", "default")
}

func TestASignalWipesTheEdit(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		u := newUser(t)
		edit, swap := u.startEdit()
		must(t, edit.Process.Signal(signal))
		edit.Expect(99, "Your edit is kept")
		u.wantWiped(swap)
	}
}

func TestTheNextCommandWipesOnlyAKilledEdit(t *testing.T) {
	u := newUser(t)
	edit, swap := u.startEdit()
	editor, err := strconv.Atoi(strings.Fields(edit.Output())[0])
	must(t, err)
	defer syscall.Kill(editor, syscall.SIGKILL) //nolint:errcheck // It may have ended.
	u.run("vault view --vault-id a secret", 0, "old")
	if _, err := os.Stat(swap.Name()); err != nil {
		t.Fatalf("a live edit was wiped: %v", err)
	}
	edit.Kill()
	u.run("vault view --vault-id a secret", 0, "old")
	u.wantWiped(swap)
}
