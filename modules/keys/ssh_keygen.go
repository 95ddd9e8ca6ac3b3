package keys

import (
	"encoding/base64"
	"errors"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

// sshKeygen runs OpenSSH's program, for the retired types of key that only it may
// still know. A passphrase reaches it on standard input.
func (p *keypairParams) sshKeygen(t *sdk.Task, args ...string) (string, error) {
	program, err := t.FindProgram("ssh-keygen")
	if err != nil {
		return "", err
	}
	cmd := machine.Untranslated(append([]string{program}, args...)...)
	cmd.Env = append(cmd.Env, "SSH_ASKPASS_REQUIRE=never", "DISPLAY=")
	cmd.Stdin, cmd.MustSucceed = strings.NewReader(strings.Repeat(p.Passphrase+"\n", 2)), true
	out, err := t.Query(cmd)
	if err != nil {
		return "", err
	}
	return out.Stdout, nil
}

// retiredPublic returns the public half of the key in a file.
func (p *keypairParams) retiredPublic(t *sdk.Task, path string) (ssh.PublicKey, error) {
	line, err := p.sshKeygen(t, "-y", "-f", path)
	if err != nil {
		return nil, err
	}
	public, _, err := parsePublic([]byte(line))
	return public, err
}

// dsaKey is a public key in SSH's wire form, of a type that the library no longer reads.
type dsaKey []byte

func (dsaKey) Type() string                        { return "ssh-dss" }
func (k dsaKey) Marshal() []byte                   { return k }
func (dsaKey) Verify([]byte, *ssh.Signature) error { return errors.ErrUnsupported }

// parsePublic reads the line of a public key's file.
func parsePublic(line []byte) (public ssh.PublicKey, comment string, err error) {
	if rest, ok := strings.CutPrefix(strings.TrimSpace(string(line)), "ssh-dss "); ok {
		encoded, comment, _ := strings.Cut(rest, " ")
		key, err := base64.StdEncoding.DecodeString(encoded)
		return dsaKey(key), comment, err
	}
	public, comment, _, _, err = ssh.ParseAuthorizedKey(line)
	return public, comment, err
}

// generateRetired returns a new private key's file content, and its public half.
func (p *keypairParams) generateRetired(t *sdk.Task) ([]byte, ssh.PublicKey, error) {
	dir, err := t.TempDir()
	if err != nil {
		return nil, nil, err
	}
	path := filepath.Join(dir, "key")
	format := map[string][]string{"pkcs1": {"-m", "PEM"}, "pkcs8": {"-m", "PKCS8"}}[p.Format]
	if _, err := p.sshKeygen(t, append(format, "-q", "-t", p.Type, "-b", strconv.Itoa(p.Size), "-C", sdk.Or(p.Comment, ""), "-f", path)...); err != nil {
		return nil, nil, err
	}
	public, err := p.retiredPublic(t, path)
	if err != nil {
		return nil, nil, err
	}
	content, err := sdk.ReadFile(path)
	return content, public, err
}
