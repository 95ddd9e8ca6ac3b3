package peers

import (
	"slices"

	"krikri/protocol/gate"
)

// Progress is the fleet's part of a saved run's progress. The executor embeds it among
// its own fields, so the two share one set of keys.
type Progress struct {
	Begun          bool                    `cbor:"1,keyasint,omitempty"`
	NextPlay       int                     `cbor:"2,keyasint,omitempty"`
	Changes        []gate.InventoryChange  `cbor:"9,keyasint,omitempty"`
	DelegatedFacts map[string]*gate.Values `cbor:"11,keyasint,omitempty"`
	timelineProgress
	// Now is the moment of the current task.
	Now gate.Moment `cbor:"22,keyasint,omitzero"`
}

// State is the rest of what the fleet saves. It is embedded as Progress is.
type State struct {
	// View is nil if it is that of the state before.
	View    *gate.View          `cbor:"2,keyasint,omitempty"`
	Members map[string][]string `cbor:"3,keyasint,omitempty"`
	News    gate.News           `cbor:"4,keyasint,omitzero"`
}

// Save returns what Restore needs. Unless it is to be whole, it builds on what it returned before.
func (f *Fleet) Save(whole bool) (Progress, State) {
	view := f.View
	progress := Progress{Begun: f.playlist.begun, NextPlay: f.playlist.next, Changes: view.changes, DelegatedFacts: view.delegatedFacts}
	progress.timelineProgress = f.timeline
	progress.Now = f.News.now
	state := State{Members: view.members, News: f.News.unsent()}
	if whole || !sameView(view.current, view.saved) {
		state.View = new(view.current)
	}
	view.saved = view.current
	return progress, state
}

// sameView compares the graph and the variables by identity, since a reply replaces them whole.
func sameView(a, b gate.View) bool {
	sameHosts := slices.Equal(a.All, b.All) && slices.Equal(a.Batch, b.Batch) && slices.Equal(a.Out, b.Out)
	return sameHosts && a.Graph == b.Graph && a.Inventory == b.Inventory
}

// Restore brings a new fleet to a saved state. It is called for a whole state, and then
// for each that was saved after it.
func (f *Fleet) Restore(progress Progress, state State) {
	f.playlist.begun = progress.Begun
	f.playlist.next = progress.NextPlay
	f.timeline = progress.timelineProgress
	f.News.now = progress.Now
	f.News.replace(state.News)

	view := f.View
	view.changes = progress.Changes
	view.delegatedFacts = progress.DelegatedFacts
	view.members = state.Members
	if state.View != nil {
		view.current = *state.View
	}
	view.inventoryChanged()
}
