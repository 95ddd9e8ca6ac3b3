package resolve_test

import (
	"strings"
	"testing"

	"krikri/internal/ansible/become"
	"krikri/internal/ansible/become/resolve"
)

func wayOf(method, exe, flags string) (become.Way, string) {
	keywords := map[string]string{"become_method": method, "become_exe": exe, "become_flags": flags}
	way, _, err := resolve.Way(func(s become.Setting) string { return keywords[s.Keyword] })
	if err != nil {
		return way, err.Error()
	}
	return way, ""
}

func TestSettingsThatAnAgentCanFollow(t *testing.T) {
	for _, c := range []struct {
		method, exe, flags string
		want               become.Way
	}{
		{"", "", "", become.Way{}},
		{"ansible.builtin.sudo", "/usr/bin/sudo", "-H -S -n", become.Way{}},
		{"sudo", "", "--set-home --stdin --non-interactive", become.Way{}},
		{"sudo", "", "-ni", become.Way{Login: true}},
		{"sudo", "sudo --login", "", become.Way{Login: true}},
		{"sudo", "", "-E", become.Way{KeepAll: true}},
		{"sudo", "", "-EH", become.Way{KeepAll: true, SetHome: true}},
		{"sudo", "sudo -E", "", become.Way{KeepAll: true, SetHome: true}},
		{"sudo", "", "--preserve-env=A,B -i --preserve-env=C", become.Way{Login: true, Keep: "A,B,C"}},
		{"su", "", "", become.Way{Tool: become.NoTool, Su: true}},
		{"su", "", "- -s '/bin/my sh'", become.Way{Tool: become.NoTool, Su: true, SuLogin: true, SuShell: "/bin/my sh"}},
		{"su", "", "-p --shell=/bin/sh", become.Way{Tool: become.NoTool, Su: true, SuKeepAll: true, SuShell: "/bin/sh"}},
		{"su", "sudo su -", "", become.Way{Su: true, SuLogin: true}},
		{"sudo", "sudo su -", "", become.Way{Su: true, SuLogin: true}},
		{"community.general.sudosu", "", "", become.Way{Su: true, SuLogin: true}},
		{"doas", "", "-n", become.Way{Tool: become.Doas}},
	} {
		if got, refusal := wayOf(c.method, c.exe, c.flags); got != c.want || refusal != "" {
			t.Errorf("%q %q %q: got %+v %s, want %+v", c.method, c.exe, c.flags, got, refusal, c.want)
		}
	}
}

func TestARefusalNamesWhatCannotBeFollowed(t *testing.T) {
	for _, c := range []struct{ method, exe, flags, want string }{
		{"pbrun", "", "", `become_method "pbrun"`},
		{"sudo", "/opt/wrap/sudo", "", `become_exe "/opt/wrap/sudo"`},
		{"sudo", " ", "", `become_exe " "`},
		{"su", "sudo", "", `become_exe "sudo"`},
		{"doas", "sudo", "", `become_exe "sudo"`},
		{"sudo", "sudo rootsh", "", "rootsh is no flag"},
		{"sudo", "", "-H -g staff", "'g'"},
		{"sudo", "", "--chroot=/srv", "--chroot"},
		{"sudo", "", "-i -E", "both -i and -E"},
		{"sudo", "", "'-i", `cannot read become_flags "'-i"`},
		{"su", "", "-H -S -n", "'H'"},
		{"su", "", "-s", "needs an argument"},
		{"su", "sudo su - oracle", "", "oracle is no flag"},
		{"doas", "", "-s", "unknown flag: -s"},
	} {
		if _, refusal := wayOf(c.method, c.exe, c.flags); !strings.Contains(refusal, c.want) {
			t.Errorf("%q %q %q: the refusal is %q, and should say %q", c.method, c.exe, c.flags, refusal, c.want)
		}
	}
}
