package peers

import (
	"strings"
	"testing"

	"krikri/e2e/rig"
	"krikri/internal/ansible/vaultfmt"
)

// listing returns a project in which the hosts of web run some tasks, and lb then writes a text to $FLEET/list.
func listing(tasks, text string) string {
	return `
-- inventory --
lb
[web]
w1
w2
-- site.yml --
- hosts: web
  gather_facts: false
  tasks:` + tasks + `
- hosts: lb
  gather_facts: false
  tasks:
    - copy: {dest: $FLEET/list, content: "` + text + `"}
`
}

func (s site) touch(name string) { rig.WriteFiles(s.t, s.Dir, map[string]string{name: ""}) }

func TestAPoolOutsideTheLimitKeepsItsMembers(t *testing.T) {
	s := newSite(t, listing(" [ping: ]", "{{ groups.web | join(',') }}"), "lb", "w1")
	s.Write("-- inventory --\nlb\n[web]\nw1\nworkers krikri_pool=true")
	s.Agent("a1", "enroll", s.Token("workers", "--pool"), "--name", "a1").Expect(0)
	s.run("a1")

	s.publish("--limit", "lb")
	for range 2 {
		s.run("lb")
		s.take("list", "w1,a1")
	}

	s.Controller("retire", "site", "all").Expect(0)
	s.Agent("lb", "watch")
	s.Controller("play", "-i", "inventory", "site.yml", "--limit", "lb").Expect(0)
	s.take("list", "w1,a1")
}

func TestGroupsAndAddedHostsOutliveAReleaseAndAFailure(t *testing.T) {
	s := newSite(t, listing(`
    - {command: "test ! -e $FLEET/broken-{{ inventory_hostname }}", changed_when: false}
    - group_by: key=live
    - add_host: {name: holder, token: secret}`,
		"{{ groups.live | join(',') }} {{ hostvars.holder.token }}"), "lb", "w1", "w2")
	const whole = "w1,w2 secret"
	s.publish()
	s.run("lb", "w1", "w2")
	s.take("list", whole)

	s.touch("broken-w2")
	s.Agent("w2", "run").Expect(2)
	s.run("lb")
	s.take("list", whole)

	s.publish("--wait-for", "1s")
	s.run("w1")
	s.run("lb")
	s.take("list", whole)

	s.publish("--limit", "lb")
	s.run("lb")
	s.take("list", whole)
}

func TestAVariableThatAPeerHasNeverToldOfIsAnError(t *testing.T) {
	const tasks = " [set_fact: {port: 8080}]"
	s := newSite(t, listing(tasks, "nothing"), "lb", "w1", "w2")
	s.publish()
	s.run("lb", "w1", "w2")
	s.Write(strings.ReplaceAll(listing(tasks, "{{ hostvars.w1.port | default(80) }}"), "$FLEET", s.Dir))

	s.publish("--limit", "lb")
	s.Agent("lb", "run").Expect(2, `cannot read "port" of w1: a task may set it, and that host has not run`)

	s.publish()
	s.run("lb", "w1", "w2")
	s.take("list", "8080")
	s.publish("--limit", "lb")
	s.run("lb")
	s.take("list", "8080")
}

func TestAPeerThatFailsLosesWhatItHasSkipped(t *testing.T) {
	s := newSite(t, listing(`
    - {command: "test -e $FLEET/primary-{{ inventory_hostname }}", register: probe, failed_when: false}
    - {set_fact: {is_primary: true}, when: probe.rc == 0}
    - command: test ! -e $FLEET/broken-{{ inventory_hostname }}
    - set_fact: {port: 80}`,
		"{% for h in groups.web %}{{ hostvars[h].is_primary | default(false) }}:{{ hostvars[h].port }} {% endfor %}"), "lb", "w1", "w2")
	s.touch("primary-w1")
	s.publish()
	s.run("lb", "w1", "w2")
	s.take("list", "True:80 False:80 ")

	s.remove("primary-w1")
	s.touch("primary-w2")
	s.touch("broken-w1")
	for range 2 {
		s.Agent("w1", "run").Expect(2)
		s.run("w2")
		s.run("lb")
		s.take("list", "False:80 True:80 ")
		s.publish()
	}
}

