package secrets

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

var hosts = []string{"alpha", "beta", "gamma"}

// project is what a seed makes: the files to publish, and a model of who reads and may hold what.
type project struct {
	dice *rand.Rand
	// groups has the members of all, of red and blue, which divide the hosts, and of edge.
	groups map[string][]string
	// files and vaults hold the plain text of the project's files, of which the latter get vaulted.
	files, vaults map[string]string
	// outside holds files of the operator's that are not in the project.
	outside map[string]string
	// flags and environment are those of publish.
	flags, environment []string
	plays              []play
	secrets            []*secret
	// delegate is the host to which any delegated task goes.
	delegate string
	// endsInFailure is set if the last task fails on every host.
	endsInFailure bool

	// writes lists the files that a run must write.
	writes []write
	// mayHold has, for each marker, the hosts whose releases may have it.
	mayHold map[string][]string
}

// A write is a marker that a host's agent puts into the first line of a file.
type write struct{ agent, file, marker string }

func newProject(seed uint64) *project {
	p := &project{
		dice:    rand.New(rand.NewPCG(seed, 0)),
		files:   map[string]string{"roles/app/tasks/main.yml": "[]\n"},
		vaults:  map[string]string{},
		outside: map[string]string{"out/.keep": "", "git": recordingProgram},
		mayHold: map[string][]string{},
	}
	p.addInventory()
	p.delegate = pick(p, hosts...)
	p.plays = []play{{Hosts: "all", Tasks: []task{{"stat": options{"path": "$FLEET/out"}, "register": "probe"}}}}
	for i := range 3 + p.dice.IntN(3) {
		p.addSecret(fmt.Sprint("secret_", i))
	}
	for _, s := range p.secrets {
		if s.isReadable() {
			for range pick(p, 0, 1, 1, 2) {
				p.addReader(s)
			}
		}
	}
	p.endsInFailure = p.oneIn(4)
	if p.endsInFailure {
		p.plays = append(p.plays, play{Hosts: "all", Tasks: failWithAllFiles()})
	}
	p.files["site.yml"] = asYAML(p.plays)
	return p
}

func (p *project) addInventory() {
	shuffled := slices.Clone(hosts)
	p.dice.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	p.groups = map[string][]string{"all": hosts, "red": shuffled[:1], "blue": shuffled[1:], "edge": shuffled[:2]}
	for _, group := range []string{"red", "blue", "edge"} {
		p.files["inventory"] += fmt.Sprintf("[%s]\n%s\n", group, strings.Join(p.groups[group], "\n"))
	}
}

func pick[T any](p *project, choices ...T) T { return choices[p.dice.IntN(len(choices))] }

func (p *project) oneIn(n int) bool { return p.dice.IntN(n) == 0 }

// String lists the project's files, with the vaulted ones in the clear.
func (p *project) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "flags %q, environment %q\n", p.flags, p.environment)
	for _, name := range slices.Sorted(maps.Keys(p.files)) {
		fmt.Fprintf(&text, "-- %s --\n%s", name, p.files[name])
	}
	for _, name := range slices.Sorted(maps.Keys(p.vaults)) {
		fmt.Fprintf(&text, "-- %s (vaulted) --\n%s", name, p.vaults[name])
	}
	return text.String()
}
