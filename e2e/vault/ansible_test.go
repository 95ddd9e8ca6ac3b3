package vault

import (
	"os"
	"os/exec"
	"testing"

	"krikri/e2e/rig"
)

// ansible runs ansible-vault. Without it the test is skipped, or fails if CI is set.
func (u *user) ansible(args string) rig.Result {
	u.t.Helper()
	path, err := exec.LookPath("ansible-vault")
	if err != nil && os.Getenv("CI") != "" {
		u.t.Fatal(err)
	} else if err != nil {
		u.t.Skip(err)
	}
	return rig.Start(u.t, rig.ThisMachine(u.dir, u.env, "/bin/sh", "-c", "'"+path+"' "+args)).Expect(0)
}

func TestAnsibleReadsWhatKrikriWrites(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("spaced", " no-break\u00a0\r\n")
	u.write("binary", "\x00\xff\r\n")
	u.write("empty", "")
	u.seal("rekeyed", "old\n", "a", "")
	u.editor(`echo typed > "$1"`)
	u.run("vault encrypt --vault-pass-file spaced binary empty", 0)
	u.run("vault rekey --vault-id a --new-vault-id prod@b rekeyed", 0)
	u.run("vault create --skip-tty-check --vault-id dev@a created", 0)
	u.env = append(u.env, "ANSIBLE_VAULT_ID_MATCH=true")
	u.ansible("decrypt --vault-id spaced --vault-id dev@a --vault-id prod@b binary empty rekeyed created")
	for name, want := range map[string]string{"binary": "\x00\xff\r\n", "empty": "", "rekeyed": "old\n", "created": "typed\n"} {
		if got := u.read(name); got != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
}

func TestKrikriReadsWhatAnsibleWrites(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("keys-client", "#!/bin/sh\necho \"password-$2\"")
	u.write("secret", "caf\xc3\xa9\n")
	u.ansible("encrypt --vault-id prod@keys-client secret")
	if got := u.run("vault view --vault-id dev@a --vault-id prod@keys-client secret", 0).Stdout; got != "café\n" {
		t.Errorf("got %q", got)
	}
}

func TestWithOneSaltBothPrintTheSame(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("ansible.cfg", "[defaults]\nvault_encrypt_salt = pepper\nvault_identity_list = dev@a, prod@b\nvault_encrypt_identity = prod\n")
	const args = "encrypt_string --stdin-name piped -n first one two < a"
	want := u.ansible(args).Stdout
	if got := u.run("vault "+args, 0).Stdout; got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
