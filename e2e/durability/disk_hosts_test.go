//go:build hosts

package durability

import (
	"strings"
	"testing"

	"krikri/e2e/rig"
	"krikri/e2e/testhost"
)

func fill(h *testhost.Host, disk string) {
	h.Shell("cat /dev/zero >>" + disk + "/filler 2>/dev/null || true")
}

func TestAFullDiskOnTheHost(t *testing.T) {
	t.Parallel()
	const state = "/var/lib/krikri-agent"
	f := rig.NewFleet(t, programs)
	f.Write(`
-- inventory --
h
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {copy: {content: "{{ word * 9000 }}", dest: /srv/disk/file}, notify: load}
  handlers:
    - {name: load, command: cp /srv/disk/file /srv/loaded}
-- tidy.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {shell: "cat /dev/zero >>/var/lib/krikri-agent/filler", failed_when: false, when: fills}
    - set_fact: {large: "{{ 'x' * 200000 }}"}
    - file: {path: /var/lib/krikri-agent/filler, state: absent}
`)
	h := boot(t, f, "h")
	h.Shell(`set -e; mkdir /srv/disk; mv /var/lib/krikri-agent /srv/state; mkdir /var/lib/krikri-agent
		mount -t tmpfs -o size=1m none /srv/disk
		mount -t tmpfs -o size=16m,mode=700 none /var/lib/krikri-agent; cp -a /srv/state/. /var/lib/krikri-agent`)
	publish := func(word string) {
		f.Controller("publish", "-i", "inventory", "site.yml", "-e", "word="+word).Expect(0)
	}
	holds := func(word string) {
		t.Helper()
		if got := h.Shell("cat /srv/disk/file /srv/loaded; ls -A /srv/disk | grep -v filler"); got != strings.Repeat(word, 18000)+"file" {
			t.Fatalf("want only whole files of %q, got %.20q to %q", word, got, got[max(0, len(got)-30):])
		}
	}
	publish("a")
	runOn(t, h).Expect(0)

	publish("b")
	fill(h, "/srv/disk")
	runOn(t, h).Expect(2, "No space left on device")
	holds("a")
	f.Controller("recap").Expect(0, "No space left on device")
	h.Shell("rm /srv/disk/filler")
	runOn(t, h).Expect(0, "RUNNING HANDLER [load]")
	holds("b")

	// The reserve is taken back after each run, so it serves for the next too.
	for _, word := range []string{"c", "d"} {
		fill(h, state)
		publish(word)
		runOn(t, h).Expect(0, "RUNNING HANDLER [load]")
		holds(word)
	}

	// With no reserve, a change that cannot be recorded is not made.
	h.Shell("echo drift >/srv/disk/file; rm -r " + state + "/reserve")
	fill(h, state)
	runOn(t, h).Expect(2, "cannot record the run's progress")
	f.Controller("recap").Expect(0, "cannot record the run's progress")
	h.Shell("grep -qx drift /srv/disk/file && rm " + state + "/filler")
	runOn(t, h).Expect(0, "RUNNING HANDLER [load]")
	holds("d")

	// The task that frees room runs, whether the disk fills before the run or within it.
	fill(h, state)
	for _, fills := range []string{"false", "true"} {
		f.Controller("publish", "-i", "inventory", "tidy.yml", "--once", "-e", "{fills: "+fills+"}").Expect(0)
		runOn(t, h).Expect(0)
		h.Shell("test ! -e " + state + "/filler")
	}
}

func TestAFullDiskOnTheController(t *testing.T) {
	t.Parallel()
	h := testhost.Start(t, testhost.Options{Bare: true, Offline: true, ReadOnly: []string{string(programs)}})
	do := func(script string) *rig.Process {
		const setUp = `cd /srv; PATH=$0:$PATH
			ctl() { krikri-controller --state-dir /srv/disk "$@"; }
			agent() { host=$1; shift; krikri-agent --state-dir "/srv/$host" "$@"; }
			serve() { systemd-run --quiet --unit serve -p Type=notify "$0/krikri-controller" --state-dir /srv/disk serve --listen 127.0.0.1:8443; }
			`
		return rig.Start(t, h.Command(t.Context(), "sh", "-ec", setUp+script, string(programs)))
	}
	do(`mkdir disk; mount -t tmpfs -o size=16m,mode=700 none disk; serve
		printf 'a\nb\nc\n' >inventory; echo '[{hosts: all, gather_facts: false, tasks: [{ping: }]}]' >site.yml
		for host in a b c; do agent $host enroll "$(ctl token $host)"; done
		ctl publish -i inventory site.yml; for host in a b c; do agent $host run; done
		ctl publish -i inventory site.yml --name other`).Expect(0)
	fill(h, "/srv/disk")
	do("ctl token d").Expect(1, "is full")

	do("ctl halt site; ctl disable b full").Expect(0)
	// Neither hosts' reports nor whatever fills the disk get the room that those have left.
	fill(h, "/srv/disk")
	do("ctl token d").Expect(1, "is full")
	do("agent a run || true").Expect(0, "halted")
	do("agent b run").Expect(0, "This host is disabled")

	// The server ends with an error, since it cannot store when the hosts last called.
	do("systemctl stop serve; systemctl reset-failed").Expect(0)
	fill(h, "/srv/disk")
	do("ctl revoke c").Expect(0)
	fill(h, "/srv/disk")
	do("serve; agent c run || true").Expect(0, "revoked")
	do("rm disk/filler; ctl token d; ctl resume site; agent a run").Expect(0, "ok=1")
}
