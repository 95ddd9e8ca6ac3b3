package vault

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"krikri/internal/ansible/vaultfmt"
)

func TestSources(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string, mode os.FileMode) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(text), mode); err != nil {
			t.Fatal(err)
		}
		return path
	}
	file := write("file", " pw-prod \r\n", 0o600)
	other := write("other", "no", 0o600)
	text, _ := vaultfmt.Encrypt([]byte("plain"), []byte("pw-prod"), "prod", nil)
	prompt := func(string) ([]byte, error) { return []byte("pw-prod"), nil }
	for name, c := range map[string]struct {
		opts Options
		want string
	}{
		"file":        {Options{PasswordFiles: []string{other, dir + "/missing", file}}, "plain"},
		"script":      {Options{IDs: []string{write("s", "#!/bin/sh\necho pw-prod$1", 0o700)}}, "plain"},
		"client":      {Options{IDs: []string{"prod@" + write("k-client.sh", "#!/bin/sh\necho pw-$2", 0o700)}, MatchID: true}, "plain"},
		"prompt":      {Options{Ask: true, Prompt: prompt}, "plain"},
		"other label": {Options{IDs: []string{"dev@" + file}, MatchID: true}, "Decryption failed"},
		"none":        {Options{}, "Attempting to decrypt but no vault secrets found."},
		"missing":     {Options{IDs: []string{dir + "/missing"}}, "The vault password file " + dir + "/missing was not found"},
		"empty":       {Options{IDs: []string{write("empty", "\n", 0o600)}}, "Invalid vault password"},
	} {
		var got []byte
		k, err := Open(c.opts)
		if err == nil {
			got, err = k.Decrypt(text)
		}
		if err != nil {
			got = []byte(err.Error())
		}
		if !strings.HasPrefix(string(got), c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
