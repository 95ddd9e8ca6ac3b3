package gate

import (
	"slices"

	"krikri/internal/value"
)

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
