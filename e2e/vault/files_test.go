package vault

import (
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestModesOwnersAndLinks(t *testing.T) {
	u := newUser(t)
	u.write("real", "plain\n")
	must(t, os.Symlink("real", u.path("link")))
	former, err := os.Open(u.path("real"))
	must(t, err)
	defer former.Close()

	u.run("vault encrypt --vault-id dev@a link real", 0)
	u.wantSealed("real", "plain\n", "a", "dev")
	u.wantMode("real", 0o600)
	if left, _ := io.ReadAll(former); string(left) != "\x00\x00\x00\x00\x00\x00" {
		t.Errorf("the replaced file still holds %q", left)
	}

	must(t, os.Chmod(u.path("real"), 0o664))
	owner := os.Geteuid()
	if owner == 0 {
		owner = 5
		must(t, os.Chown(u.path("real"), owner, 6))
	}
	u.editor(`echo more >> "$1"`)
	u.run("vault edit --vault-id b --vault-id a link", 0)
	u.wantSealed("real", "plain\nmore\n", "a", "dev")
	u.run("vault rekey --vault-id a --new-vault-password-file b link", 0, "Rekey successful")
	u.wantSealed("real", "plain\nmore\n", "b", "default")
	u.wantMode("real", 0o664)
	if info, _ := os.Stat(u.path("real")); int(info.Sys().(*syscall.Stat_t).Uid) != owner {
		t.Error("the owner has changed")
	}

	u.run("vault decrypt --vault-id b link", 0)
	u.wantMode("real", 0o600)
	u.wantMode("link", os.ModeSymlink|0o777)
	if got := u.read("real"); got != "plain\nmore\n" {
		t.Errorf("got %q", got)
	}
}

func TestAHardLinkKeepsItsContent(t *testing.T) {
	u := newUser(t)
	u.write("one", "plain")
	must(t, os.Link(u.path("one"), u.path("two")))
	u.run("vault encrypt --vault-id a one", 0, "other hard links")
	if got := u.read("two"); got != "plain" {
		t.Errorf("got %q", got)
	}
}

func TestStreamsAndPrompts(t *testing.T) {
	u := newUser(t)
	u.run("printf piped | vault encrypt --vault-id a > one", 0)
	u.wantSealed("one", "piped", "a", "default")
	u.run(`printf 'password-a\npassword-b\npassword-b\n' | vault rekey one`, 0, "Confirm New Vault password")
	u.run("vault decrypt --vault-id b - --output two < one", 0)
	u.run("vault decrypt --vault-id b one --output /dev/stdout >> two", 0)
	if got := u.read("two"); got != "pipedpiped" {
		t.Errorf("got %q", got)
	}
	u.wantSealed("one", "piped", "b", "default")

	printed := u.run(`printf 'key\nvalue\n' | vault encrypt_string -p --vault-id a`, 0).Stdout
	vaulted, found := strings.CutPrefix(printed, "key: !vault |\n")
	if !found {
		t.Fatalf("got %q", printed)
	}
	u.write("value", strings.ReplaceAll(vaulted, " ", ""))
	u.wantSealed("value", "value", "a", "default")
}

func TestAFailureChangesNothing(t *testing.T) {
	u := newUser(t)
	u.write("plain", "text\n")
	u.write("large", strings.Repeat("x", 10000))
	u.write("marked", "\ufeffpassword-a\n")
	u.write("damaged", "$ANSIBLE_VAULT;1.1;AES256\n<<<<<<< HEAD\n")
	u.seal("with-a", "one", "a", "")
	u.seal("with-b", "two", "b", "")
	u.editor(`echo more >> "$1"`)
	before := u.snapshot()
	for _, c := range []struct {
		line string
		code int
		text string
	}{
		{"vault encrypt --vault-id a plain with-a", 1, `"with-a": input is already encrypted`},
		{"vault encrypt --vault-id a plain missing", 1, `cannot read "missing"`},
		{"vault encrypt --vault-id a plain .", 1, "is a directory"},
		{"vault encrypt --vault-id a plain a", 1, "it holds the password"},
		{"ulimit -f 4; vault encrypt --vault-id a plain large", 1, "Make room"},
		{"vault encrypt --vault-id a plain --output no/folder", 1, "Check that its folder exists"},
		{"vault encrypt --vault-id a plain large --output x", 5, "At most one input file"},
		{"vault decrypt --vault-id a with-a --output ''", 5, "empty --output"},
		{"vault encrypt --vault-id dev@a --vault-id prod@b plain", 5, "The vault-ids dev,prod are available"},
		{"vault encrypt --vault-id dev@a --encrypt-vault-id prod plain", 1, "known vault-ids ['dev']"},
		{"vault encrypt --vault-id dev@a --vault-id prod@missing plain", 1, `"prod" gave no password`},
		{"vault encrypt --vault-id 'x;y@a' plain", 5, "may hold no ';'"},
		{"vault encrypt --vault-id marked plain", 1, "byte order mark"},
		{`printf 'x\ny\n' | vault encrypt plain`, 1, "Passwords do not match"},
		{"vault encrypt plain", 1, "no terminal and no input"},
		{"vault decrypt --vault-id a with-a with-b", 1, `cannot decrypt "with-b": Decryption failed`},
		{"vault decrypt --vault-id a with-a damaged", 1, "The file is damaged"},
		{"vault rekey --vault-id a --new-vault-id b with-a plain", 1, "not vault encrypted data"},
		{"vault edit --vault-id a with-a with-b", 1, "Decryption failed"},
		{"EDITOR=false vault edit --vault-id a with-a", 1, "exit status 1"},
		{"EDITOR=no-such-editor vault edit --vault-id a with-a", 1, "set EDITOR"},
		{"ANSIBLE_VAULT_ID_MATCH=1 vault view --vault-id dev@a with-a", 1, "Decryption failed"},
		{"vault create --vault-id a new", 5, "not a tty"},
		{"vault create --vault-id a --skip-tty-check plain", 1, "please use 'edit'"},
		{"vault encrypt_string --vault-id a", 5, "stdin was empty"},
	} {
		u.run(c.line, c.code, c.text)
		if after := u.snapshot(); after != before || u.scratchFolders() != nil {
			t.Fatalf("%s left %v and\n%s", c.line, u.scratchFolders(), after)
		}
	}
}
