//go:build hosts

package durability

import (
	"fmt"
	"strings"
	"testing"

	"krikri/e2e/rig"
	"krikri/e2e/testhost"
)

// slowScript is a package's script that goes on until the test lets it, and then prints a line.
const slowScript = `touch /run/begun; until test -e /run/go; do sleep 0.1; done; echo out; echo err >&2; echo done >>/run/done`

// A patient is a host that installs a package whose script is slow.
type patient struct {
	*testhost.Host
	t     *testing.T
	fleet *rig.Fleet
	// remove takes the package away, and isWhole succeeds if the package database is as it should be.
	remove, isWhole string
}

// begin publishes some tasks, and returns when the package's script runs.
func (p patient) begin(tasks string, flags ...string) {
	p.t.Helper()
	p.Shell(p.remove + "; rm -f /run/begun /run/go /run/done /run/after; systemctl reset-failed")
	p.fleet.Write("-- inventory --\nh\n-- site.yml --\n- hosts: all\n  gather_facts: false\n  tasks: " + tasks + "\n")
	p.fleet.Controller(append([]string{"publish", "-i", "inventory", "site.yml"}, flags...)...).Expect(0)
	p.Shell("systemctl start krikri-agent.service")
	await(p.t, p.Host, "test -e /run/begun")
}

func await(t *testing.T, h *testhost.Host, script string) {
	t.Helper()
	rig.Await(t, script, func() bool { return h.Command(t.Context(), "sh", "-c", script).Run() == nil })
}

// finish lets the script end, and wants the transaction to end with no further run.
func (p patient) finish() {
	p.t.Helper()
	p.Shell("touch /run/go")
	await(p.t, p.Host, "test -e /run/done && ! pgrep -x 'krikri-agent|apt-get|dpkg|dnf'")
	p.Shell(p.isWhole)
}

// awaitWaiting returns once the agent has said that it waits for the transaction.
func (p patient) awaitWaiting() {
	p.t.Helper()
	await(p.t, p.Host, `journalctl _SYSTEMD_INVOCATION_ID=$(systemctl show --value -p InvocationID krikri-agent.service) | grep -q 'Waiting for that to end'`)
}

// converge wants a run to pass, at the latest after one that reports the interruption. It returns what they printed.
func (p patient) converge() string {
	p.t.Helper()
	first := runOn(p.t, p.Host).Wait()
	second := runOn(p.t, p.Host).Expect(0, "changed=0")
	p.Shell(p.isWhole)
	return first.String() + second.String()
}

// checkEachEnd ends a run in the middle of a task in every way.
func (p patient) checkEachEnd(task string) {
	tasks := "[" + task + "]"
	p.begin(tasks)
	p.Shell("systemctl --no-block stop krikri-agent.service")
	p.awaitWaiting()
	p.Shell("systemctl is-active krikri-agent.service | grep -qx deactivating")
	p.finish()
	await(p.t, p.Host, "systemctl is-active krikri-agent.service | grep -qx inactive")
	p.converge()

	// The agent and its plugin are killed.
	p.begin(tasks)
	p.Shell("pkill -KILL -x krikri-agent")
	p.finish()
	if output := p.converge(); strings.Contains(output, "cut short") {
		p.t.Errorf("a transaction that had ended was mended: %s", output)
	}

	// Every process is killed, as by a loss of power.
	p.begin(tasks)
	p.Shell("systemctl kill --signal=STOP krikri-agent.service; systemctl kill --signal=KILL krikri-agent.service")
	await(p.t, p.Host, "! pgrep -x 'krikri-agent|apt-get|dpkg|dnf'")
	p.Shell("test ! -e /run/done; touch /run/go")
	if output := p.converge(); !strings.Contains(output, "has now been finished") {
		p.t.Errorf("nothing was mended: %s", output)
	}
	p.Shell("test -e /run/done && ! ls /var/lib/krikri-*-transaction")
}

