package gate

import (
	"slices"

	"krikri/internal/value"
	"krikri/protocol/play"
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
	// Rendered holds, for peers, what the templates among the host's variables come to.
	Rendered *value.Dict `cbor:"5,keyasint,omitempty"`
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
	v.Rendered = updated(v.Rendered, change.Rendered)
}

// IsEmpty reports whether v, which may be nil, changes nothing.
func (v *Values) IsEmpty() bool {
	return v == nil || (!v.ClearFacts && v.Facts.Len()+v.Included.Len()+v.Set.Len()+v.Rendered.Len() == 0)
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
	return &Values{Facts: f(v.Facts), Included: f(v.Included), Set: f(v.Set), ClearFacts: v.ClearFacts, Rendered: f(v.Rendered)}
}

// Shared returns the part of v that others may read. What is rendered takes the place of
// what is included, as it beats the same variables.
func (v *Values) Shared(sharing play.Sharing) *Values {
	shared := v.Map(sharing.Filter)
	if slices.Contains(sharing.Names, "ansible_facts") {
		shared.Facts = v.Facts
	}
	shared.Included.Update(shared.Rendered)
	shared.Rendered = nil
	return shared
}

// ForReader returns a peer's values without the secrets that a reader may not have.
func (v *Values) ForReader(readers play.SecretReaders, reader, peer string) *Values {
	kept := v.Map(func(vars *value.Dict) *value.Dict { return readers.Filter(reader, peer, vars) })
	if readers.Allows(reader, peer, "ansible_facts") {
		kept.Facts = v.Facts
	}
	return kept
}

// Without returns the part of v that a release does not share.
func (v *Values) Without(sharing play.Sharing) *Values {
	rest := v.Map(func(variables *value.Dict) *value.Dict {
		kept := value.NewDict()
		for name, each := range variables.Named() {
			if !sharing.Has(name) {
				kept.Set(name, each)
			}
		}
		return kept
	})
	if sharing.Has("ansible_facts") {
		rest.Facts = nil
	}
	return rest
}

// AsData returns v with no text trusted, as all that comes from another host must be. An
// included template becomes an error, unless RestoreTemplates finds its text.
func (v *Values) AsData() *Values {
	if v == nil {
		return nil
	}
	marked := *v
	marked.Included = withoutTemplates(v.Included)
	return marked.Map(value.DictAsData)
}
