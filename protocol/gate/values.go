package gate

import (
	"slices"

	"krikri/internal/value"
	"krikri/protocol/play"
	"krikri/protocol/wire"
)

// Values is what tasks have learnt or set on one host, or a change to that.
type Values struct {
	Facts    *value.Dict `cbor:"1,keyasint,omitempty"` // under the names that the modules gave
	Included *value.Dict `cbor:"2,keyasint,omitempty"` // from include_vars
	Set      *value.Dict `cbor:"3,keyasint,omitempty"` // from set_fact and register
	// ClearFacts drops the facts known before this change.
	ClearFacts bool `cbor:"4,keyasint,omitempty"`
}

// Apply makes a change to v.
func (v *Values) Apply(change *Values) {
	if change == nil {
		return
	}
	if change.ClearFacts {
		v.Facts, v.ClearFacts = nil, true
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

// Totals holds what set_stats has gathered, by host. The whole run's are under
// the empty name.
type Totals map[string]*value.Dict

// Add counts one call of set_stats on a host.
func (t Totals) Add(host string, total Total) {
	if !total.PerHost {
		host = ""
	}
	t[host] = t[host].Clone()
	for key, v := range total.Data.All() {
		if old, ok := t[host].GetKey(key); ok && !total.Replace {
			v = sum(old, v)
		}
		t[host].SetKey(key, v)
	}
}

// sum adds two values of one type. Of two types, the first stays.
func sum(old, v value.Value) value.Value {
	if old.Type() != v.Type() {
		return old
	}
	switch a := old.(type) {
	case value.Int:
		b, _ := v.(value.Int)
		return a + b
	case value.Float:
		b, _ := v.(value.Float)
		return a + b
	case value.String:
		return value.Str(a.Text + value.Text(v))
	case *value.List:
		b, _ := v.(*value.List)
		return value.NewList(slices.Concat(a.Items(), b.Items())...)
	}
	return value.Merge(old, v)
}

// SharedFormat is the format of a run's last word to its peers: Values by identity.
var SharedFormat = wire.Format{Name: "shared-values", Version: 1}
