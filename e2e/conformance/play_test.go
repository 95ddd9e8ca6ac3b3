package conformance

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestPlay(t *testing.T) {
	eachCase(t, ".", func(t *testing.T, c recorded) {
		c.judge(t, c.play(t, thisMachine(t)))
	})
}

// play runs the case as it was recorded, with the operator's machine as every host.
func (c recorded) play(t *testing.T, on machine) answer {
	t.Helper()
	w := newWorkspace(t, c, on, changes{})
	return w.answer(w.run(programs.Controller(), c.args(t, "play")...))
}

// judge wants the same bytes, or for a case that is listed as worded otherwise, the same outcome.
func (c recorded) judge(t *testing.T, got answer) {
	t.Helper()
	fault := sameOutcome(c.want.withoutMessages(), got.withoutMessages())
	c.conclude(t, checkLocal, fault)
	if fault != nil {
		return
	}
	reason, worded := listed(t, "worded-otherwise.txt")[c.name]
	switch diff := cmp.Diff(c.want, got); {
	case diff != "" && !worded:
		t.Errorf("the wording differs (-want +got):\n%s", diff)
	case diff == "" && worded:
		t.Errorf("the bytes are the same, yet worded-otherwise.txt says: %s", reason)
	}
}
