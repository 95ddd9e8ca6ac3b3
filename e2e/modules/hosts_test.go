//go:build hosts

package modules

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"krikri/e2e/testhost"
	"krikri/internal/value"
	"krikri/modules/accounts"
	"krikri/modules/facts"
	"krikri/modules/packages"
	"krikri/modules/services"
	"krikri/modules/system"
)

// insideVariable tells the test program that it runs in a disposable host.
const insideVariable = "KRIKRI_INSIDE_TEST_HOST"

func (run) Defaults(_ string, args *value.Dict) (*value.Dict, error) { return args, nil }

func TestEverySystemModuleHasARow(t *testing.T) {
	for _, m := range slices.Concat(accounts.Table(), facts.Table(), packages.Table(), services.Table(), system.Table()) {
		if !slices.ContainsFunc(systemRows(), func(r row) bool { return strings.HasSuffix(m.Name, "."+r.module) }) {
			t.Errorf("%s has no row", m.Name)
		}
	}
}

// TestSystemModules starts itself again in a host, where it may change the machine.
func TestSystemModules(t *testing.T) {
	if os.Getenv(insideVariable) == "" {
		program, err := os.Executable()
		if err != nil {
			t.Fatal(err)
		}
		host := testhost.Start(t, testhost.Options{Bare: true, ReadOnly: []string{filepath.Dir(program)}})
		host.Shell(systemSetup)
		if out, err := host.Command(t.Context(), insideVariable+"=1", program, "-test.run=^TestSystemModules$").CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, out)
		}
		return
	}
	pool := newPool(t)
	for _, r := range systemRows() {
		t.Run(r.module, func(t *testing.T) {
			shell(t, r.setup)
			// dnf caches a checksum in an attribute of each local .rpm file that it considers.
			const snapshot = `find /etc /home /srv /usr/sbin /var/spool /var/lib/dpkg /var/cache/debconf ! -name '*.rpm' -printf '%p %C@\n'; hostname; rpm -qa; systemctl is-active kk || true`
			h, _ := newHarness(t, pool)
			before := shell(t, snapshot)
			h.Check(r.module, r.args)
			if diff := cmp.Diff(before, shell(t, snapshot)); diff != "" {
				t.Errorf("check mode changed the host:\n%s", diff)
			}
			r.setup = ""
			r.run(t, pool)
		})
	}
}

