//go:build hosts

package modules

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	builtin "krikri/modules"
)

func TestEveryModuleHasARow(t *testing.T) {
	all := slices.Concat(rows(), systemRows(), firewallRows(), mysqlRows())
	for _, m := range builtin.All() {
		if !strings.HasPrefix(m.Name, "krikri.") && !slices.ContainsFunc(all, func(r row) bool { return strings.HasSuffix(m.Name, "."+r.module) }) {
			t.Errorf("%s has no row", m.Name)
		}
	}
}

func TestSystemModules(t *testing.T) {
	const packages = "cron dnf rpm createrepo-c gnupg python3-venv aptitude libuser locales tzdata policycoreutils"
	if inside(t, packages, systemSetup) {
		runOnTheHost(t, systemRows(), "hostname; rpm -qa; cat /proc/mounts /proc/sys/net/ipv4/ip_forward; systemctl is-active kk || true")
	}
}

// runOnTheHost runs rows in order. Check mode may change neither the host's files nor what the script state prints.
func runOnTheHost(t *testing.T, rows []row, state string) {
	// dnf caches a checksum in an attribute of each local .rpm file that it considers.
	snapshot := `find /etc /home /srv /usr/sbin /var/spool /var/lib/dpkg /var/cache ! -name '*.rpm' ! -path '/var/cache/[ad][pn][tf]*' -printf '%p %C@\n'; ` + state
	pool := newPool(t)
	for _, r := range rows {
		t.Run(r.module, func(t *testing.T) {
			shell(t, r.setup)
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

// systemSetup makes a repository of each kind. Debian has no dnf5, so dnf stands
// in for it; and scripts for apk, which it lacks too, and for modprobe.
const systemSetup = `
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
printf '#!/bin/sh\ncase "$*" in "add kk") echo kk >/srv/world ;; esac\n' >/usr/sbin/apk
printf '#!/bin/sh\n' >/usr/sbin/modprobe
chmod +x /etc/init.d/kk-old /usr/sbin/apk /usr/sbin/modprobe
touch /srv/world
printf 'SELINUX=permissive\nSELINUXTYPE=tiny\n' >/etc/selinux/config
cat >/srv/tiny.cil <<END
(class process (transition dyntransition)) (classorder (process)) (sid kernel) (sidorder (kernel)) (user u) (role r) (type t)
(sensitivity s0) (sensitivityorder (s0)) (allow t self (process (transition))) (roletype r t) (userrole u r)
(userlevel u (s0)) (userrange u ((s0) (s0))) (sidcontext kernel (u r t ((s0) (s0)))) (boolean kk_on true) (boolean kk_off false)
END
semodule -N -i /srv/tiny.cil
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

// newerVersion puts a second version of kk-asks in the repository.
const newerVersion = `cd /srv/deb; sed -i 's/^Version: 1/Version: 2/' kk-asks/DEBIAN/control; dpkg-deb -b kk-asks two.deb; dpkg-deb -f two.deb >>Packages
printf 'Filename: ./two.deb\nSize: %s\nSHA256: %s\n\n' $(stat -c %s two.deb) $(sha256sum <two.deb | cut -c1-64) >>Packages; apt-get update -qq`

func mounted(sourceAndSize string) content {
	return content{"findmnt -rno source,size /mnt/a": sourceAndSize + "\n"}
}

// systemRows run in order, in one host.
func systemRows() []row {
	return []row{
		{module: "setup", life: reads, args: args{"gather_subset": "!all"}, fields: args{"ansible_facts.ansible_distribution_release": "bookworm"}},
		{module: "mount_facts", life: reads, args: args{"fstypes": "overlay"}, fields: args{"ansible_facts.mount_points./.device": "overlay"}},
		{module: "hostname", args: args{"name": "web1"}, fields: args{"ansible_facts.ansible_nodename": "web1"}},
		{module: "group", args: args{"name": "crew", "gid": 3001}, fields: args{"gid": 3001}},
		{module: "user", args: args{"name": "ada", "uid": 2001, "groups": "crew", "password_expire_max": 9}, fields: args{"home": "/home/ada"}},
		{module: "group", args: args{"name": "near", "local": true, "gid": 3002}, prints: content{"grep ^near /etc/group": "near:x:3002:\n"}},
		{module: "user", args: args{"name": "bo", "local": true, "uid": 2002, "groups": "near", "expires": 86400 * 30000}, prints: content{"id -Gn bo": "bo near\n"}},
		{module: "user", args: args{"name": "bo", "local": true, "shell": "/bin/dash", "groups": ""}, prints: content{"id -Gn bo; getent passwd bo | cut -d: -f7": "bo\n/bin/dash\n"}},
		{module: "user", args: args{"name": "bo", "local": true, "state": "absent", "remove": true}, prints: content{"ls /home": "ada\n"}},
		{module: "getent", life: reads, args: args{"database": "group", "key": "crew"}, fields: args{"ansible_facts.getent_group.crew.2": "ada"}},
		{module: "cron", args: args{"name": "job", "job": "true", "user": "ada"}, fields: args{"jobs": []string{"job"}}},
		{module: "systemd_service", args: args{"name": "kk", "state": "started", "enabled": true}, fields: args{"state": "started"}},
		{module: "service_facts", life: reads, fields: args{"ansible_facts.services.cron.source": "sysv"}},
		{module: "service", args: args{"name": "kk", "state": "stopped"}, fields: args{"state": "stopped"}},
		{module: "sysvinit", args: args{"name": "kk-old", "state": "started"}, fields: args{"status.started.rc": 0}},
		{module: "apt_key", args: args{"file": "/srv/key.asc"}},
		{module: "deb822_repository", args: args{"name": "off", "uris": "file:/srv/deb", "suites": "./", "enabled": false}},
		{module: "apt_repository", args: args{"repo": "deb [trusted=yes] file:/srv/deb ./"}},
		{module: "apt", args: args{"name": "kk-asks"}},
		{module: "apt", setup: holdLock, args: args{"name": "kk-a"}},
		{module: "apt", setup: newerVersion, args: args{"upgrade": "safe"}, prints: content{"dpkg-query -W kk-asks; grep -c UPGRADE.*kk-asks /var/log/aptitude": "kk-asks\t2\n1\n"}},
		{module: "package", args: args{"name": "kk-asks", "state": "absent"}},
		{module: "apk", args: args{"name": "kk", "world": "/srv/world"}, fields: args{"msg": "installed ['kk'] package(s)"}},
		{module: "dpkg_selections", args: args{"name": "kk-a", "selection": "hold"}, fields: args{"before": "install"}},
		{module: "debconf", args: args{"name": "kk-a", "question": "kk-a/word", "vtype": "password", "value": "open"}},
		{module: "package_facts", life: reads, fields: args{"ansible_facts.packages.kk-a.0.version": "1"}},
		{module: "rpm_key", args: args{"key": "/srv/key.asc"}},
		{module: "yum_repository", args: args{"name": "local", "description": "Local", "baseurl": "file:///srv/rpm", "gpgcheck": false}},
		{module: "dnf", setup: "dnf -q --releasever 1 list", args: args{"name": "kk", "releasever": "1"}, fields: args{"results": []string{"Installed: kk-1-1.noarch"}}},
		{module: "dnf5", args: args{"name": "kk", "releasever": "1", "state": "absent"}, fields: args{"results": []string{"Removed: kk-1-1.noarch"}}},
		{module: "pip", args: args{"name": "kk", "virtualenv": "/srv/env", "virtualenv_command": "python3 -m venv"}},
		{module: "gather_facts", life: reads, args: args{"gather_subset": "!all", "parallel": false}, fields: args{"ansible_facts.ansible_pkg_mgr": "apt"}},
		{module: "timezone", args: args{"name": "Asia/Tokyo"}, prints: content{"date +%Z": "JST\n"}},
		{module: "locale_gen", args: args{"name": "de_DE.UTF-8"}, prints: content{"locale -a | grep ^de": "de_DE.utf8\n"}},
		{module: "alternatives", args: args{"name": "kk", "link": "/usr/bin/kk", "path": "/bin/true"}, prints: content{"readlink /etc/alternatives/kk": "/bin/true\n"}},
		{module: "sysctl", args: args{"name": "net.ipv4.ip_forward", "value": 1, "sysctl_set": true, "sysctl_file": "/etc/sysctl.d/kk.conf"}, prints: content{"cat /proc/sys/net/ipv4/ip_forward": "1\n"}},
		{module: "modprobe", args: args{"name": "kk", "state": "absent", "persistent": "present"}, prints: content{"cat /etc/modules-load.d/kk.conf": "kk\n"}},
		{module: "mount", args: args{"path": "/mnt/a", "src": "a", "fstype": "tmpfs", "opts": "size=1m", "state": "mounted"}, prints: mounted("a 1M")},
		{module: "mount", args: args{"path": "/mnt/a", "src": "a", "fstype": "tmpfs", "opts": "size=2m", "state": "mounted"}, prints: mounted("a 2M")},
		{module: "mount", life: repeats, args: args{"path": "/mnt/a", "opts": "size=3m", "state": "remounted"}, prints: mounted("a 3M")},
		{module: "mount", args: args{"path": "/mnt/a", "state": "unmounted"}, prints: content{"grep -hc /mnt/a /etc/fstab /proc/mounts": "1\n0\n"}},
		{module: "mount", life: repeats, args: args{"path": "/mnt/a", "src": "b", "fstype": "tmpfs", "opts": "size=4m", "state": "ephemeral"}, prints: mounted("b 4M")},
		{module: "mount", life: repeats, args: args{"path": "/mnt/a", "src": "b", "fstype": "tmpfs", "opts": "size=5m", "state": "ephemeral"}, prints: mounted("b 5M")},
		{module: "mount", args: args{"path": "/mnt/a", "state": "absent"}, prints: content{"ls /mnt; grep /mnt/a /etc/fstab || true": ""}},
		{module: "selinux", args: args{"state": "disabled"}, fields: args{"policy": "tiny"}, prints: content{"grep ^SELINUX= /etc/selinux/config": "SELINUX=disabled\n"}},
		{module: "seboolean", life: reads, args: args{"name": "kk_on", "state": true, "persistent": true, "ignore_selinux_state": true}},
		{
			module: "seboolean", args: args{"name": "kk_off", "state": true, "persistent": true, "ignore_selinux_state": true},
			prints: content{"grep = /var/lib/selinux/tiny/active/booleans.local": "kk_off=1\n"},
		},
	}
}
