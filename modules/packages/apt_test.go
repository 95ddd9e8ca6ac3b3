package packages

import (
	"slices"
	"strings"
	"testing"

	"krikri/modules/sdk"
	"krikri/modules/sdk/sdktest"
)

const sampleStatus = `Package: dpkg
Status: install ok installed
Architecture: amd64
Version: 1.21
Description: first
 Status: not a field

Package: web
Status: hold ok installed
Architecture: all
Version: 1:2.0-3
Provides: httpd (= 2)

Package: old
Status: deinstall ok config-files
Architecture: amd64
Version: 1
`

// debianHost has a stand-in for apt-get that logs its last argument and any policy-rc.d.
func debianHost(t *testing.T) *sdktest.Harness {
	h := sdktest.New(t, aptModule("."), dpkgSelectionsModule("."), packageFactsModule("."))
	h.Write("var/lib/dpkg/status", sampleStatus)
	h.Write("var/lib/apt/lists/a_Packages", "")
	h.Write("usr/sbin/policy-rc.d", "#!/bin/sh\nexit 7\n")
	h.Write("log", "")
	h.Program("apt-get", `for last; do :; done
case "$*" in *--simulate*) ;; *) ./usr/sbin/policy-rc.d; echo "$last $?" >>log ;; esac
printf 'Reading state information...\nThe plan\n1 upgraded, 0 newly installed\nThe rest\n'
case $last in broken*) echo 'E: no' >&2; exit 100 ;; esac`)
	h.Program("apt-cache", `printf 'web:\n  Candidate: 1:2.1\n  Version table:\n     1:2.1 500\n        500 http://a b\n *** 1:2.0-3 100\n'
printf 'broken:\n  Candidate: 1\n  Version table:\n     1 500\n'`)
	return h
}

func TestAptAnswersFromTheDatabase(t *testing.T) {
	h := debianHost(t)
	h.Program("apt-cache", "echo asked >>log")
	h.Run("apt", sdktest.Args{"name": "dpkg:amd64,web=1:2.0-3,web>=1:1"}).WantChanged(false)
	h.Run("apt", sdktest.Args{"name": "old,unknown,web=3", "state": "absent"}).WantChanged(false)
	h.Run("apt", sdktest.Args{"cache_valid_time": 3600}).Want("cache_updated", false)
	h.Check("dpkg_selections", sdktest.Args{"name": "web", "selection": "install"}).WantChanged(true).Want("before", "hold")
	h.WantFile("log", "")
}

func TestAptChanges(t *testing.T) {
	h := debianHost(t)
	h.Check("apt", sdktest.Args{"name": "web", "state": "latest", "policy_rc_d": 101}).WantChanged(true)
	h.Run("apt", sdktest.Args{"name": "web", "state": "latest", "policy_rc_d": 101}).Want("diff.prepared", "The plan\n1 upgraded, 0 newly installed")
	h.Run("apt", sdktest.Args{"name": "old", "state": "absent", "purge": true}).WantChanged(true)
	h.Run("apt", sdktest.Args{"name": "broken", "policy_rc_d": 101}).Want("rc", 100).Want("stderr", "E: no\n")
	h.WantFile("log", "web=1:2.1 101\nold 7\nbroken=1 101\n")
	h.WantFile("usr/sbin/policy-rc.d", "#!/bin/sh\nexit 7\n")
	h.Run("apt", sdktest.Args{"name": "web=9"}).WantFailure("no available installation candidate for web=9")
	h.Run("apt", sdktest.Args{"name": "nothing"}).WantFailure("No package matching 'nothing' is available")
}

func TestAptMendsThePolicyOfAKilledRun(t *testing.T) {
	h := debianHost(t)
	h.Write("usr/sbin/policy-rc.d.krikri-saved", "#!/bin/sh\nexit 3\n")
	h.Write("usr/sbin/policy-rc.d", policyHead+"exit 101\n")
	h.Run("apt", sdktest.Args{"name": "web", "state": "latest"}).WantChanged(true)
	h.WantFile("log", "web=1:2.1 3\n")
}

func TestPackageFacts(t *testing.T) {
	h := debianHost(t)
	h.Program("dpkg", "")
	h.Program("apk", "echo musl-utils-1.2.5-r0; echo zlib-1.3-r1")
	h.Run("package_facts", sdktest.Args{"manager": "apt,apk", "strategy": "all"}).Want("ansible_facts.packages.web.0.version", "1:2.0-3").
		Want("ansible_facts.packages.old", nil).Want("ansible_facts.packages.zlib.0.release", "r1").Want("ansible_facts.packages.musl-utils.0.version", "1.2.5")
	h.Program("apk", "echo no database >&2; exit 3")
	result := h.Run("package_facts", sdktest.Args{"manager": "apk,apt"})
	if want := "Failed to retrieve packages with apk: Unable to list packages rc=3 : no database\n"; !slices.Contains(result.Warnings, want) {
		t.Errorf("the warnings are %q", result.Warnings)
	}
}

func TestVersionOrder(t *testing.T) {
	python := func(a, b string) int { return compareRPM(comparablePython(a), comparablePython(b)) }
	for ascending, compare := range map[string]func(a, b string) int{
		"1.0~~ 1.0~rc1 1.0 1.0-1 1.0-1+b1 1.0a 1.0+dfsg 1.0.1 1.09 1.10 1:0.1": compareDebian,
		"1.0~rc1 1.0 1.0^git1 1.0a 1.0.1 1.9 1.10 2":                           compareRPM,
		"1.0.dev1 1.0a1 1.0rc1 1.0.0 1.0.post1 1.0.1 1.10":                     python,
	} {
		versions := strings.Fields(ascending)
		for i, a := range versions {
			for j, b := range versions {
				if got, want := compare(a, b), sdk.Pick(i < j, -1, min(i-j, 1)); got != want {
					t.Errorf("%s against %s is %d, want %d", a, b, got, want)
				}
			}
		}
	}
}
