package generated

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestLocalPlayGivesOneOutcome(t *testing.T) {
	eachSeed(t, benchOptions(t), parseSeeds(t, "1-25"), func(t *testing.T, b *Bench, seed uint64) {
		c := render(t, Generate(seed))
		first := b.Reference(c)
		if why := unsoundness(first); why != "" {
			t.Errorf("seed %d: %s\n%s", seed, why, first.Output)
		}
		if len(first.Records) == 0 && first.Code == 0 {
			t.Errorf("seed %d has recorded nothing", seed)
		}
		if diff := cmp.Diff(first.Records, b.Reference(c).Records); diff != "" {
			t.Errorf("seed %d (-first +second):\n%s", seed, diff)
		}
	})
}

// Ansible takes seconds for a project, so this is a small sample. The way "ansible" runs any other.
func TestLocalPlayAgreesWithAnsible(t *testing.T) {
	trySeeds(t, parseSeeds(t, "1-3"), []Way{Ansible})
}
