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
func boot(t *testing.T, f *rig.Fleet, name string, tokenFlags ...string) *testhost.Host {
	t.Helper()
	h := bootWith(t, f, name, testhost.Options{Bare: true}, tokenFlags...)
	h.Shell("! command -v python3")
	return h
}

// bootWith is boot for any host.
func bootWith(t *testing.T, f *rig.Fleet, name string, options testhost.Options, tokenFlags ...string) *testhost.Host {
	t.Helper()
	units, err := filepath.Abs("../../packaging/krikri-agent")
	if err != nil {
		t.Fatal(err)
	}
	options.ReadOnly = []string{string(programs), units}
	options.Writable = []string{f.Dir}
	h := testhost.Start(t, options)
	h.Shell(fmt.Sprintf(`cp %s /usr/bin/
		install -D %[2]s/supervise /usr/lib/krikri/supervise
		cp %[2]s/systemd/* /etc/systemd/system/
		krikri-agent enroll %s`, programs.Agent(), units, f.Token(name, tokenFlags...)))
	return h
}

func runOn(t *testing.T, h *testhost.Host) *rig.Process {
	t.Helper()
	return rig.Start(t, h.Command(t.Context(), "krikri-agent", "run"))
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

const rebooting = `
-- inventory --
h
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {command: cat /proc/sys/kernel/random/boot_id, register: before, notify: note}
    - reboot:
  handlers:
    - {name: note, shell: "echo {{ before.stdout }} > /srv/before"}
`

func TestAnAirGappedHostRebootsWithinItsRun(t *testing.T) {
	t.Parallel()
	f := rig.NewFleet(t, programs)
	f.Write(rebooting)
	h := boot(t, f, "h", "--offline")
	h.Shell("systemctl enable krikri-agent.service")
	booted := h.AwaitBoot("")
	f.Controller("publish", "-i", "inventory", "site.yml", "--once").Expect(0)
	f.Controller("export", "h", "-o", f.Dir+"/parcel").Expect(0)
	rig.Start(t, h.Command(t.Context(), "krikri-agent", "apply", f.Dir+"/parcel")).Wait() // the reboot ends it
	h.AwaitBoot(booted)
	rig.Await(t, "the run has ended", func() bool { return strings.Contains(h.Shell("krikri-agent status || true"), "completed") })
	if got := h.Shell("cat /srv/before"); got != booted {
		t.Errorf("the handler saw the boot id %q, want %q", got, booted)
	}
	h.Shell("krikri-agent export -o " + f.Dir + "/reports")
	f.Controller("import", f.Dir+"/reports").Expect(0)
	f.Controller("recap", "--exit-code").Expect(0, "ok=3    changed=3")
}