func TestAReaderGoesInTheWavesAfterThoseWhomItReads(t *testing.T) {
	s := newSite(t, listing(` [set_fact: {listen: "{{ inventory_hostname }}:80"}]`,
		"{{ groups.web | map('extract', hostvars) | selectattr('listen', 'defined') | map(attribute='listen') | join(' ') }}"), "lb", "w1", "w2")
	for _, host := range []string{"lb", "w1", "w2"} {
		s.Agent(host, "watch")
	}

	s.publish("--waves", "1,100%", "--once", "--wait")

	s.take("list", "w1:80 w2:80")
}

func TestADelegatedFactFollowsItsGiverIntoANewerRelease(t *testing.T) {
	s := newSite(t, listing(`
    - {command: cat $FLEET/token, register: token, run_once: true, changed_when: false}
    - {set_fact: {pushed: "{{ token.stdout }}"}, delegate_to: lb, delegate_facts: true, run_once: true}`,
		"{{ pushed }}"), "lb", "w1", "w2")
	rig.WriteFiles(t, s.Dir, map[string]string{"token": "1"})
	s.publish()
	s.run("lb", "w1", "w2")
	s.take("list", "1")

	rig.WriteFiles(t, s.Dir, map[string]string{"token": "2"})
	s.publish("--limit", "web")
	s.run("w1", "w2")
	s.run("lb")
	s.take("list", "2")
}

// mutual has each of two hosts read what the other has set.
const mutual = `
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - set_fact: {mine: "{{ inventory_hostname }}"}
    - shell: $STOPOVER
    - copy: {dest: "$FLEET/{{ out | default('site') }}-{{ inventory_hostname }}", content: "{{ groups.all | map('extract', hostvars, 'mine') | map('default', '?') | join(',') }}"}
`

func TestHostsOnTwoReleasesDoNotWaitForEachOther(t *testing.T) {
	s := newSite(t, mutual, "n1", "n2")
	s.publish()
	first := s.runToStopover("n1")
	s.publish()
	second := s.Agent("n2", "run")
	s.letGo("n1")

	first.Expect(0)
	s.run("n1")
	second.Expect(0)
	s.take("site-n2", "n1,n2")
}

func TestHostsUnderTwoNamesDoNotWaitForEachOther(t *testing.T) {
	s := newSite(t, mutual, "n1", "n2")
	s.publish()
	first := s.runToStopover("n1")
	s.publish("--name", "base", "-e", "out=base")
	second := s.Agent("n2", "run")
	s.letGo("n1")

	first.Expect(0)
	second.Expect(0)
	s.take("site-n1", "n1,n2")
	s.run("n1", "n2")
	s.take("base-n1", "n1,n2")
}

func TestNobodyWaitsForAHostThatIsDisabledOrRevoked(t *testing.T) {
	s := newSite(t, listing(`
    - set_fact: {port: 80}
    - {command: "true", delegate_to: w2, when: inventory_hostname == 'w1'}`,
		"{{ hostvars.w2.port | default('none') }}"), "lb", "w1", "w2")
	s.Controller("disable", "w2", "maintenance").Expect(0)
	s.publish()
	s.Agent("w1", "run").Expect(4, "w2 cannot take the task: it is disabled")
	s.run("lb")
	s.take("list", "none")

	s.Controller("revoke", "w2").Expect(0)
	s.publish()
	s.Agent("w1", "run").Expect(4, "w2 cannot take the task: it has been revoked")
}

func TestASecretBesideAFactIsThatOfTheReadersRelease(t *testing.T) {
	s := newSite(t, listing(" [setup: {gather_subset: min}]", "{{ hostvars.w1.db.password }} {{ hostvars.w1.db.system }}")+`
-- password --
open sesame
`, "lb", "w1", "w2")
	publishWith := func(password string, flags ...string) {
		vaulted, err := vaultfmt.Encrypt([]byte("vaulted: "+password), []byte("open sesame"), "", []byte("salt"))
		if err != nil {
			t.Fatal(err)
		}
		s.Write(`-- group_vars/web/plain.yml --
db: {password: "{{ vaulted }}", system: "{{ ansible_system }}"}
-- group_vars/web/vault.yml --
` + string(vaulted))
		s.publish(append(flags, "--vault-password-file", "password")...)
	}
	publishWith("old")
	s.run("lb", "w1", "w2")
	s.take("list", "old Linux")

	publishWith("new", "--limit", "lb")
	s.run("lb")
	s.take("list", "new Linux")
}
