package generated

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"krikri/e2e/rig"
)

// trialsPerFleet bounds the size of a fleet's store.
const trialsPerFleet = 200

// Options says how a Bench runs its cases.
type Options struct {
	Programs rig.Programs
	// AnsiblePlaybook is the path of the real program, which only the way Ansible needs.
	AnsiblePlaybook string
	// Deadline bounds each way on enrolled hosts.
	Deadline time.Duration
	// Dir is a folder that agents can enter. With Keep, the files of each case stay in it.
	Dir  string
	Keep bool
}

// Bench runs cases one at a time. It starts a fleet when a case first needs one,
// and replaces it only if it has grown old or a run has hung.
type Bench struct {
	Options
	t      testing.TB
	fleet  *fleet
	trials int
}

// NewBench returns a bench that is closed when the test ends.
func NewBench(t testing.TB, options Options) *Bench {
	b := &Bench{Options: options, t: t}
	t.Cleanup(b.dropFleet)
	return b
}

func (b *Bench) newFolder(prefix string) string {
	b.t.Helper()
	dir, err := os.MkdirTemp(b.Dir, prefix)
	if err != nil {
		b.t.Fatal(err)
	}
	return dir
}

func (b *Bench) dropFleet() {
	if b.fleet == nil {
		return
	}
	b.fleet.close()
	if !b.Keep {
		b.fleet.remove()
	}
	b.fleet = nil
}

// newTrial writes a case's files. If it is for the fleet, the operator's lie in the folder that agents find empty.
func (b *Bench) newTrial(c Case, forFleet bool) *trial {
	b.trials++
	if b.trials%trialsPerFleet == 0 {
		b.dropFleet()
	}
	name := fmt.Sprint("p", b.trials)
	shared := b.newFolder(fmt.Sprintf("seed%d-", c.Seed))
	private := filepath.Join(shared, "operator")
	if forFleet {
		if b.fleet == nil {
			b.fleet = newFleet(b.t, b.Programs, b.newFolder("fleet-"))
		}
		private = filepath.Join(b.fleet.Project, name)
	}
	return &trial{workspace: newWorkspace(b.t, c, private, shared), programs: b.Programs, name: name, deadline: b.Deadline}
}

func (b *Bench) endTrial(t *trial) {
	if !b.Keep {
		t.remove()
	}
}

// Reference returns the outcome of local play.
func (b *Bench) Reference(c Case) Outcome {
	t := b.newTrial(c, false)
	defer b.endTrial(t)
	return t.reference()
}

// Try runs a case in some ways, and compares each with the reference.
func (b *Bench) Try(c Case, ways ...Way) Verdict {
	forFleet := slices.ContainsFunc(ways, func(way Way) bool { return way != Ansible })
	t := b.newTrial(c, forFleet)
	defer b.endTrial(t)
	j := &judgement{want: t.reference()}
	j.Unsound = unsoundness(j.want)
	if j.Unsound != "" {
		return j.Verdict
	}
	if slices.Contains(ways, Ansible) {
		j.agrees(Ansible, t.local(b.AnsiblePlaybook))
	}
	if slices.Contains(ways, Rollout) || slices.Contains(ways, LaterRun) {
		b.tryStandingState(t, j, slices.Contains(ways, LaterRun))
	}
	// After a hang, the fleet is of no more use.
	if slices.Contains(ways, LivePlay) && !j.hung {
		j.agrees(LivePlay, t.play(b.fleet))
		b.stopAgents(j, LivePlay)
	}
	if j.hung && forFleet {
		b.dropFleet()
	}
	return j.Verdict
}

// tryStandingState judges the rollout. If that is right, it may judge a later run too.
func (b *Bench) tryStandingState(t *trial, j *judgement, withLaterRun bool) {
	rollout := t.rollout(b.fleet)
	j.Refusal = refusal(rollout)
	if j.Refusal != "" {
		return
	}
	if j.agrees(Rollout, rollout) && withLaterRun {
		j.agrees(LaterRun, t.laterRun(b.fleet))
	}
	b.stopAgents(j, Rollout)
	if !rollout.Unpublished && !j.hung {
		t.retire(b.fleet)
	}
	// A delegate may have begun another run of its own, and written more.
	t.takeRecords()
}

// stopAgents ends a way, so that none of its runs goes on into the next.
func (b *Bench) stopAgents(j *judgement, way Way) {
	ctx, cancel := context.WithTimeout(b.t.Context(), b.Deadline)
	defer cancel()
	if !j.hung && !b.fleet.stopWatchers(ctx) {
		j.agrees(way, Outcome{Hung: true, Output: "An agent has not ended after SIGTERM.\n"})
	}
}

// judgement is a verdict in the making.
type judgement struct {
	Verdict
	want Outcome
	hung bool
}

// agrees reports whether a way's outcome is the reference's, and notes the failure if not.
func (j *judgement) agrees(way Way, got Outcome) bool {
	j.hung = j.hung || got.Hung
	failure := judge(way, j.want, got)
	if failure != nil {
		j.Failures = append(j.Failures, *failure)
	}
	return failure == nil
}
