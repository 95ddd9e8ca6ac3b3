package aging

import (
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"

	"krikri/e2e/rig"
)

var seedRange = flag.String("seeds", "1-100", "run the seeds `FIRST-LAST`")

var programs rig.Programs

func TestMain(m *testing.M) { rig.Main(m, &programs) }

func TestSeeds(t *testing.T) {
	var first, last uint64
	if _, err := fmt.Sscanf(*seedRange, "%d-%d", &first, &last); err != nil {
		t.Fatalf("cannot read the seeds %q: give a range, such as 1-100", *seedRange)
	}
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, seed)
			defer w.explainFailure()
			w.age()
		})
	}
}

func (w *world) age() {
	const rounds = 5
	w.publish()
	w.run(w.hosts)
	for range rounds {
		w.disturb()
		w.steer()
		w.run(w.present())
	}
	w.heal()
	if err := w.judge(parseLog(w.Read("log"))); err != nil {
		w.t.Error(err)
	}
}

func (p project) judge(log []entry) error {
	faults := []error{p.checkBatchSize(log), p.checkBroken(log)}
	for _, host := range p.hosts {
		faults = append(faults, checkHandlers(log, host), checkReactions(log, host))
	}
	return errors.Join(faults...)
}

func (w *world) explainFailure() {
	if !w.t.Failed() {
		return
	}
	var numbered strings.Builder
	for i, line := range strings.Split(w.Read("log"), "\n") {
		fmt.Fprintf(&numbered, "%d %s\n", i+1, line)
	}
	w.t.Logf("%+v\n%sRuns that failed or warned:\n%s", w.project, &numbered, w.output)
}

func TestTheJudgeFindsEachFault(t *testing.T) {
	p := project{hosts: []string{"h1", "h2"}, serial: 1, maxFail: -1}
	for log, want := range map[string]string{
		"h1 enter v1\nh2 enter v1\nh1 leave v1":                               "are in the deploy",
		"h1 enter v1\nh1 killed\nh1 exit -1\nh2 enter v1\nh1 leave v1":        "are in the deploy",
		"h1 enter v1\nh1 leave v1\nh2 enter v1\nh2 leave v1":                  "broken in a row",
		"operator resume\nh1 enter v1\nh1 leave v1\nh2 enter v1\nh2 leave v1": "broken in a row",
		"h1 change":                           "never reloads",
		"h1 change\nh1 reload a\nh1 reload a": "reloads with no change",
		"h1 change\nh1 reload bad1":           "fails its check",
		"h1 migrate\nh1 react 7":              "h2 never reacts",
		"h1 migrate\nh2 react 7\nh2 react 7":  "h2 reacts to a migration again",
	} {
		if err := p.judge(parseLog(log)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the log %q gives %v, want %q", log, err, want)
		}
	}
}
