package project_test

import (
	"bytes"
	"io"
	"os"
	"strings"
	"testing"

	"krikri/controller/project"
	"krikri/internal/ansible/vaultfmt"
	"krikri/internal/diag"
	"krikri/internal/value"
)

// openSaved opens a small project in which one file has been saved in another way. It
// returns the variable "secret", or else the error with its advice, and the warnings.
func openSaved(t *testing.T, name string, resave func(string) string) (result, warnings string) {
	t.Helper()
	vaulted, err := vaultfmt.Encrypt([]byte("secret: hush\n"), []byte("open sesame"), "", bytes.Repeat([]byte{1}, 32))
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{
		"ansible.cfg": "[defaults]\ninventory = hosts\nvault_password_file = password\n",
		"hosts":       "web1\n",
		"password":    "open sesame\n",
		"vault.yml":   string(vaulted),
		"vars.yml":    "colour: red\nport: 80\n",
	}
	files[name] = resave(files[name])
	t.Chdir(t.TempDir())
	t.Setenv("ANSIBLE_CONFIG", "ansible.cfg")
	for name, text := range files {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var stderr strings.Builder
	p, err := project.Open(project.Flags{Extra: []string{"@vault.yml", "@vars.yml"}, Strict: true}, io.Discard, &stderr)
	if err != nil {
		return err.Error() + " " + diag.From(err).Help, stderr.String()
	}
	secret, _ := p.ExtraVars.Get("secret")
	revealed, _ := value.Reveal(secret)
	return value.Text(revealed), stderr.String()
}

func TestAFileAsPeopleSaveItIsReadOrItsFaultIsNamed(t *testing.T) {
	replace := func(old, now string) func(string) string {
		return func(text string) string { return strings.ReplaceAll(text, old, now) }
	}
	widen := func(zeros string) func(string) string {
		return func(text string) string { return strings.Join(strings.Split(text, ""), zeros) + zeros }
	}
	for _, c := range []struct {
		name   string
		resave func(string) string
		want   string
	}{
		{"ansible.cfg", replace("\n", "\r"), "hush"},
		{"vault.yml", replace("\n", "\r"), "hush"},
		{"vault.yml", replace("\n", "\r\n"), "hush"},
		{"ansible.cfg", replace("= hosts", "= hosts  # ours"), "starts no comment"},
		{"vars.yml", replace("colour: ", "colour:\u00a0"), "Line 1 has a no-break space"},
		{"password", replace("open", "\ufeffopen"), "starts with a byte order mark"},
		{"password", widen("\x00"), "is encoded as UTF-16"},
		{"vault.yml", widen("\x00"), "is encoded as UTF-16"},
		{"hosts", widen("\x00\x00\x00"), "is encoded as UTF-32"},
	} {
		if result, warnings := openSaved(t, c.name, c.resave); !strings.Contains(result+warnings, c.want) {
			t.Errorf("%s: got %q and %q, want %q", c.name, result, warnings, c.want)
		}
	}
}
