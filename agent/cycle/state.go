package cycle

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"krikri/agent/cache"
	"krikri/protocol/api"
	"krikri/protocol/event"
	"krikri/protocol/release"
	"krikri/protocol/report"
	"krikri/protocol/wire"
)

// orders is the last that the controller said, which holds while it is away.
type orders struct {
	Orders api.Orders `cbor:"1,keyasint"`
	// Revoked is the message with which the controller has refused this host, if it has.
	Revoked string `cbor:"2,keyasint,omitempty"`
	// Issued is when the newest parcel that was applied was made.
	Issued time.Time `cbor:"3,keyasint,omitzero"`
	// Retired holds all that these orders and former ones have said to be retired. A controller
	// that has been restored from a backup may not know of it.
	Retired api.Retirements `cbor:"30,keyasint,omitempty"`
	// Countdown ends the disable in Orders while the controller is away.
	Countdown *countdown `cbor:"20,keyasint,omitempty"`
	// known is false if there are no orders, or they cannot be read.
	known bool
}

func (*orders) Format() wire.Format { return wire.Format{Name: "standing-orders", Version: 1} }

// followedBy returns the orders that take the place of o.
func (o *orders) followedBy(fresh api.Orders) *orders {
	return &orders{Orders: fresh, Issued: o.Issued, Retired: o.Retired.With(fresh.Retired), known: true}
}

func (a *Agent) standingOrders() *orders {
	var o orders
	if found, _ := load(a.path("orders"), &o); !found {
		return &orders{}
	}
	o.known = true
	return &o
}

// ledger is what a slot remembers from release to release.
type ledger struct {
	// Floor is the newest release that was accepted, and Done the newest that was
	// run to its end.
	Floor uint64 `cbor:"1,keyasint,omitempty"`
	Done  uint64 `cbor:"2,keyasint,omitempty"`
	// Number is the number of the last report. Each report has a higher one than that before.
	Number int64    `cbor:"3,keyasint,omitempty"`
	Last   *LastRun `cbor:"4,keyasint,omitempty"`
	// Active is a run that has begun and not ended.
	Active *active `cbor:"5,keyasint,omitempty"`
	// Summons is the offer's Summons as it was when the last run began. A change asks for another run.
	Summons int64 `cbor:"6,keyasint,omitempty"`
	// Pending lists the pending handlers as the runner's record last had them, and Decisions
	// holds those of operators that the record does not show yet.
	Pending   []api.PendingHandler `cbor:"20,keyasint,omitempty"`
	Decisions api.HandlerDecisions `cbor:"21,keyasint,omitempty"`
	// Unsettled is a release that may have changed the host in a run whose end is not on record.
	Unsettled uint64 `cbor:"30,keyasint,omitempty"`
}

func (*ledger) Format() wire.Format { return wire.Format{Name: "ledger", Version: 1} }

// LastRun is how an assignment's latest run ended.
type LastRun struct {
	Release uint64       `cbor:"1,keyasint" json:"release"`
	State   report.State `cbor:"2,keyasint" json:"state"`
	Reason  string       `cbor:"3,keyasint,omitempty" json:"reason,omitempty"`
	Stats   event.Stats  `cbor:"4,keyasint" json:"stats"`
	Started time.Time    `cbor:"5,keyasint" json:"started"`
	Ended   time.Time    `cbor:"6,keyasint" json:"ended"`
	// Run is the id of its report.
	Run string `cbor:"7,keyasint,omitempty" json:"-"`
}

// active is a run that has begun and not ended.
type active struct {
	Run      string    `cbor:"1,keyasint"`
	Sequence uint64    `cbor:"2,keyasint"`
	Started  time.Time `cbor:"3,keyasint"`
	// Attempt counts how often the run has been continued.
	Attempt int `cbor:"4,keyasint,omitempty"`
	// Suspended is set while the run is saved for a reboot.
	Suspended bool `cbor:"5,keyasint,omitempty"`
	// Recoveries counts how often it has been continued after an interruption.
	Recoveries int `cbor:"6,keyasint,omitempty"`
	// Reported is set if the run was interrupted, and its report says so.
	Reported bool `cbor:"7,keyasint,omitempty"`
	// Report is the id of its report. It is Run until the run is interrupted; what
	// follows that is reported apart, so that the interruption stays on record.
	Report string `cbor:"8,keyasint"`
}

// report returns the beginning of the run's report.
func (a *active) report() *report.Report {
	r := &report.Report{Run: a.Report, Sequence: a.Sequence, Started: a.Started}
	if a.Run != a.Report {
		r.Continues = a.Run
	}
	return r
}

// slot is the folder of one assignment or live run, as one cycle has read it.
type slot struct {
	cache.Slot
	name   release.Slot
	ledger ledger
	// spareDir is empty unless the slot is an assignment's. spare is nil while none is stored there.
	spareDir string
	spare    *spare
	// isLedgerLost is set if the ledger had to be made anew.
	isLedgerLost bool
	// release is nil if none is installed.
	release *cache.Release
	// ran is set once this cycle has run the release.
	ran bool
}

func (s *slot) path(name string) string { return filepath.Join(s.Dir, name) }

// sequence returns the number of the installed release, or zero.
func (s *slot) sequence() uint64 {
	if s.release == nil {
		return 0
	}
	return s.release.Manifest.Sequence
}

// isDoneForGood reports whether a release is the installed one, is for one run only, and has had it.
func (s *slot) isDoneForGood(sequence uint64) bool {
	return s.release != nil && s.sequence() == sequence && s.release.Manifest.Terms.Once && s.ledger.Done == sequence
}

func (s *slot) save(flush bool) error {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	if err := save(s.path("ledger"), &s.ledger, flush); err != nil {
		return err
	}
	return s.saveSpare()
}

// slotNames returns the assignments that have a folder or a spare, in name order.
func (a *Agent) slotNames() (names []release.Slot) {
	folders, _ := os.ReadDir(a.path("assignments"))
	spares, _ := os.ReadDir(a.path("spares"))
	for _, entry := range slices.Concat(folders, spares) {
		if name := release.Slot(entry.Name()); name.Valid() {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
