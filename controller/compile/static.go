package compile

import (
	"slices"

	"krikri/internal/jinja"
	"krikri/internal/value"
)

// Layers is a scope made of others. The first that has a variable counts.
type Layers []jinja.Scope

// Lookup returns a variable from the first layer that has it.
func (l Layers) Lookup(name string) (value.Value, bool) {
	for _, scope := range l {
		if v, ok := scope.Lookup(name); ok {
			return v, true
		}
	}
	return nil, false
}

// Names lists the variables of all layers, sorted.
func (l Layers) Names() (names []string) {
	for _, scope := range l {
		names = append(names, scope.Names()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// staticValue renders what must be known before any host runs.
func (p *Play) staticValue(written value.Value, at *place) (value.Value, error) {
	if !value.HasTemplate(written) {
		return written, nil
	}
	p.staticNames++
	scope := p.outermost(at.static, p.Dir, at.role)
	return p.renderer.Context(scope).Resolve(written)
}

func (p *Play) staticText(written value.Value, at *place) (string, error) {
	v, err := p.staticValue(written, at)
	if err != nil {
		return "", err
	}
	return value.Text(v), nil
}

// staticBool renders one of the play's own boolean keywords.
func (p *Play) staticBool(key string, otherwise bool) (bool, error) {
	written := get(p.keys, key)
	v, err := p.renderer.Context(p.Static).Resolve(written)
	if err != nil {
		return false, keywordError(err, key, written)
	}
	if value.IsNone(v) || value.IsOmit(v) {
		return otherwise, nil
	}
	truth, ok := value.ParseBool(v)
	if !ok {
		return false, keywordError(parseError(value.OriginOf(written), "The value %s could not be converted to 'bool'.", value.Repr(v)), key, written)
	}
	return truth, nil
}
