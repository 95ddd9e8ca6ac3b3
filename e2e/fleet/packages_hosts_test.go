//go:build hosts

package fleet

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"krikri/e2e/testhost"
)

func buildPackages(t *testing.T, dir, version, formats string) {
	build := exec.Command(filepath.Join(top, "packaging", "build"), dir)
	build.Env = append(os.Environ(), "VERSION="+version, "ARCHS="+runtime.GOARCH, "FORMATS="+formats, "SOURCE_DATE_EPOCH=1700000000")
	finished(t, build).want(0)
}

// estate is three hosts with no Python, which share one folder for the files that
// the guides say to copy.
type estate struct {
	t       *testing.T
	dir     string
	address string
	hosts   map[string]*testhost.Host
}

func (e *estate) on(host, script string) result {
	e.t.Helper()
	return finished(e.t, e.hosts[host].CommandIn(e.t.Context(), e.dir, "sh", "-ec", script))
}

// follow runs the commands of a guide, and returns what the last of them printed.
func (e *estate) follow(guide string) (last result) {
	e.t.Helper()
	page := strings.ReplaceAll(string(must(os.ReadFile(filepath.Join(top, "docs", guide)))(e.t)), "controller.example.org:8443", e.address)
	for _, block := range regexp.MustCompile("(?s)```sh\n# on (?:the )?(\\w+)\n(.*?)```").FindAllStringSubmatch(page, -1) {
		last = e.on(block[1], block[2]).want(0)
	}
	return last
}

func (e *estate) await(host, script string) {
	e.t.Helper()
	deadline := time.After(90 * time.Second)
	tick := time.Tick(200 * time.Millisecond)
	for e.on(host, script).code != 0 {
		select {
		case <-deadline:
			e.t.Fatalf("%s never held on %s:\n%s", script, host, e.on(host, "journalctl -n 40 --no-pager -u 'krikri*'").text)
		case <-tick:
		}
	}
}

// publish makes tasks a release for once, beside the tutorial's.
func (e *estate) publish(host, tasks string) {
	e.t.Helper()
	check(e.t, os.WriteFile(filepath.Join(e.dir, "project", "job.yml"), []byte("- hosts: "+host+"\n  gather_facts: false\n  tasks:\n"+tasks), 0o644))
	e.on("controller", "krikri-controller publish -i project/inventory project/job.yml --once").want(0)
}

func (e *estate) awaitRecap(host string) {
	e.t.Helper()
	e.await("controller", "krikri-controller recap --exit-code "+host)
}

func TestPackagesOnRealHosts(t *testing.T) {
	e := &estate{t: t, dir: must(os.MkdirTemp("/var/tmp", "krikri-estate-"))(t), hosts: map[string]*testhost.Host{}}
	t.Cleanup(func() { check(t, os.RemoveAll(e.dir)) })
	check(t, os.Chmod(e.dir, 0o755))
	buildPackages(t, e.dir, "1.0.0", "deb")
	buildPackages(t, filepath.Join(e.dir, "next"), "1.0.1", "deb rpm")
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	e.address = listener.Addr().String()
	check(t, listener.Close())
	for _, name := range []string{"controller", "web1", "vault1"} {
		e.hosts[name] = testhost.Start(t, testhost.Options{Name: name, Bare: true, Offline: name == "vault1", Writable: []string{e.dir}})
	}
	e.on("controller", `mkdir -p /etc/systemd/system/krikri-controller.service.d
		printf '[Service]\nEnvironment=KRIKRI_LISTEN=`+e.address+`\n' >/etc/systemd/system/krikri-controller.service.d/listen.conf`).want(0)

	e.follow("tutorial.md").want(0, "PLAY RECAP", "web1 : ok=2")
	e.on("web1", "cat /etc/motd; systemctl is-active krikri-agent.timer; test -e /usr/share/bash-completion/completions/krikri-agent").want(0, "web1 runs Debian active")
	e.on("controller", "ps -o user= -C krikri-controller; find /var/lib/krikri-controller ! -user krikri").want(0, "krikri").without("/var")
	e.checkTheTimer()
	e.checkWatchAndRemoval()
	e.checkTheAirGap()
	checkRPM(t, filepath.Join(e.dir, "next"))
}

