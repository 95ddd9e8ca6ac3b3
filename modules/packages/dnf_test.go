package packages

import (
	"fmt"
	"testing"

	"krikri/modules/sdk/sdktest"
)

func TestDNFAsksOnlyAboutWhatIsNotMet(t *testing.T) {
	h := sdktest.New(t, dnfModule())
	h.Program("rpm", `case "$*" in *-qa) printf 'web\t(none)\t2.0\t1.el9\tx86_64\n' ;; esac`)
	h.Program("dnf", `printf 'Installing:\n a-very-long-name\n   noarch 3:1-1 local 5 k\nUpgrading:\n web x86_64 2.1-1 local 5 k\n\nOperation aborted.\n'; exit 1`)
	h.Run("dnf", sdktest.Args{"name": []string{"web", "web-2.0", "web.x86_64", "web >= 1.9", "web-1.0"}}).WantChanged(false).Want("msg", "Nothing to do")
	h.Check("dnf", sdktest.Args{"name": "web > 2.0"}).WantChanged(true).
		Want("results", []string{"Installed: a-very-long-name-3:1-1.noarch", "Installed: web-2.1-1.x86_64", "Removed: web-2.0-1.el9.x86_64"})
}

func TestRequirements(t *testing.T) {
	wanted, err := parseRequirements([]string{"A_b[x", "y]>=1", "<2", "c~=1.4", "d!=3.*", "git+https://h/r@v1"}, nil)
	if got := fmt.Sprint(wanted, err); got != "[A_b[x,y]<2,>=1 c~=1.4 d!=3.* git+https://h/r@v1] <nil>" {
		t.Fatal(got)
	}
	for freeze, want := range map[string]bool{"a-b==1.5\nc==1.9\nd==4\n": true, "a-b==2.0\nc==2.0\nd==3.1\n": false, "": false} {
		for _, r := range wanted[:3] {
			if r.metBy(freeze) != want {
				t.Errorf("%s in %q: want %v", r, freeze, want)
			}
		}
	}
}
