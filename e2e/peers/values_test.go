package peers

import "testing"

func TestAFactThatIsSetForAPeerReachesItsOwnPlay(t *testing.T) {
	s := newSite(t, `
-- site.yml --
- hosts: primary
  gather_facts: false
  tasks:
    - set_fact:
        slot: "made by {{ inventory_hostname }}"
      delegate_to: replica
      delegate_facts: true
- hosts: replica
  gather_facts: false
  tasks:
    - copy: {content: "{{ slot | default('missing') }}", dest: $FLEET/slot}
`, "primary", "replica")

	s.play("primary", "replica")
	s.take("slot", "made by primary")

	s.publish()
	s.run("primary", "replica")
	s.take("slot", "made by primary")

	s.run("replica")
	s.take("slot", "made by primary")
}

func TestAFailedPeerIsNotAmongThePlayHosts(t *testing.T) {
	s := newSite(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - assert: {that: inventory_hostname != 'n1'}
    - copy:
        content: "{{ ansible_play_hosts | join(',') }} of {{ ansible_play_hosts_all | join(',') }}"
        dest: $FLEET/{{ inventory_hostname }}
`, "n1", "n2", "n3")
	s.publish()

	for range 2 {
		failing := s.Agent("n1", "run")
		s.run("n2", "n3")
		failing.Expect(2)
		s.take("n2", "n2,n3 of n1,n2,n3")
		s.take("n3", "n2,n3 of n1,n2,n3")
	}
}

func TestIncludedVariablesAreRenderedForTheHostThatHasThem(t *testing.T) {
	s := newSite(t, `
-- inventory --
n1 zone=east
n2 zone=west
-- vars/own.yml --
bucket: "logs-{{ zone }}"
-- vars/shared.yml --
queue: "jobs-{{ zone }}"
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - include_vars: own.yml
    - include_vars: shared.yml
      run_once: true
    - copy:
        content: "{{ hostvars.n1.bucket }} {{ hostvars.n2.bucket }} {{ queue }}"
        dest: $FLEET/{{ inventory_hostname }}
`, "n1", "n2")
	s.publish()

	for range 2 {
		s.run("n1", "n2")
		s.take("n1", "logs-east logs-west jobs-east")
		s.take("n2", "logs-east logs-west jobs-west")
	}
}

func TestFactsPassBetweenHostsInsideAndOutsideALimit(t *testing.T) {
	s := newSite(t, `
-- site.yml --
- hosts: all
  gather_subset: [min]
  tasks:
    - copy:
        content: "{{ groups.all | map('extract', hostvars, ['ansible_env', 'AGENT']) | join(',') }} in {{ version }}"
        dest: $FLEET/{{ inventory_hostname }}
`, "n1", "n2")
	s.publish("-e", "version=1")
	s.run("n1", "n2")
	s.take("n2", "n1,n2 in 1")

	s.publish("-e", "version=2", "--limit", "n1")

	for range 2 {
		s.run("n1")
		s.take("n1", "n1,n2 in 2")
		s.run("n2")
		s.take("n2", "n1,n2 in 1")
	}
}

func TestAPeersGroupVariableIsRenderedWithThatPeersFacts(t *testing.T) {
	s := newSite(t, `
-- inventory --
monitor
[db]
db1
-- group_vars/db.yml --
port: 5432
target: "{{ ansible_facts.env.AGENT }}:{{ port }}"
-- site.yml --
- hosts: db
  gather_subset: [min]
  tasks:
    - set_fact: {port: 6432}
- hosts: monitor
  gather_subset: [min]
  tasks:
    - copy: {content: "{{ hostvars.db1.target }}", dest: $FLEET/target}
`, "monitor", "db1")
	s.publish()

	for range 2 {
		s.run("monitor", "db1")
		s.take("target", "db1:6432")
	}
}
