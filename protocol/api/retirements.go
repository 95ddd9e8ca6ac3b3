package api

import (
	"cmp"
	"slices"

	"krikri/protocol/release"
)

// MaxRetirements bounds a list of retirements. The oldest are left out.
const MaxRetirements = 1000

// Retirement says that the releases of a slot, up to a number, have been taken from a host.
type Retirement struct {
	Slot     release.Slot `cbor:"1,keyasint"`
	Sequence uint64       `cbor:"2,keyasint"`
}

// Retirements has at most one retirement for each slot, the newest first.
type Retirements []Retirement

// Covers reports whether a release of a slot is retired.
func (all Retirements) Covers(slot release.Slot, sequence uint64) bool {
	return slices.ContainsFunc(all, func(r Retirement) bool { return r.Slot == slot && sequence <= r.Sequence })
}

// With returns the retirements of both lists.
func (all Retirements) With(more Retirements) (merged Retirements) {
	both := slices.Concat(all, more)
	slices.SortFunc(both, func(a, b Retirement) int { return cmp.Compare(b.Sequence, a.Sequence) })
	listed := map[release.Slot]bool{}
	for _, r := range both {
		if !listed[r.Slot] && len(merged) < MaxRetirements {
			listed[r.Slot] = true
			merged = append(merged, r)
		}
	}
	return merged
}
