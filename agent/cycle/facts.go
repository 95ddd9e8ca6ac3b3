package cycle

import (
	"context"
	"os"
	"strings"
	"time"

	"krikri/protocol/api"
	"krikri/protocol/wire"
)

// factsLast is how long the facts that the controller has count as fresh.
const factsLast = 24 * time.Hour

// maxFacts bounds the size of the facts, so that the rest of a request has room.
const maxFacts = api.MaxSmall - 4096

// sentFacts is when, and in which boot, the controller was last given the host's facts.
type sentFacts struct {
	At     time.Time `cbor:"1,keyasint"`
	BootID string    `cbor:"2,keyasint,omitempty"`
}

func (*sentFacts) Format() wire.Format { return wire.Format{Name: "sent-facts", Version: 1} }

// noteFacts records that the controller's facts are fresh, and reports whether it could.
func (a *Agent) noteFacts() bool {
	return save(a.path("facts"), &sentFacts{a.now(), bootID()}, false) == nil
}

// refreshFacts spools the host's facts once a day and after each boot, for operators to
// filter by. If they cannot be gathered, that too is tried only so often.
func (c *cycle) refreshFacts(ctx context.Context) {
	if c.Facts == nil || !c.online || c.suspended || c.temporary || ctx.Err() != nil {
		return
	}
	var sent sentFacts
	// A record that cannot be read counts as an old one.
	_, _ = load(c.path("facts"), &sent)
	isFresh := sent.BootID == bootID() && c.now().Sub(sent.At).Abs() < factsLast
	if isFresh || !c.noteFacts() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	facts, err := c.Facts(ctx)
	if err == nil && len(facts) <= maxFacts {
		err = c.spool.PutShared("+facts", &api.Shared{Sequence: api.OwnFacts, Values: facts})
	}
	c.warn(err)
}

func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}
