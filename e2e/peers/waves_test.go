package peers

import "testing"

func TestARunOnceTaskRunsOnceForAllWaves(t *testing.T) {
	for _, keyword := range []string{"serial: 100%", "any_errors_fatal: true"} {
		t.Run(keyword, func(t *testing.T) {
			s := newSite(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  `+keyword+`
  tasks:
    - shell: echo migrated by $AGENT | tee -a $FLEET/log
      run_once: true
      register: migration
    - copy: {content: "{{ migration.stdout }}", dest: "$FLEET/{{ inventory_hostname }}"}
`, "n1", "n2", "n3")
			s.publish("--waves", "1,100%")

			s.run("n1")
			s.run("n2", "n3")

			s.take("log", "migrated by n1\n")
			for _, host := range []string{"n1", "n2", "n3"} {
				s.take(host, "migrated by n1")
			}
		})
	}
}

func TestWavesLeaveTheBatchesAsTheyAreWritten(t *testing.T) {
	s := newSite(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  serial: 2
  tasks:
    - copy: {content: "{{ ansible_play_batch | join(',') }}", dest: "$FLEET/{{ inventory_hostname }}"}
`, "n1", "n2", "n3", "n4", "n5")
	s.publish("--waves", "1,100%")

	for range 2 {
		s.run("n1")
		s.run("n2", "n3", "n4", "n5")

		s.take("n1", "n1,n2")
		s.take("n2", "n1,n2")
		s.take("n3", "n3,n4")
		s.take("n4", "n3,n4")
		s.take("n5", "n5")
	}
}