func TestAnAptTransactionIsNeverLeftBroken(t *testing.T) {
	t.Parallel()
	f := rig.NewFleet(t, programs)
	p := patient{Host: boot(t, f, "h"), t: t, fleet: f, remove: "dpkg -P slow 2>/dev/null"}
	p.isWhole = `test -z "$(dpkg --audit; ls /var/lib/dpkg/updates)" && dpkg -s slow | grep -qx 'Status: install ok installed'`
	p.Shell(fmt.Sprintf(`mkdir -p /srv/repo /srv/slow/DEBIAN; cd /srv
		printf 'Package: slow\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: slow\n' >slow/DEBIAN/control
		printf '#!/bin/sh -e\n%%s\n' '%s' >slow/DEBIAN/postinst; chmod 755 slow/DEBIAN/postinst
		dpkg-deb -b slow repo/slow.deb; cd repo
		{ cat ../slow/DEBIAN/control; echo Filename: ./slow.deb; stat -c 'Size: %%s' slow.deb; sha256sum slow.deb | sed 's/ .*//; s/^/SHA256: /'; } >Packages
		echo 'deb [trusted=yes] file:/srv/repo ./' >/etc/apt/sources.list; apt-get update -qq`, slowScript))
	p.checkEachEnd("{apt: {name: slow}}")

	// dpkg writes to pipes here, and not to a terminal.
	p.begin("[{apt: {deb: /srv/repo/slow.deb}}]")
	p.Shell("pkill -KILL -x krikri-agent")
	p.finish()
	p.converge()

	// A command outlasts the plugin too.
	p.begin("[{command: {cmd: dpkg -i /srv/repo/slow.deb, creates: /run/done}}]")
	p.Shell("pkill -KILL -x krikri-agent")
	p.finish()
	p.converge()

	// The host gets its policy back, though no later task has a package to change.
	p.begin("[{apt: {name: slow, policy_rc_d: 101}}]")
	p.Shell("pkill -KILL -x krikri-agent")
	p.finish()
	p.Shell("! ls /var/lib/krikri-*-transaction")
	p.converge()
	p.Shell("! grep -qs Krikri /usr/sbin/policy-rc.d")

	// Somebody else's interruption stays theirs.
	p.Shell("dpkg -P slow; rm /run/begun /run/go /run/done; systemd-run --unit theirs dpkg -i /srv/repo/slow.deb")
	await(t, p.Host, "test -e /run/begun")
	p.Shell("systemctl kill --signal=STOP theirs; systemctl kill --signal=KILL theirs; touch /run/go")
	for range 2 {
		runOn(t, p.Host).Expect(2, "dpkg was interrupted")
	}
	p.Shell("test ! -e /run/done && dpkg --configure -a")

	// A deadline waits for a script's package manager too, and the always part comes after it.
	p.begin("[{block: [{shell: 'apt-get install -y slow && touch /run/further && sleep 600'}], always: [{shell: 'cp /run/done /run/after'}]}]", "--deadline", "5s")
	p.awaitWaiting()
	p.finish()
	p.Shell("test -e /run/after && test ! -e /run/further && ! pgrep -fx 'sleep 600'")
}

func TestADnfTransactionIsNeverLeftBroken(t *testing.T) {
	t.Parallel()
	f := rig.NewFleet(t, programs)
	h := bootWith(t, f, "h", testhost.Options{Packages: dnfPackages})
	p := patient{Host: h, t: t, fleet: f, remove: "rpm -U --force --noscripts /srv/rpm/noarch/slow-1-1.noarch.rpm"}
	p.isWhole = `test "$(rpm -q slow)" = slow-2-1.noarch`
	p.Shell(setUpDnf)
	for _, version := range []int{1, 2} {
		p.Shell(fmt.Sprintf(`cd /srv/rpm
			printf 'Name: slow\nVersion: %d\nRelease: 1\nSummary: -\nLicense: -\nBuildArch: noarch\nAutoReq: no\n' >spec
			printf '%%s\n' %%description '%%post -p <lua>' 'assert(os.execute("/bin/sh -e /srv/script"))' %%files >>spec
			echo '%s' >/srv/script
			rpmbuild --quiet -bb --define '_rpmdir /srv/rpm' spec; createrepo_c -q .`, version, slowScript))
	}
	p.checkEachEnd("{dnf: {name: slow, state: latest}}")
}

