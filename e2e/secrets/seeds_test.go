package secrets

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"krikri/e2e/rig"
	"krikri/protocol/operator"
)

var seedRange = flag.String("seeds", "1-30", "run the seeds `FIRST-LAST`")

func TestSeeds(t *testing.T) {
	var first, last uint64
	if _, err := fmt.Sscanf(*seedRange, "%d-%d", &first, &last); err != nil {
		t.Fatalf("cannot read the seeds %q: give a range, such as 1-100", *seedRange)
	}
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := newSite(t, "", hosts...)
			p := newProject(seed)
			defer func() {
				if t.Failed() {
					t.Log(p)
				}
			}()
			for _, fault := range s.try(p) {
				t.Error(fault)
			}
		})
	}
}

// try publishes a project, runs it twice, and returns what the judge finds.
func (s *site) try(p *project) (faults []error) {
	s.lay(p)
	published := s.publish(p.flags...).Expect(0)
	exitCode := 0
	if p.endsInFailure {
		exitCode = 2
	}
	var quietLines strings.Builder
	for range 2 {
		for _, run := range s.runTogether(p.delegate) {
			quietLines.WriteString(run.Expect(exitCode).String())
		}
		faults = append(faults, p.checkWrites(s.Read)...)
	}

	stored := s.stored(hosts)
	stored["the output of publish"] = published.String()
	stored["the -q lines"] = quietLines.String()
	stored["the arguments of git"] = s.Read("git.arguments")
	stored["show --secret"] = s.Controller("show", "--secret", "*", "--json").Expect(0).Stdout
	faults = append(faults, p.checkStored(stored)...)

	var shown operator.Holders
	s.check(json.Unmarshal([]byte(stored["show --secret"]), &shown))
	for _, host := range hosts {
		faults = append(faults, p.checkRelease(host, s.openRelease(host, 1), shown.Holders)...)
	}
	return faults
}

// runTogether runs each agent to its end. A delegate whose run ends before it is asked answers
// only in its next one, so it runs again, as on a timer, while another host still runs.
func (s *site) runTogether(delegate string) (runs []*rig.Process) {
	const tick = 3 * time.Second
	for _, host := range hosts {
		runs = append(runs, s.Agent(host, "run", "-q"))
	}
	runs[slices.Index(hosts, delegate)].Wait()
	deadline := time.Now().Add(rig.Patience)
	for i := 0; i < len(hosts) && time.Now().Before(deadline); {
		select {
		case <-runs[i].Ended():
			i++
		case <-time.After(tick):
			again := s.Agent(delegate, "run", "-q")
			again.Wait()
			runs = append(runs, again)
		}
	}
	return runs
}

// lay writes a project's files, and gives the operator its environment.
func (s *site) lay(p *project) {
	for name, text := range p.files {
		rig.WriteFiles(s.t, s.Project, map[string]string{name: strings.ReplaceAll(text, "$FLEET", s.Dir)})
	}
	for name, text := range p.vaults {
		s.vault(name, text)
	}
	rig.WriteFiles(s.t, s.Dir, p.outside)
	s.environment = p.environment
}

// The project's "secret" is a plain variable, which Krikri rightly sends to every host and stores.
func TestTheJudgeFindsAPlantedLeak(t *testing.T) {
	const marker = "planted-in-the-clear"
	s := newSite(t, "", hosts...)
	p := &project{
		files: map[string]string{
			"inventory": strings.Join(hosts, "\n") + "\n[all:vars]\nplain=" + marker,
			"site.yml": asYAML([]play{{Hosts: "all", Tasks: []task{
				{"debug": options{"msg": "{{ ('x' ~ plain) | b64encode }}"}},
				{"fail": options{"msg": "{{ plain }}"}, "when": "inventory_hostname != 'alpha'"},
				{"fail": options{"msg": "the end"}},
			}}}),
		},
		secrets:       []*secret{{name: "plain", source: allVault, markers: []string{marker}}},
		delegate:      "alpha",
		endsInFailure: true,
		writes:        []write{{"alpha", "never-written", marker}},
		mayHold:       map[string][]string{marker: {"alpha", "beta"}},
	}
	faults := s.try(p)
	for _, want := range []string{
		"wrong value: never-written", "a report of alpha", "recap beta", "recap --json", "the page /hosts/beta/runs/",
		"state/controller/krikri.db", "state/beta/", "is opened by gamma", "is listed for alpha: false",
	} {
		if !slices.ContainsFunc(faults, func(fault error) bool { return strings.Contains(fault.Error(), want) }) {
			t.Errorf("no fault has %q: %q", want, faults)
		}
	}
}
