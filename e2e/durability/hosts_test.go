//go:build hosts

package durability

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"krikri/e2e/rig"
	"krikri/e2e/testhost"
)

// boot returns an enrolled host with no Python, whose agent has the project's own units.
func boot(t *testing.T, f *rig.Fleet, name string) *testhost.Host {
	t.Helper()
	units, err := filepath.Abs("../../packaging/krikri-agent")
	if err != nil {
		t.Fatal(err)
	}
	h := testhost.Start(t, testhost.Options{Bare: true, ReadOnly: []string{string(programs), units}, Writable: []string{f.Dir}})
	h.Shell(fmt.Sprintf(`! command -v python3
		cp %s /usr/bin/
		install -D %[2]s/supervise /usr/lib/krikri/supervise
		cp %[2]s/systemd/* /etc/systemd/system/
		krikri-agent enroll %s`, programs.Agent(), units, f.Token(name)))
	return h
}

func watch(h *testhost.Host) { h.Shell("systemctl enable --now krikri-agent-watch.service") }

func TestARoleInstallsNginx(t *testing.T) {
	t.Parallel()
	f := rig.NewFleet(t, programs)
	f.Write(`
-- inventory --
web1 workers=3
-- site.yml --
- hosts: all
  become: true
  roles: [nginx]
-- roles/nginx/tasks/main.yml --
- apt: {name: nginx-light, install_recommends: false, policy_rc_d: 101, update_cache: true, cache_valid_time: 3600}
- template: {src: nginx.conf.j2, dest: /etc/nginx/nginx.conf, validate: nginx -t -c %s}
  notify: restart nginx
- service: {name: nginx, enabled: true}
-- roles/nginx/handlers/main.yml --
- {name: restart nginx, service: {name: nginx, state: restarted}}
-- roles/nginx/templates/nginx.conf.j2 --
# for {{ ansible_distribution }}
worker_processes {{ workers }};
pid /run/nginx.pid;
events {}
http { server { listen unix:/run/site.sock; } }
`)
	h := boot(t, f, "web1")
	f.Controller("publish", "-i", "inventory", "site.yml").Expect(0)
	if err := os.RemoveAll(f.Project); err != nil {
		t.Fatal(err)
	}
	rig.Start(t, h.Command(t.Context(), "krikri-agent", "run")).Expect(0, "RUNNING HANDLER [nginx : restart nginx]", "ok=5    changed=3")
	rig.Await(t, "nginx has its three workers", func() bool { return h.Shell("pgrep -c -f '^nginx: worker' || true") == "3" })
	if got := h.Shell("test -S /run/site.sock && head -n 1 /etc/nginx/nginx.conf"); got != "# for Debian" {
		t.Errorf("the configuration starts with %q", got)
	}
	rig.Start(t, h.Command(t.Context(), "krikri-agent", "run")).Expect(0, "ok=4    changed=0")
	f.Controller("recap", "--exit-code").Expect(0, "web1")
}

func TestRebootsWithinARun(t *testing.T) {
	t.Parallel()
	f := rig.NewFleet(t, programs)
	f.Write(`
-- inventory --
h
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {command: echo kept, register: before, notify: [boot again, last]}
    - block:
        - include_tasks: boots.yml
      always:
        - debug: msg="{{ before.stdout }} {{ boots.results | map(attribute='rebooted') }}"
    - {shell: sleep 1 && reboot, async: 10, poll: 0}
    - wait_for_connection: {delay: 3}
  handlers:
    - {name: boot again, reboot: }
    - {name: last, shell: "cat /proc/sys/kernel/random/boot_id >> {{ fleet }}/boots"}
-- boots.yml --
- {reboot: {test_command: "cat /proc/sys/kernel/random/boot_id >> {{ fleet }}/boots"}, loop: [1, 2], register: boots}
-- faults.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {reboot: {test_command: "false", reboot_timeout: 3}, ignore_errors: true}
    - reboot: {reboot_command: /bin/true, reboot_timeout: 1}
`)
	watch(boot(t, f, "h"))
	f.Controller("play", "-i", "inventory", "site.yml", "-e", "fleet="+f.Dir).Expect(0, `"kept [True, True]"`, "ok=8 ", "failed=0")
	if boots := strings.Fields(f.Read("boots")); len(boots) != 3 || boots[0] == boots[1] || boots[1] == boots[2] {
		t.Errorf("want three boot ids, got %v", boots)
	}
	f.Controller("play", "-i", "inventory", "faults.yml").Expect(4, "FAILED!", "Timed out waiting for post-reboot test command", "UNREACHABLE!")
}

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
