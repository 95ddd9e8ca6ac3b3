package gate

import (
	"cmp"
	"slices"

	"krikri/internal/value"
	"krikri/protocol/play"
	"krikri/protocol/wire"
)

// A Moment is a place in a playbook. With no position it is the start of a play.
type Moment struct {
	Play int      `cbor:"1,keyasint,omitempty"`
	At   Position `cbor:"2,keyasint,omitempty"`
}

// Compare orders two moments.
func (m Moment) Compare(other Moment) int {
	return cmp.Or(cmp.Compare(m.Play, other.Play), m.At.Compare(other.At))
}

// A Step is a change to one host's values, with the moment of the task that made it. It
// may hold the changes of later tasks too, if no host can look in between.
type Step struct {
	Moment Moment `cbor:"1,keyasint,omitzero"`
	// Of is the host whose values change. That is one of the sender's identities, unless
	// Given says that delegate_facts has set them.
	Of     string  `cbor:"2,keyasint,omitempty"`
	Given  bool    `cbor:"3,keyasint,omitempty"`
	Values *Values `cbor:"4,keyasint,omitempty"`
	// Skipped names variables whose set_fact the run has skipped. What earlier runs set them to no longer counts.
	Skipped []string `cbor:"5,keyasint,omitempty"`
}

// An Exit says after which task a host has left a play before its end.
type Exit struct {
	Moment Moment `cbor:"1,keyasint,omitzero"`
	// Failed is set if the host has failed or was unreachable, and so is out of later plays too.
	Failed bool `cbor:"2,keyasint,omitempty"`
}

// SharedFormat is the format of Histories.
var SharedFormat = wire.Format{Name: "shared-values", Version: 1}

// Histories holds what one agent has shared under one assignment, by identity.
type Histories map[string]*History

// A History is what peers can know of one host's values while it is not running.
type History struct {
	// Values holds what is known with no moment, as from former releases. It counts only
	// for a reader that is beyond where the steps reach.
	Values
	// Steps holds, in order, what the host's runs of Release have done.
	Release uint64 `cbor:"10,keyasint,omitempty"`
	Steps   []Step `cbor:"11,keyasint,omitempty"`
	// Reached is how far one of those runs has come without failing.
	Reached Moment `cbor:"12,keyasint,omitzero"`
	// Partial is set if the latest run ended early, and Failed if it failed.
	Partial bool `cbor:"13,keyasint,omitempty"`
	Failed  bool `cbor:"14,keyasint,omitempty"`
	// Given holds what other hosts' tasks last set on the host.
	Given *Values `cbor:"15,keyasint,omitempty"`
	// Shared says which variables the host's runs have told of.
	Shared play.Sharing `cbor:"16,keyasint,omitzero"`
	// Changes holds what the host's runs last did to the inventory.
	Changes []InventoryChange `cbor:"17,keyasint,omitempty"`
}

// Forget drops the variables that the steps of a later run have skipped.
func (h *History) Forget(later []Step) {
	for _, step := range later {
		for _, name := range step.Skipped {
			h.forget(name)
		}
	}
}

func (h *History) forget(name string) {
	all := []*Values{&h.Values}
	for _, step := range h.Steps {
		all = append(all, step.Values)
	}
	for _, values := range all {
		if values != nil && values.Set.Has(name) {
			values.Set.Delete(name)
		}
	}
}

// ReadHistories decodes histories. What cannot be read counts as never sent.
func ReadHistories(data []byte) Histories {
	histories := Histories{}
	if SharedFormat.Unmarshal(data, &histories) != nil || histories == nil {
		return Histories{}
	}
	return histories
}

// Of returns the history of an identity, which it adds if there is none.
func (all Histories) Of(identity string) *History {
	if all[identity] == nil {
		all[identity] = &History{}
	}
	return all[identity]
}

// Latest returns the values as they were when the host last ended a run.
func (h *History) Latest() *Values {
	latest := &Values{}
	latest.Apply(&h.Values)
	for _, step := range h.Steps {
		latest.Apply(step.Values)
	}
	return latest
}

// Add takes in a later run, whose release shares some variables. A run that ended early
// erases nothing. A whole one erases only what it could have shared, since readers on
// other releases may want the rest.
func (h *History) Add(run *History, sharing play.Sharing) {
	if run.Release != 0 && run.Release < h.Release {
		return
	}
	if run.Release != h.Release {
		h.restart(h.Latest(), run.Release)
	}
	if !run.Partial {
		h.restart(h.Without(sharing), run.Release)
	}
	h.Forget(run.Steps)
	h.Apply(&run.Values)
	h.Steps = MergeSteps(h.Steps, run.Steps)
	h.Partial = run.Partial
	h.Failed = run.Failed
	if run.Reached.Compare(h.Reached) > 0 {
		h.Reached = run.Reached
	}
}

// restart drops the steps, and has some values lie under those of a release.
func (h *History) restart(values *Values, release uint64) {
	*h = History{Values: *values, Release: release, Given: h.Given, Shared: h.Shared, Changes: h.Changes}
}

// MergeSteps returns the steps of two runs of one identity in order. At one moment, the
// newer run's prevail.
func MergeSteps(older, newer []Step) (merged []Step) {
	all := slices.Concat(older, newer)
	slices.SortStableFunc(all, func(a, b Step) int { return a.Moment.Compare(b.Moment) })
	for _, step := range all {
		if len(merged) == 0 || merged[len(merged)-1].Moment.Compare(step.Moment) != 0 {
			merged = append(merged, Step{Moment: step.Moment, Values: &Values{}})
		}
		merged[len(merged)-1].Values.Apply(step.Values)
	}
	return merged
}

// Like returns those of the values whose names another has. Either may be nil.
func (v *Values) Like(other *Values) *Values {
	if v == nil || other == nil {
		return &Values{}
	}
	var names []string
	for _, variables := range []*value.Dict{other.Facts, other.Included, other.Set} {
		for name := range variables.Named() {
			names = append(names, name)
		}
	}
	return v.Map(play.Sharing{Names: names}.Filter)
}
