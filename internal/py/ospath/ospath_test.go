package ospath

import (
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"
)

func TestExpandUser(t *testing.T) {
	accounts := map[string]string{"": "/home/me", "ann": "/srv/ann/", "nobody": "/"}
	for _, c := range []struct{ home, path, want string }{
		{"/env", "~", "/env"},
		{"/env/", "~/x/", "/env/x/"},
		{"unset", "~/x", "/home/me/x"},
		{"/env", "~ann", "/srv/ann"},
		{"/env", "~ann/x", "/srv/ann/x"},
		{"/env", "~nobody", "/"},
		{"/env", "~stranger/x", "~stranger/x"},
		{"/env", "a/~/x", "a/~/x"},
	} {
		homes := Homes{
			LookupEnv: func(string) (string, bool) { return c.home, c.home != "unset" },
			OfUser:    func(name string) (string, bool) { return accounts[name], accounts[name] != "" },
		}
		if got := homes.ExpandUser(c.path); got != c.want {
			t.Errorf("with HOME %s, %s gives %s, want %s", c.home, c.path, got, c.want)
		}
	}
}

func TestThisMachinesAccounts(t *testing.T) {
	root, err := user.Lookup("root")
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{"~root/x": filepath.Join(root.HomeDir, "x"), "~0/x": "~0/x", "~--help/x": "~--help/x"} {
		if got := ExpandUser(path); got != want {
			t.Errorf("%s gives %s, want %s", path, got, want)
		}
	}
}

func TestGlob(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, dir := range []string{"a/x.conf", "b", ".hidden/x.conf"} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("nowhere", "broken"); err != nil {
		t.Fatal(err)
	}
	for pattern, want := range map[string]string{
		"*": "a b broken", ".*": ".hidden", "*/": "a/ b/", "*/x.conf": "a/x.conf", "./[ab]/*.conf": "./a/x.conf",
		"broken": "broken", "missing": "", "": "", "[": "",
	} {
		if got := strings.Join(GlobOnDisk(pattern), " "); got != want {
			t.Errorf("%q matches %q, want %q", pattern, got, want)
		}
	}
}
