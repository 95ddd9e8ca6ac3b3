package peers

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

// upstreams has a proxy list the sockets that the application servers have set.
const upstreams = `
-- inventory --
[app]
app1
app2
[edge]
proxy
-- site.yml --
- hosts: app
  gather_facts: false
  tasks:
    - shell: $STOPOVER
    - set_fact:
        socket: "{{ inventory_hostname }}:{{ port | default(8000) }}"
- hosts: edge
  gather_facts: false
  tasks:
    - copy:
        content: "{% for name in groups.app %}{{ hostvars[name].socket | default('missing') }};{% endfor %}"
        dest: $FLEET/upstreams
`

const bothUpstreams = "app1:8000;app2:8000;"

func rolledOutUpstreams(t *testing.T) site {
	s := newSite(t, upstreams, "app1", "app2", "proxy")
	s.publish()
	s.run("app1", "app2", "proxy")
	s.take("upstreams", bothUpstreams)
	return s
}

func (s site) wantUpstreams(want string) {
	s.t.Helper()
	s.run("proxy")
	s.take("upstreams", want)
}

func TestAPeerThatMissesAReleaseKeepsItsValues(t *testing.T) {
	for _, how := range []string{"away", "disabled"} {
		t.Run(how, func(t *testing.T) {
			s := rolledOutUpstreams(t)
			if how == "disabled" {
				s.Controller("disable", "app2").Expect(0)
			}

			s.publish("-e", "port=9000", "--wait-for", "2s")
			s.run("app1")
			if how == "disabled" {
				s.Agent("app2", "run").Expect(0, "disabled")
			}

			s.wantUpstreams("app1:9000;app2:8000;")
			s.wantUpstreams("app1:9000;app2:8000;")
		})
	}
}

func TestAPeerKeepsTheValuesThatItsUnfinishedRunHasNotSet(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			s := rolledOutUpstreams(t)

			run := s.runToStopover("app2")
			s.wantUpstreams(bothUpstreams)

			if err := run.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			run.Wait()
			s.wantUpstreams(bothUpstreams)
		})
	}
}

func TestWithTheControllerAwayARunSeesTheValuesThatItLastRead(t *testing.T) {
	s := rolledOutUpstreams(t)
	s.publish("-e", "port=9000", "--limit", "app2")
	s.run("app2")
	s.wantUpstreams("app1:8000;app2:9000;")

	s.Server.Kill()

	s.wantUpstreams("app1:8000;app2:9000;")
	s.wantUpstreams("app1:8000;app2:9000;")
}

func TestARunSaysForWhomItWaits(t *testing.T) {
	s := newSite(t, upstreams, "app1", "app2", "proxy")
	s.publish()
	s.run("app1")

	proxy := s.Agent("proxy", "run")

	proxy.AwaitOutput("Waiting for app2\n")
	s.run("app2")
	proxy.Expect(0)
	s.take("upstreams", bothUpstreams)
}

// absentees is how many hosts of a crowd never come. A second's wait for each in turn would outlast rig.Patience.
const absentees = 150

// crowd returns a site with the host "here" and the absentees. Each lists a variable of all.
func crowd(t *testing.T, variable string) site {
	return newSite(t, fmt.Sprintf(`
-- inventory --
here rack=a
gone[1:%d] rack=b
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - set_fact: {mark: x}
    - template: {src: list.j2, dest: $FLEET/list}
-- list.j2 --
{%% for name in groups.all %%}{{ hostvars[name].%s | default('-') }}{%% endfor %%}.
`, absentees, variable), "here")
}

func TestAbsentPeersShareOneDeadline(t *testing.T) {
	s := crowd(t, "mark")
	s.publish("--wait-for", "1s")

	for range 2 {
		s.run("here")
		s.take("list", "x"+strings.Repeat("-", absentees)+".\n")
	}
}

func TestNobodyWaitsForAValueFromTheInventory(t *testing.T) {
	s := crowd(t, "rack")
	s.publish()

	for range 2 {
		s.run("here")
		s.take("list", "a"+strings.Repeat("b", absentees)+".\n")
	}
}