// checkTheTimer sees it repair a drift, and survive the upgrade and restart of its own agent.
func (e *estate) checkTheTimer() {
	e.on("web1", `echo drift >/etc/motd; mkdir /etc/systemd/system/krikri-agent.timer.d
		printf '[Timer]\nOnCalendar=*:*:0/2\nRandomizedDelaySec=0\n' >/etc/systemd/system/krikri-agent.timer.d/fast.conf
		systemctl daemon-reload; systemctl restart krikri-agent.timer`).want(0)
	e.await("web1", "grep -q Debian /etc/motd")
	e.publish("web1", `  - shell: dpkg -i `+e.dir+`/next/krikri-agent_*.deb
  - systemd_service: {name: krikri-agent.service, state: restarted}
  - shell: setsid sleep 31415 </dev/null >/dev/null 2>&1 &
  - shell: echo once >>/root/after-upgrade
`)
	e.awaitRecap("web1")
	e.on("web1", "krikri-agent --version; pgrep -c -f '^sleep 31415'; cat /root/after-upgrade").want(0, "version 1.0.1 1 once").without("once\nonce")
}

func (e *estate) checkWatchAndRemoval() {
	e.on("web1", "systemctl disable --now krikri-agent.timer; systemctl enable --now krikri-agent-watch.service").want(0)
	e.publish("web1", "  - systemd_service: {name: krikri-agent-watch.service, state: restarted}\n  - command: touch /root/after-restart\n")
	e.awaitRecap("web1")
	e.await("web1", `test -e /root/after-restart && test "$(pgrep -c -f '^/usr/bin/krikri-agent watch')" = 1`)
	e.on("controller", "dpkg -i next/krikri-controller_*.deb; krikri-controller exec web1 -i project/inventory -m ping --wait-for 1m").want(0, "pong")

	e.on("web1", "dpkg -r krikri-agent; test -e /var/lib/krikri-agent/identity").want(0)
	e.await("web1", "! pgrep krikri-agent")
	e.on("web1", "dpkg -i next/krikri-agent_*.deb; systemctl is-active krikri-agent.timer; krikri-agent status").want(0, "Host: web1")
	e.on("web1", "dpkg -P krikri-agent; test ! -e /var/lib/krikri-agent").want(0)
}

// checkTheAirGap takes a host with no network through a parcel and a reboot, and back into the recap.
func (e *estate) checkTheAirGap() {
	e.follow("air-gap.md").want(0, "vault1 : ok=2 changed=1")
	e.publish("vault1", "  - reboot:\n  - command: touch /root/after-reboot\n")
	e.on("controller", "krikri-controller export vault1 --since -o releases.parcel").want(0)
	boot := e.hosts["vault1"].AwaitBoot("")
	e.on("vault1", "krikri-agent apply releases.parcel")
	e.hosts["vault1"].AwaitBoot(boot)
	e.await("vault1", "test -e /root/after-reboot && krikri-agent status | grep -q idle")
	e.on("vault1", "krikri-agent export -o vault1.reports").want(0)
	e.on("controller", "krikri-controller import vault1.reports; krikri-controller recap --exit-code vault1").want(0, "vault1 job : ok=2 changed=2")
}

func checkRPM(t *testing.T, dir string) {
	h := testhost.Start(t, testhost.Options{Bare: true, ReadOnly: []string{dir}})
	h.Shell("apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends rpm")
	finished(t, h.CommandIn(t.Context(), dir, "sh", "-ec", `sha256sum --quiet -c SHA256SUMS; rpm -i --force-debian --nodeps *.rpm
		krikri-agent --version; id -un krikri; systemctl is-enabled krikri-agent.timer; rpm -qc krikri-agent
		rpm -e --force-debian krikri-agent; test -d /var/lib/krikri-agent; test ! -e /usr/bin/krikri-agent`)).
		want(0, "version 1.0.1 krikri enabled /etc/krikri/agent.yaml")
}
