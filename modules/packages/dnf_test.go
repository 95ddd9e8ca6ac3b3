package packages

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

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

// dnf5Host has a stand-in for dnf5 that logs its arguments, and refuses what the real one refuses.
func dnf5Host(t *testing.T) (h *sdktest.Harness, run func(sdktest.Args) *sdktest.Result) {
	h = sdktest.New(t, dnf5Module())
	h.Write("log", "")
	h.Program("rpm", `case "$*" in
*-qa) printf 'web\t(none)\t2.0\t1\tx86_64\n' ;;
*--whatprovides*httpd) printf 'web\t(none)\t2.0\t1\tx86_64\n' ;;
*--test*) printf 'error: Failed dependencies:\n\tweb is needed by (installed) site-1-1.noarch\n' >&2; exit 1 ;;
esac`)
	h.Program("dnf5", `case "$*" in
install*--destdir*) echo 'Unknown argument "--destdir" for command "install".' >&2; exit 2 ;;
*repo=*nowhere*) echo 'No matching repositories for nowhere. Add "--help" for more information about the arguments.' >&2; exit 2 ;;
*busy) [ -e tried ] || { : >tried; echo 'Transaction failed: Failed to obtain rpm transaction lock.' >&2; exit 1; } ;;
esac
echo "$*" >log`)
	return h, func(args sdktest.Args) *sdktest.Result {
		args["installroot"] = h.Dir
		return h.Run("dnf5", args)
	}
}

func wantArguments(t *testing.T, h *sdktest.Harness, arguments ...string) {
	t.Helper()
	for _, argument := range arguments {
		if log := h.Read("log"); !strings.Contains(log, argument) {
			t.Errorf("%q lacks %q", log, argument)
		}
	}
}

func TestDNF5IsGivenItsOwnOptions(t *testing.T) {
	h, run := dnf5Host(t)
	run(sdktest.Args{"name": "new", "download_only": true, "download_dir": "/srv", "skip_broken": true, "disable_excludes": "all", "disablerepo": "nowhere, old"})
	wantArguments(t, h, "--downloadonly --setopt=destdir=/srv", "--setopt=skip_broken=true", "--setopt=disable_excludes=*", "--use-host-config", "--disablerepo=old ")
}

func TestDNF5RemovesDependentsOnlyIfAllowed(t *testing.T) {
	h, run := dnf5Host(t)
	run(sdktest.Args{"name": "web", "state": "absent"}).WantFailure("Depsolve Error occurred").Want("failures.0", "web is needed by (installed) site-1-1.noarch")
	h.WantFile("log", "")
	// dnf5 itself would find nothing to remove for a capability.
	run(sdktest.Args{"name": "httpd", "state": "absent", "allowerasing": true})
	wantArguments(t, h, "remove ", " web-2.0-1.x86_64\n")
}

func TestDNF5WaitsForItsLocksUpToTheTimeout(t *testing.T) {
	h, run := dnf5Host(t)
	run(sdktest.Args{"name": "busy"})
	wantArguments(t, h, " busy\n")
	file, err := os.OpenFile(h.Write("var/lib/dnf/system-repo.lock", ""), os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	// A lock of this kind counts as another's, even within one process.
	if err := unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		t.Fatal(err)
	}
	run(sdktest.Args{"name": "new", "lock_timeout": 0}).WantFailure("dnf lockfile is held by another process")
}

func TestPipTakesOddOptionsAsAnsibleDoes(t *testing.T) {
	h := sdktest.New(t, pipModule())
	h.Program("own-pip", "")
	h.Program("maker", `for env; do :; done; mkdir -p "$env/bin"; printf '#!/bin/sh\n' >"$env/bin/pip"; chmod +x "$env/bin/pip"; echo "$*"`)
	h.Program("pip3", "")
	h.Run("pip", sdktest.Args{"name": "tool", "version": "latest", "executable": "own-pip"}).Want("cmd.2", "tool")
	h.Check("pip", sdktest.Args{"name": []string{}, "virtualenv": ""}).WantChanged(false)
	h.Run("pip", sdktest.Args{"name": "tool", "virtualenv": h.Path("env"), "virtualenv_command": "maker -mvenv"}).Want("stdout", "-mvenv "+h.Path("env")+"\n")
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
