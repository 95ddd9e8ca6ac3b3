//go:build hosts

package durability

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"krikri/e2e/rig"
	"krikri/e2e/testhost"
)

// offer makes a version of a package, which asks for a reboot, the only one in the hosts' repository.
const offer = `set -e; cd "$(mktemp -d)"; mkdir -p p/DEBIAN %[1]s/repo
printf 'Package: demo\nVersion: %[2]d\nArchitecture: all\nMaintainer: none\nDescription: demo\n' | tee p/DEBIAN/control >Packages
printf '#!/bin/sh\ntouch /run/reboot-required\n' >p/DEBIAN/postinst; chmod 755 p/DEBIAN/postinst
dpkg-deb --build p demo.deb >/dev/null
printf 'Filename: ./demo.deb\nSize: %%s\nSHA256: %%s\n' "$(stat -c %%s demo.deb)" "$(sha256sum <demo.deb | cut -c1-64)" >>Packages
cp demo.deb Packages %[1]s/repo/`

func TestPatchingAFleet(t *testing.T) {
	t.Parallel()
	f := rig.NewFleet(t, programs)
	if err := os.CopyFS(f.Project, os.DirFS("../../examples/patching")); err != nil {
		t.Fatal(err)
	}
	f.Write(`
-- inventory --
a patching_order=10
b patching_order=2
c patching_order=1
[all:vars]
patching_hooks_before=['down.yml']
patching_hooks_after=['up.yml']
patching_health_command=/bin/true
fleet=` + f.Dir + `
-- down.yml --
- shell: echo down {{ inventory_hostname }} >> {{ fleet }}/log
-- up.yml --
- shell: echo up {{ inventory_hostname }} $(dpkg-query -W -f '${Version}' demo) >> {{ fleet }}/log
`)
	hosts, boots := map[string]*testhost.Host{}, map[string]string{}
	for _, name := range []string{"a", "b", "c"} {
		h := boot(t, f, name)
		h.Shell(fmt.Sprintf(offer, f.Dir, 1) + "\ndpkg -i demo.deb; rm /run/reboot-required; echo 'deb [trusted=yes] file:" + f.Dir + "/repo ./' >/etc/apt/sources.list")
		watch(h)
		hosts[name], boots[name] = h, h.AwaitBoot("")
	}
	patched := func(version int) {
		t.Helper()
		want := strings.ReplaceAll("down c\nup c V\ndown b\nup b V\ndown a\nup a V\n", "V", fmt.Sprint(version))
		if got := f.Read("log"); got != want {
			t.Errorf("got the log\n%swant\n%s", got, want)
		}
		for name, h := range hosts {
			boots[name] = h.AwaitBoot(boots[name])
		}
		rig.WriteFiles(t, f.Dir, map[string]string{"log": ""})
	}
	run := func(command string, flags ...string) *rig.Process {
		return f.Controller(append([]string{command, "-i", "inventory", "site.yml"}, flags...)...)
	}

	hosts["a"].Shell(fmt.Sprintf(offer, f.Dir, 2))
	run("play", "--check").Expect(0, "a                        1 due, reboot not due yet", "changed=0")
	run("play").Expect(0, "c                        1 updated, rebooted")
	patched(2)

	hosts["a"].Shell(fmt.Sprintf(offer, f.Dir, 3))
	run("publish", "--once", "--not-after", "+1h").Expect(0)
	rig.Await(t, "the second host is down", func() bool { return strings.Contains(f.Read("log"), "down b") })
	f.Server.Kill()
	f.Serve()
	rig.Await(t, "every host has reported", func() bool { return f.Controller("recap", "--exit-code").Wait().Code == 0 })
	patched(3)
	f.Controller("recap", "a").Expect(0, "b                        1 updated, rebooted")

	hosts["b"].Shell("echo 'deb [trusted=yes] file:/nowhere ./' >>/etc/apt/sources.list")
	r := run("play").Expect(2, "fatal: [b]", "NO MORE HOSTS LEFT")
	if strings.Count(r.Stdout, "PLAY [Patch]") != 2 {
		t.Errorf("the group after the failed one was not left alone:\n%s", r)
	}
}

// offerRPM adds a version of a package to a repository. dnf asks for a reboot after an update of one of this name.
const offerRPM = `set -e; cd /srv/rpm
printf 'Name: linux-firmware\nVersion: %d\nRelease: 1\nSummary: -\nLicense: -\nBuildArch: noarch\n%%%%description\n%%%%files\n' >spec
rpmbuild --quiet -bb --define '_rpmdir /srv/rpm' spec; createrepo_c -q .`

var dnfPackages = []string{"dnf", "dnf-plugins-core", "rpm", "createrepo-c"}

// setUpDnf gives dnf one repository, in /srv/rpm.
const setUpDnf = `sed -i 's/^enabled *=.*/enabled=0/' /etc/dnf/plugins/local.conf
	mkdir -p /srv/rpm /etc/rpm /etc/yum.repos.d /etc/dnf/vars
	echo '%_dbpath /var/lib/rpm' >/etc/rpm/macros
	echo 9 >/etc/dnf/vars/releasever
	printf '[local]\nname=local\nbaseurl=file:///srv/rpm\ngpgcheck=0\n' >/etc/yum.repos.d/local.repo`

func TestPatchingWithDnf(t *testing.T) {
	t.Parallel()
	f := rig.NewFleet(t, programs)
	if err := os.CopyFS(f.Project, os.DirFS("../../examples/patching")); err != nil {
		t.Fatal(err)
	}
	f.Write(`
-- inventory --
rocky
gone
[all:vars]
patching_hooks_before=['down.yml']
patching_hooks_after=['up.yml']
patching_health_command=/bin/true
-- down.yml --
- command: test ! -e /srv/broken
-- up.yml --
- shell: rpm -q linux-firmware >> /srv/restored
`)
	h := bootWith(t, f, "rocky", testhost.Options{Packages: dnfPackages})
	h.Shell(setUpDnf + `
		printf 'NAME="Rocky Linux"\nID=rocky\nID_LIKE=rhel\nVERSION_ID=9.4\n' >/usr/lib/os-release
		echo 'Rocky Linux release 9.4 (Blue Onyx)' >/etc/redhat-release; rm /etc/debian_version`)
	h.Shell(fmt.Sprintf(offerRPM, 1) + "; rpm -i noarch/*.rpm")
	h.Shell(fmt.Sprintf(offerRPM, 2))
	watch(h)
	booted := h.AwaitBoot("")
	play := func(variables string, flags ...string) *rig.Process {
		return f.Controller(append([]string{"play", "-i", "inventory", "site.yml", "-e", "patching_skip_offline=true " + variables}, flags...)...)
	}

	play("patching_skip_offline=false").Expect(2, "Offline: gone.")
	play("", "--check").Expect(0, "rocky                    1 due", "gone                     offline")
	h.Shell("touch /srv/broken")
	play("").Expect(2, "fatal: [rocky]")
	h.Shell("rm /srv/broken")
	play("patching_reboot=never").Expect(0, "rocky                    1 updated, reboot pending")
	if got := h.Shell("cat /srv/restored"); got != "linux-firmware-1-1.noarch\nlinux-firmware-2-1.noarch" {
		t.Errorf("service was restored with %q", got)
	}
	play("").Expect(0, "rocky                    0 updated, rebooted")
	h.AwaitBoot(booted)

	h.Shell("rm -r /srv/rpm/repodata")
	play("").Expect(2, "fatal: [rocky]", "Failed to download metadata")
}