func shell(t *testing.T, script string) string {
	t.Helper()
	out, err := exec.Command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// systemSetup makes a repository of each kind. Debian has no dnf5, so dnf stands
// in for it; and a script for iptables, since the host shares this machine's network.
const systemSetup = `
export DEBIAN_FRONTEND=noninteractive
apt-get update -qq
apt-get install -y -qq --no-install-recommends cron dnf rpm createrepo-c gnupg python3-venv
mkdir -p /srv/deb /srv/rpm /etc/rpm /etc/yum.repos.d
cd /srv/deb
for name in kk-a kk-asks; do
  mkdir -p $name/DEBIAN
  printf 'Package: %s\nVersion: 1\nArchitecture: all\nMaintainer: -\nDescription: -\n' $name >$name/DEBIAN/control
  [ $name != kk-asks ] || { printf '#!/bin/sh\nread answer || true\nread answer </dev/tty || true\n' >$name/DEBIAN/postinst; chmod +x $name/DEBIAN/postinst; }
  dpkg-deb -b $name $name.deb
  dpkg-deb -f $name.deb >>Packages
  printf 'Filename: ./%s.deb\nSize: %s\nSHA256: %s\n\n' $name $(stat -c %s $name.deb) $(sha256sum <$name.deb | cut -c1-64) >>Packages
done
: >/etc/apt/sources.list
cd /srv/rpm
echo '%_dbpath /var/lib/rpm' >/etc/rpm/macros
printf 'Name: kk\nVersion: 1\nRelease: 1\nSummary: -\nLicense: -\nBuildArch: noarch\n%%description\n%%files\n' >spec
rpmbuild --quiet -bb --define '_rpmdir /srv/rpm' spec
createrepo_c -q .
ln -s dnf /usr/bin/dnf5
gpg -q --batch --passphrase '' --quick-generate-key test rsa2048 sign never
gpg --armor --export test >/srv/key.asc
printf '[Service]\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n' >/etc/systemd/system/kk.service
printf '#!/bin/sh\ncase $1 in start) touch /srv/up ;; status) test -e /srv/up ;; esac\n' >/etc/init.d/kk-old
printf '#!/bin/sh\ncase $3 in -C) test -e /srv/rule ;; *) echo "$*" >/srv/rule ;; esac\n' >/usr/sbin/iptables
chmod +x /etc/init.d/kk-old /usr/sbin/iptables
echo 127.0.1.2 web1 >>/etc/hosts
python3 -m zipfile -c /srv/kk-1-py3-none-any.whl $(mkdir -p /srv/kk-1.dist-info; cd /srv/kk-1.dist-info
  printf 'Metadata-Version: 2.1\nName: kk\nVersion: 1\n' >METADATA; printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' >WHEEL; : >RECORD; pwd)
printf '[global]\nno-index = true\nfind-links = /srv\ndisable-pip-version-check = true\n' >/etc/pip.conf
`

// holdLock takes dpkg's lock, and gives it up once apt-get has asked for it.
const holdLock = `setsid python3 -c '
import fcntl, os, time
lock = open("/var/lib/dpkg/lock-frontend", "w"); fcntl.lockf(lock, fcntl.LOCK_EX); open("/run/held", "w")
while os.system("pgrep -f [T]imeout=60.install >/dev/null"): time.sleep(0.05)
time.sleep(1)' >/dev/null 2>&1 &
until test -e /run/held; do sleep 0.01; done`

// systemRows run in order, in one host.
func systemRows() []row {
	return []row{
		{module: "setup", life: reads, args: args{"gather_subset": "!all"}, fields: args{"ansible_facts.ansible_distribution_release": "bookworm"}},
		{module: "mount_facts", life: reads, args: args{"fstypes": "overlay"}, fields: args{"ansible_facts.mount_points./.device": "overlay"}},
		{module: "hostname", args: args{"name": "web1"}, fields: args{"ansible_facts.ansible_nodename": "web1"}},
		{module: "group", args: args{"name": "crew", "gid": 3001}, fields: args{"gid": 3001}},
		{module: "user", args: args{"name": "ada", "uid": 2001, "groups": "crew", "password_expire_max": 9}, fields: args{"home": "/home/ada"}},
		{module: "getent", life: reads, args: args{"database": "group", "key": "crew"}, fields: args{"ansible_facts.getent_group.crew.2": "ada"}},
		{module: "cron", args: args{"name": "job", "job": "true", "user": "ada"}, fields: args{"jobs": []string{"job"}}},
		{module: "systemd_service", args: args{"name": "kk", "state": "started", "enabled": true}, fields: args{"state": "started"}},
		{module: "service_facts", life: reads, fields: args{"ansible_facts.services.cron.source": "sysv"}},
		{module: "service", args: args{"name": "kk", "state": "stopped"}, fields: args{"state": "stopped"}},
		{module: "sysvinit", args: args{"name": "kk-old", "state": "started"}, fields: args{"status.started.rc": 0}},
		{module: "iptables", args: args{"chain": "INPUT", "jump": "DROP"}, fields: args{"rule": "-j DROP"}},
		{module: "apt_key", args: args{"file": "/srv/key.asc"}},
		{module: "deb822_repository", args: args{"name": "off", "uris": "file:/srv/deb", "suites": "./", "enabled": false}},
		{module: "apt_repository", args: args{"repo": "deb [trusted=yes] file:/srv/deb ./"}},
		{module: "apt", args: args{"name": "kk-asks"}},
		{module: "apt", setup: holdLock, args: args{"name": "kk-a"}},
		{module: "dpkg_selections", args: args{"name": "kk-a", "selection": "hold"}, fields: args{"before": "install"}},
		{module: "debconf", args: args{"name": "kk-a", "question": "kk-a/word", "vtype": "password", "value": "open"}},
		{module: "package_facts", life: reads, fields: args{"ansible_facts.packages.kk-a.0.version": "1"}},
		{module: "rpm_key", args: args{"key": "/srv/key.asc"}},
		{module: "yum_repository", args: args{"name": "local", "description": "Local", "baseurl": "file:///srv/rpm", "gpgcheck": false}},
		{module: "dnf", setup: "dnf -q --releasever 1 list", args: args{"name": "kk", "releasever": "1"}, fields: args{"results": []string{"Installed: kk-1-1.noarch"}}},
		{module: "dnf5", args: args{"name": "kk", "releasever": "1", "state": "absent"}, fields: args{"results": []string{"Removed: kk-1-1.noarch"}}},
		{module: "pip", args: args{"name": "kk", "virtualenv": "/srv/env", "virtualenv_command": "python3 -m venv"}},
	}
}
