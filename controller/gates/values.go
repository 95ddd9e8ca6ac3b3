package gates

import (
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// Values holds the facts and variables of one host that its peers may come to read.
// Its keys are those that it has within the stored record of a host.
type Values struct {
	// Own holds what the host's current run has learnt and set. It is keyed by identity:
	// the host's name, or localhost if the host acts as the control machine.
	Own map[string]*gate.Values `cbor:"12,keyasint,omitempty"`
	// FromPeers holds what other hosts' tasks have set on it, if it is not in step with them.
	FromPeers *gate.Values `cbor:"13,keyasint,omitempty"`
}

// Add applies a change to the values of one identity.
func (v *Values) Add(identity string, change *gate.Values) {
	if v.Own == nil {
		v.Own = map[string]*gate.Values{}
	}
	if v.Own[identity] == nil {
		v.Own[identity] = &gate.Values{}
	}
	v.Own[identity].Apply(change)
}

// AddNews applies the changes that the host has sent with a request.
func (v *Values) AddNews(news gate.News) {
	for identity, change := range news.Values {
		v.Add(identity, change)
	}
}

// AddFromPeer applies a change by a host that is not in step with this one. Nobody can
// tell which of the two came first in the play, so the host's own values prevail.
func (v *Values) AddFromPeer(change *gate.Values) {
	if v.FromPeers == nil {
		v.FromPeers = &gate.Values{}
	}
	v.FromPeers.Apply(change)
}

// Of returns the values of one identity, laid over earlier, which may be nil.
func (v *Values) Of(identity string, earlier *gate.Values) *gate.Values {
	all := &gate.Values{}
	all.Apply(earlier)
	all.Apply(v.FromPeers)
	all.Apply(v.Own[identity])
	return all
}

// Shared returns as much of Of as an enrolled host may read: the variables that the
// plays read through hostvars, as data.
func (v *Values) Shared(identity string, earlier *gate.Values, sharing play.Sharing) *gate.Values {
	return v.Of(identity, earlier).Shared(sharing).AsData()
}