// newerKeys are those of the agent's units that systemd 239 does not know.
const newerKeys = "Type=exec|RestartKillSignal|OOMPolicy|FixedRandomDelay"

func TestTheUnitsWorkWithoutTheirNewerKeys(t *testing.T) {
	t.Parallel()
	f := rig.NewFleet(t, programs)
	f.Write(`
-- inventory --
h
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - shell: systemctl restart krikri-agent-watch.service && sleep 1 && echo whole >>/run/after
`)
	h := boot(t, f, "h")
	h.Shell("sed -Ei '/^(" + newerKeys + ")/d' /etc/systemd/system/krikri-agent*; systemctl daemon-reload")
	watch(h)
	f.Controller("publish", "-i", "inventory", "site.yml", "--once").Expect(0)
	await(t, h, `test -e /run/after && test "$(pgrep -c -f '^/usr/bin/krikri-agent watch')" = 1`)
	f.Controller("recap", "--exit-code").Expect(0, "changed=1")

	h.Shell("systemctl stop krikri-agent-watch.service; ! pgrep -x krikri-agent")
	if got := h.Shell("cat /run/after; systemctl show --value -p Result krikri-agent-watch.service"); got != "whole\nsuccess" {
		t.Errorf("the task and the stopped unit have left %q", got)
	}
}

func TestARunWaitsForRemoteFileSystemsAndAccounts(t *testing.T) {
	t.Parallel()
	f := rig.NewFleet(t, programs)
	f.Write(`
-- inventory --
h
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - shell: ls /run/*.ready >/srv/seen
`)
	h := boot(t, f, "h")
	f.Controller("publish", "-i", "inventory", "site.yml").Expect(0)
	for _, target := range []string{"remote-fs", "nss-user-lookup"} {
		h.Shell(fmt.Sprintf(`cd /etc/systemd/system; rm -f /run/*.ready /srv/seen
			printf '[Unit]\nBefore=%[1]s.target\nWants=%[1]s.target\n[Service]\nType=oneshot\nExecStart=sh -c "sleep 2; touch /run/%[1]s.ready"\n' >late.service
			systemctl daemon-reload; systemctl stop %[1]s.target
			systemctl --no-block start late.service; systemctl start krikri-agent.service`, target))
		await(t, h, "test -e /srv/seen && ! pgrep -x krikri-agent")
		if got := h.Shell("cat /srv/seen"); got != "/run/"+target+".ready" {
			t.Errorf("the run began before %s.target, and saw %q", target, got)
		}
	}
}

func TestAnAccountGetsItsPasswordThoughTheRunIsStopped(t *testing.T) {
	t.Parallel()
	f := rig.NewFleet(t, programs)
	p := patient{Host: boot(t, f, "h"), t: t, fleet: f, remove: "true", isWhole: `grep -q '^ann:[$]6[$]salt[$]hash:' /etc/shadow`}
	p.Shell(fmt.Sprintf(`mv /usr/sbin/useradd /usr/sbin/real; printf '#!/bin/sh\n%%s\n/usr/sbin/real "$@"\n' '%s' >/usr/sbin/useradd
		chmod +x /usr/sbin/useradd`, slowScript))
	p.begin(`[{user: {name: ann, password: "$6$salt$hash", update_password: on_create}}]`)
	p.Shell("systemctl --no-block stop krikri-agent.service")
	p.awaitWaiting()
	p.finish()
}
