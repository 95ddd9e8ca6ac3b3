package control

import (
	"net"
	"strings"
	"testing"

	"krikri/e2e/rig"
)

// enrolledProject starts a fleet with a project, and enrols hosts in it.
func enrolledProject(t *testing.T, archive string, hosts ...string) *rig.Fleet {
	t.Helper()
	t.Parallel()
	f := rig.NewFleet(t, programs)
	f.Write(archive)
	f.Enrol(hosts...)
	return f
}

func publishInventoryAndSite(f *rig.Fleet, flags ...string) *rig.Process {
	return f.Controller(append([]string{"publish", "-i", "inventory", "site.yml"}, flags...)...)
}

func TestPublishRefusesATaskForAChroot(t *testing.T) {
	f := enrolledProject(t, `
-- inventory --
h1
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - shell: echo ran >$FLEET/outside
      vars: {ansible_connection: community.general.chroot, ansible_host: /srv/jail}
`, "h1")
	publishInventoryAndSite(f).Expect(1, `cannot use the connection "community.general.chroot"`, "site.yml:4", "delegate_to")

	f.Agent("h1", "watch")
	f.Controller("play", "-i", "inventory", "site.yml").Expect(2, `cannot use the connection "community.general.chroot"`)
	if f.Read("outside") != "" {
		t.Error("the task ran outside the chroot")
	}
}

func TestATaskThatLeadsElsewhereFailsOnItsHost(t *testing.T) {
	f := enrolledProject(t, `
-- inventory --
h1 ansible_host=192.0.2.1
box ansible_connection=docker
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - shell: echo "{{ item }}" >>$FLEET/elsewhere
      vars: {ansible_connection: "{{ item }}"}
      loop: [podman, network_cli, teleport]
      ignore_errors: true
    - shell: echo address >>$FLEET/elsewhere
      vars: {ansible_host: 192.0.2.77}
      ignore_errors: true
    - shell: echo container >>$FLEET/elsewhere
      vars: {ansible_docker_host: 192.0.2.78}
      when: inventory_hostname == 'box'
      ignore_errors: true
    - debug: msg=inside
      vars: {ansible_connection: chroot}
    - shell: echo ran >>$FLEET/$AGENT
    - shell: echo named >>$FLEET/$AGENT
      vars: {ansible_host: "{{ inventory_hostname }}"}
`, "h1", "box")
	publishInventoryAndSite(f).Expect(0)
	causes := []string{"leads away from the host", "network device", "knows no such connection", "cannot run the task on", "192.0.2.77"}
	for range 2 {
		f.Agent("h1", "run").Expect(0, append(causes, "ignored=2")...)
		f.Agent("box", "run").Expect(0, append(causes, "192.0.2.78", "ignored=3")...)
	}
	if ran := f.Read("elsewhere"); ran != "" {
		t.Errorf("these ran on the host itself:\n%s", ran)
	}
	for _, host := range []string{"h1", "box"} {
		if got := f.Read(host); got != strings.Repeat("ran\nnamed\n", 2) {
			t.Errorf("%s ran %q", host, got)
		}
	}
}

func TestAPlayMayMoveToAnotherAddressOfItsHost(t *testing.T) {
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		t.Fatal(err)
	}
	var own string
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && !network.IP.IsLoopback() {
			own = network.IP.String()
		}
	}
	if own == "" {
		t.Skip("this machine has no address but loopback")
	}
	f := enrolledProject(t, `
-- inventory --
h1 ansible_host=192.0.2.1
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - set_fact: {ansible_host: "`+own+`"}
    - ping:
`, "h1")
	publishInventoryAndSite(f).Expect(0)
	f.Agent("h1", "run").Expect(0, "ok=2")
}
