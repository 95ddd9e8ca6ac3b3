package generated

import (
	"strings"
	"testing"
)

// delegatesInBatches stands for a fault that takes a delegated record in a play with serial.
func delegatesInBatches(c Case) bool {
	playbook := c.Files["project/site.yml"]
	return strings.Contains(playbook, "serial:") && strings.Contains(playbook, "delegate_to:")
}

func TestShrinkLeavesOnlyWhatFails(t *testing.T) {
	shrunk := 0
	for seed := uint64(1); seed <= hundred && shrunk < 5; seed++ {
		p := Generate(seed)
		if len(p.Plays) > 1 || !delegatesInBatches(render(t, p)) {
			continue
		}
		shrunk++
		Shrink(p, 1000, delegatesInBatches)
		c := render(t, p)
		if !delegatesInBatches(c) || len(p.tasks()) != 1 || len(p.Variables) != 0 || len(p.Hosts) > 2 || p.Plays[0].GatherFacts {
			t.Errorf("seed %d has shrunk to:\n%s", seed, c.fingerprint())
		}
	}
	if shrunk == 0 {
		t.Error("no project had the fault")
	}
}

func TestShrinkKeepsToItsBudgetAndUndoesWhatPasses(t *testing.T) {
	p := Generate(1)
	before := render(t, p).fingerprint()
	asked := 0
	Shrink(p, 7, func(Case) bool {
		asked++
		return false
	})
	if asked != 7 {
		t.Errorf("it has asked %d times", asked)
	}
	if after := render(t, p).fingerprint(); after != before {
		t.Errorf("the project has become:\n%s", after)
	}
}
