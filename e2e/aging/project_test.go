package aging

import (
	"fmt"
	"math/rand/v2"

	"krikri/controller/gates"
)

// A project is what a seed has chosen of the playbook and the fleet.
type project struct {
	hosts  []string
	serial int
	// maxFail is negative if the deploy has no max_fail_percentage.
	maxFail int
}

func newProject(random *rand.Rand) project {
	p := project{serial: 1 + random.IntN(2), maxFail: pick(random, -1, 0, 50)}
	for i := range 2 + random.IntN(3) {
		p.hosts = append(p.hosts, fmt.Sprint("h", i+1))
	}
	return p
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// mostBroken is how many hosts ansible-playbook lets fail in a row: those that one batch
// tolerates, and all of the next.
func (p project) mostBroken() int {
	tolerated := p.serial - 1
	if p.maxFail >= 0 {
		tolerated = min(tolerated, gates.Tolerated(float64(p.maxFail), p.serial))
	}
	return tolerated + p.serial
}

// The places at which a host can fail or be killed.
var places = []string{"start", "change", "migration", "between", "reaction", "handler", "deploy"}

// tools is what each task's shell starts with. A host's files are in a folder of its name.
// Starting programs is most of a seed's time, so the shell's own commands do the work.
const tools = `
cd "$FLEET/$AGENT"
log() { echo "$AGENT $*" >> ../log; }
load() { text=; test ! -e "$1" || read -r text < "$1"; }
differs() { load "../$1"; offered=$text; load "$1"; test "$text" != "$offered"; }
take() { load "../$1"; printf %s "$text" > "$1"; }
good() { load "$1"; test "${text#good}" != "$text"; }
place() {
	test ! -e "fail-$1" || exit 1
	if test -e "kill-$1"; then
		rm "kill-$1"
		until test -s pid; do sleep 0.01; done
		log killed
		kill -9 "$(cat pid)"
		exit 1
	fi
}
`

const playbook = `
- name: configure
  hosts: all
  gather_facts: false
  tasks:
    - {shell: ". $FLEET/tools; place start", changed_when: false}
    - shell: ". $FLEET/tools; ! differs conf || { take conf; log change; place change; echo changed; }"
      register: conf
      changed_when: conf.stdout != ''
      notify: reload
    - {shell: ". $FLEET/tools; good conf", changed_when: false}
    - shell: ". $FLEET/tools; test ! -e ../migrated && mkdir ../migrated 2>/dev/null || exit 0; log migrate; place migration; echo $$"
      run_once: true
      register: migration
      changed_when: migration.stdout != ''
    - {shell: ". $FLEET/tools; place between", changed_when: false}
    - {shell: ". $FLEET/tools; log react {{ migration.stdout | default('') }}; place reaction", when: migration is changed}
  handlers:
    - {name: reload, shell: ". $FLEET/tools; place handler; load conf; log reload $text"}
- name: deploy
  hosts: all
  gather_facts: false
  serial: %d
  %s
  tasks:
    - block:
        - {shell: ". $FLEET/tools; log enter {{ version }}; take app; place deploy; sleep 0.03", changed_when: false}
        - {shell: ". $FLEET/tools; good app && log pass {{ version }}", changed_when: false}
      always:
        - {shell: ". $FLEET/tools; log leave {{ version }}", changed_when: false}
- name: finish
  hosts: all
  gather_facts: false
  tasks:
    - {shell: ". $FLEET/tools; log done", changed_when: false}
`

func (p project) playbook() string {
	limit := ""
	if p.maxFail >= 0 {
		limit = fmt.Sprint("max_fail_percentage: ", p.maxFail)
	}
	return fmt.Sprintf(playbook, p.serial, limit)
}
