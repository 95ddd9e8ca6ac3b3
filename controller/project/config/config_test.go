package config

import (
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"krikri/internal/diag"
)

func load(t *testing.T, file string, env map[string]string) (string, *Config, []*diag.Error, error) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/ansible.cfg", []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	c, warnings, err := Load(func(name string) (string, bool) { v, ok := env[name]; return v, ok }, nil, dir)
	return dir, c, warnings, err
}

func TestFileAndEnvironment(t *testing.T) {
	dir, c, warnings, err := load(t, "\ufeff[defaults]\r\nroles_path = ./a:~/b ; note\r\nForks: 9\r\ngathering = smart\r\nnocows = 1\r\n"+
		"retry_files_enabled = no\r\nstdout_callback = yaml\r\nkeep_remote_files = yes\r\n[callback_slack]\r\nchannel = x\r\n[ssh_connection]\r\nssh_args = -C\r\n[tags]\r\nskip = x,\r\n  y",
		map[string]string{"HOME": "/h", "ANSIBLE_GATHERING": "explicit"})
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(c.RolesPath, []string{dir + "/a", "/h/b"}) || c.Forks != 9 || c.Gathering != "explicit" ||
		c.ResultFormat != "yaml" || !slices.Equal(c.TagsSkip, []string{"x", "y"}) || c.CollectionsPath[0] != "/h/.ansible/collections" {
		t.Errorf("got %+v", c)
	}
	if len(warnings) != 1 || !strings.Contains(warnings[0].Msg, "keep_remote_files in") {
		t.Errorf("warnings: %v", warnings)
	}
}

func TestAPathCanStartAtAnAccountsHome(t *testing.T) {
	me, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	_, c, _, err := load(t, "[defaults]\nroles_path = ~"+me.Username+"/a:~/b", nil)
	if err != nil {
		t.Fatal(err)
	}
	if want := []string{filepath.Join(me.HomeDir, "a"), filepath.Join(me.HomeDir, "b")}; !slices.Equal(c.RolesPath, want) {
		t.Errorf("roles_path is %q, want %q", c.RolesPath, want)
	}
}

func TestDefaultsAreComplete(t *testing.T) {
	if c := Default(); !c.Values.Has("CONFIG_FILE") || c.Forks != 5 || !c.LocalhostWarning {
		t.Errorf("got %+v", c)
	}
}

func TestFaults(t *testing.T) {
	for file, want := range map[string]string{
		"forks = 1":                      "no section headers",
		"[defaults]\nforks = many":       "Invalid value 'many' for config 'DEFAULT_FORKS'",
		"[defaults]\ngathering = always": "valid values are: implicit, explicit, smart",
		"[defaults]\na = 1\na = 2":       "option 'a' in section 'defaults' already exists",
	} {
		if _, _, _, err := load(t, file, nil); err == nil || !strings.Contains(err.Error(), want) || diag.From(err).Origin.Line == 0 {
			t.Errorf("%q: got %v, want %q with its line", file, err, want)
		}
	}
}
