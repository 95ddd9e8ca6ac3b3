package gate

import (
	"slices"

	"krikri/internal/value"
	"krikri/protocol/play"
	"krikri/protocol/wire"
)

// Values is what tasks have learnt or set on one host, or a change to that.
type Values struct {
	// Facts holds facts under the names that their modules gave them.
	Facts *value.Dict `cbor:"1,keyasint,omitempty"`
	// Included holds the variables from include_vars.
	Included *value.Dict `cbor:"2,keyasint,omitempty"`
	// Set holds the variables from set_fact and register.
	Set *value.Dict `cbor:"3,keyasint,omitempty"`
	// ClearFacts drops the facts known before this change.
	ClearFacts bool `cbor:"4,keyasint,omitempty"`
}

// Apply makes a change to v.
func (v *Values) Apply(change *Values) {
	if change == nil {
		return
	}
	if change.ClearFacts {
		v.Facts = nil
		v.ClearFacts = true
	}
	v.Facts = updated(v.Facts, change.Facts)
	v.Included = updated(v.Included, change.Included)
	v.Set = updated(v.Set, change.Set)
}

func updated(base, change *value.Dict) *value.Dict {
	if change.Len() == 0 {
		return base
	}
	if base == nil {
		base = value.NewDict()
	}
	return base.Update(change)
}

// Map returns v with each of its dicts passed through f.
func (v *Values) Map(f func(*value.Dict) *value.Dict) *Values {
	if v == nil {
		return nil
	}
	return &Values{Facts: f(v.Facts), Included: f(v.Included), Set: f(v.Set), ClearFacts: v.ClearFacts}
}

// Shared returns the part of v that others may read.
func (v *Values) Shared(sharing play.Sharing) *Values {
	shared := v.Map(sharing.Filter)
	if slices.Contains(sharing.Names, "ansible_facts") {
		shared.Facts = v.Facts
	}
	return shared
}

// AsData returns v with no text trusted, as all that comes from another host must be.
func (v *Values) AsData() *Values { return v.Map(value.DictAsData) }

// SharedFormat is the format of what a run leaves for its peers at its end: Values by identity.
var SharedFormat = wire.Format{Name: "shared-values", Version: 1}
