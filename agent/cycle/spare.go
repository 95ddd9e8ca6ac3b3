package cycle

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/wire"
)

// A spare repeats, outside a slot's folder, what must not be forgotten if the slot's ledger
// or its whole folder is lost.
type spare struct {
	// Begun is the newest release of which a run has begun.
	Begun   uint64               `cbor:"1,keyasint,omitempty"`
	Pending []api.PendingHandler `cbor:"2,keyasint,omitempty"`
}

func (*spare) Format() wire.Format { return wire.Format{Name: "spare-ledger", Version: 1} }

func (l *ledger) spare() *spare {
	kept := &spare{Begun: max(l.Done, l.Unsettled), Pending: l.pendingHandlers()}
	if l.Active != nil {
		kept.Begun = max(kept.Begun, l.Active.Sequence)
	}
	return kept
}

// loadSpare returns nil if a slot has no spare that can be read.
func (a *Agent) loadSpare(name release.Slot) *spare {
	var kept spare
	if found, _ := load(a.path("spares", string(name)), &kept); !found {
		return nil
	}
	return &kept
}

// saveSpare brings the slot's spare up to date with its ledger. It writes only if they differ.
func (s *slot) saveSpare() error {
	kept := s.ledger.spare()
	isCurrent := s.spare != nil && s.spare.Begun == kept.Begun && slices.Equal(s.spare.Pending, kept.Pending)
	if s.spareDir == "" || isCurrent {
		return nil
	}
	if err := os.MkdirAll(s.spareDir, 0o700); err != nil {
		return err
	}
	if err := save(filepath.Join(s.spareDir, string(s.name)), kept, true); err != nil {
		return err
	}
	s.spare = kept
	return nil
}

// loadLedger reads the slot's ledger, once its release has been read. If the ledger is lost or
// damaged, the error says so, and the slot has one that assumes no less than may have happened.
func (s *slot) loadLedger() error {
	found, err := load(s.path("ledger"), &s.ledger)
	isNew := err == nil && s.spare == nil && s.release == nil
	if found || isNew || (err == nil && s.spareDir == "") {
		return nil
	}
	s.ledger = ledger{Unsettled: s.sequence()}
	if s.spare != nil {
		s.ledger = ledger{Unsettled: s.spare.Begun, Pending: s.spare.Pending}
	}
	if err == nil {
		err = errors.New("its ledger is missing")
	}
	return fmt.Errorf("the record of the runs of %s is lost: %w", s.name, err)
}
