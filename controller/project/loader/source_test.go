package loader

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"krikri/controller/project/vault"
	"krikri/internal/ansible/vaultfmt"
	"krikri/internal/diag"
	"krikri/internal/value"
)

func tree(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestVaultedValuesAreSecret(t *testing.T) {
	sealed, _ := vaultfmt.Encrypt([]byte("a: '{{ b }}'"), []byte("pw"), "", nil)
	dir := tree(t, map[string]string{"pw": "pw", "whole": string(sealed), "inline": "a: !vault |\n  " + strings.ReplaceAll(string(sealed), "\n", "\n  ")})
	keyring, err := vault.Open(vault.Options{PasswordFiles: []string{dir + "/pw"}})
	if err != nil {
		t.Fatal(err)
	}
	for name, template := range map[string]bool{"whole": true, "inline": false} {
		v, err := NewLoader(keyring, nil).Load(filepath.Join(dir, name))
		if err != nil || !value.HasSecret(v) || value.HasTemplate(v) != template {
			t.Errorf("%s: got %v, %v", name, v, err)
		}
	}
	locked := NewLoader(nil, nil)
	if _, err := locked.Load(dir + "/whole"); !diag.Is(err, diag.Parse) || !locked.Vaulted(dir+"/whole") {
		t.Errorf("a locked file gave %v", err)
	}
	v, _ := locked.Load(dir + "/inline")
	if a, _ := v.(*value.Dict).Get("a"); a.(value.Unavailable).Err.Origin.Col != 4 {
		t.Errorf("a locked value is %v", a)
	}
	if _, err := locked.Load(dir + "/none"); !diag.Is(err, diag.NotFound) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestVarsFiles(t *testing.T) {
	dir := tree(t, map[string]string{"web/b.yml": "", "web/a/x": "", "web/c.txt": "", "web/.d.yml": "", "web.yml": ""})
	got, err := NewLoader(nil, nil).VarsFiles(dir, "web")
	if want := []string{dir + "/web/a/x", dir + "/web/b.yml"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	if err := os.Symlink("..", dir+"/web/a/loop"); err != nil {
		t.Fatal(err)
	}
	if _, err := NewLoader(nil, nil).VarsFiles(dir, "web"); err == nil || !strings.Contains(err.Error(), "links to a folder") {
		t.Errorf("a loop gave %v", err)
	}
}
