package pam_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"krikri/agent/plugins/pam"
)

func write(t *testing.T, root string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(root, "etc", name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestEnvironmentFollowsTheStack(t *testing.T) {
	root := t.TempDir()
	write(t, root, map[string]string{
		"environment":    "# a note\nA=\"one two\"\r\n  export B='$A'\nC=x\\\ny#z\nnot a name=1\nbare\n",
		"default/locale": "LANG=C\n",
		"pam.d/sshd":     "auth substack common\nsession required pam_env.so envfile=/etc/default/locale\n",
		"pam.d/common":   "@include sshd\nauth [success=1 default=ignore] /lib/security/pam_env.so\n",
		"pam.d/sudo":     "#session required pam_env.so\nsession required pam_env.so readenv=0\n",
	})
	usual := []string{"A=one two", "B=$A", "C=xy"}
	for service, want := range map[string][]string{"sshd": append(usual, "LANG=C"), "sudo": nil, "missing": usual} {
		if got := pam.Read(root, service).Environment(); !slices.Equal(got, want) {
			t.Errorf("%s gives %q, want %q", service, got, want)
		}
	}
}

func TestLimitsOfAUser(t *testing.T) {
	root := t.TempDir()
	write(t, root, map[string]string{
		"debian_version":              "12\n",
		"security/limits.conf":        "ada soft nofile 10\n@staff hard nofile 20\n@staff - nofile 25\n* - nofile 30\n* soft stack many\n* - maxlogins 1\nfree -\n",
		"security/limits.d/a.conf":    "1000:1001 hard cpu 2\n:0 soft core unlimited\n@100: soft nice -5\n",
		"security/limits.d/a.conf.no": "* - nproc 1\n",
	})
	soft := func(resource int) pam.Bound { return pam.Bound{Resource: resource} }
	hard := func(resource int) pam.Bound { return pam.Bound{Resource: resource, Hard: true} }
	session := pam.Read(root, "sudo")
	for _, c := range []struct {
		user pam.User
		want pam.Limits
	}{
		{pam.User{Name: "ada", UID: 1000, GID: 50}, pam.Limits{soft(unix.RLIMIT_NOFILE): 10, hard(unix.RLIMIT_NOFILE): 20, hard(unix.RLIMIT_CPU): 120}},
		{pam.User{Name: "bob", UID: 1002, GID: 100}, pam.Limits{soft(unix.RLIMIT_NOFILE): 30, hard(unix.RLIMIT_NOFILE): 30, soft(unix.RLIMIT_NICE): 25}},
		{pam.User{Name: "root"}, pam.Limits{soft(unix.RLIMIT_CORE): unix.RLIM_INFINITY}},
		{pam.User{Name: "free", UID: 1001}, nil},
	} {
		c.user.InGroup = func(group string) bool { return group == "staff" && c.user.Name == "ada" }
		if diff := cmp.Diff(c.want, session.Limits(c.user)); diff != "" {
			t.Errorf("%s: %s", c.user.Name, diff)
		}
	}
	if session.IsStale() {
		t.Error("the session is stale with no change")
	}
	write(t, root, map[string]string{"security/limits.d/a.conf": ""})
	if !session.IsStale() {
		t.Error("the session has missed a change")
	}
}
