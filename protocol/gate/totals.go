package gate

import (
	"krikri/internal/jinja/py"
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
	if total, err := py.Binary("+", old, v); err == nil {
		return total
	}
	return value.Merge(old, v)
}
