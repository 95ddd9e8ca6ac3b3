package value

import (
	"iter"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"

	"krikri/internal/diag"
)

// indexFrom is the size from which a hash table beats scanning the keys.
const indexFrom = 24

// Dict is Python's dict: ordered, and with 1, 1.0 and True as one key.
// A nil *Dict reads as empty.
type Dict struct {
	Origin *diag.Pos
	// Unlisted holds keys that can be read, but that iteration leaves out, as
	// hostvars does with the implicit localhost.
	Unlisted *Dict

	keys  []Value
	ids   []string
	index map[string]int
	vals  []Value
	// A lazy view shares its source's keys until they change, and its values
	// until it first resolves one.
	sharedKeys bool
	resolver   Resolver
	resolved   []bool
	// unread is set until the keys of an OnDemand dict have been listed.
	unread Entries
}

// Entries holds the stored values of a dict whose keys cost something to list.
type Entries interface {
	Lookup(name string) (Value, bool)
	Names() []string
}

// OnDemand returns a lazy view of entries. It lists them only for what needs all its keys.
func OnDemand(entries Entries, r Resolver) *Dict { return &Dict{unread: entries, resolver: r} }

// list takes in the keys of an OnDemand dict. It does nothing to any other.
func (d *Dict) list() {
	if d == nil || d.unread == nil {
		return
	}
	entries := d.unread
	d.unread = nil
	for _, name := range entries.Names() {
		i := d.add(stringID(name), Str(name))
		d.vals[i] = Deferred(func() Value {
			v, _ := entries.Lookup(name)
			return v
		})
		d.resolved[i] = false
	}
}

// NewDict returns an empty dict.
func NewDict() *Dict { return &Dict{} }

func (*Dict) Type() string { return "dict" }

// keyID returns text that is the same for keys that are equal. A string is its
// own; the others start with a NUL, and a string that does so gets a second.
func keyID(key Value) string {
	switch k := key.(type) {
	case String:
		return stringID(k.Text)
	case Bool:
		if k {
			return "\x001"
		}
		return "\x000"
	case Float:
		if f := float64(k); f == math.Trunc(f) && !math.IsInf(f, 0) {
			whole, _ := big.NewFloat(f).Int(nil)
			return "\x00" + whole.String()
		}
	}
	return "\x00" + Repr(key)
}

func stringID(text string) string {
	if strings.HasPrefix(text, "\x00") {
		return "\x00" + text
	}
	return text
}

func (d *Dict) find(id string) int {
	if d == nil {
		return -1
	}
	if d.index == nil {
		return slices.Index(d.ids, id)
	}
	if i, ok := d.index[id]; ok {
		return i
	}
	return -1
}

// Lazy returns a view of d whose values pass through r when first read.
// Changes to the view never reach d.
func (d *Dict) Lazy(r Resolver) *Dict {
	d.list()
	return &Dict{Origin: d.Origin, Unlisted: d.Unlisted, keys: d.keys, ids: d.ids, index: d.index, vals: d.Values(), sharedKeys: true, resolver: r}
}

// Len returns the number of keys.
func (d *Dict) Len() int {
	if d == nil {
		return 0
	}
	d.list()
	return len(d.keys)
}

func (d *Dict) at(i int) Value {
	v := d.vals[i]
	if d.resolver == nil || (d.resolved != nil && d.resolved[i]) || Inert(v) {
		return v
	}
	d.detach()
	v = d.resolver.Resolve(v)
	d.vals[i], d.resolved[i] = v, true
	return v
}

func (d *Dict) detach() {
	if d.resolver != nil && d.resolved == nil {
		d.vals, d.resolved = slices.Clone(d.vals), make([]bool, len(d.vals))
	}
}

func (d *Dict) ownKeys() {
	if d.sharedKeys {
		d.keys, d.ids, d.index, d.sharedKeys = slices.Clone(d.keys), slices.Clone(d.ids), maps.Clone(d.index), false
	}
}

// Get returns the value of a string key.
func (d *Dict) Get(key string) (Value, bool) { return d.get(stringID(key)) }

// GetKey returns the value of a key of any type.
func (d *Dict) GetKey(key Value) (Value, bool) { return d.get(keyID(key)) }

func (d *Dict) get(id string) (Value, bool) {
	if d != nil && d.unread != nil {
		v, ok := d.unread.Lookup(id)
		if !ok {
			return None, false
		}
		return d.resolver.Resolve(v), true
	}
	if i := d.find(id); i >= 0 {
		return d.at(i), true
	}
	if d == nil || d.Unlisted == nil {
		return None, false
	}
	v, ok := d.Unlisted.get(id)
	if ok && d.resolver != nil {
		v = d.resolver.Resolve(v)
	}
	return v, ok
}

// Has reports whether a string key is present, without resolving its value.
func (d *Dict) Has(key string) bool { return d.has(stringID(key)) }

// HasKey is Has for a key of any type.
func (d *Dict) HasKey(key Value) bool { return d.has(keyID(key)) }

func (d *Dict) has(id string) bool {
	if d != nil && d.unread != nil {
		_, ok := d.unread.Lookup(id)
		return ok
	}
	return d.find(id) >= 0 || (d != nil && d.Unlisted.find(id) >= 0)
}

// Set gives a string key a value and returns d. A known key keeps its place.
func (d *Dict) Set(key string, v Value) *Dict { return d.set(stringID(key), nil, key, v) }

// SetKey is Set for a key of any type.
func (d *Dict) SetKey(key, v Value) *Dict { return d.set(keyID(key), key, "", v) }

// set takes a nil key to be text, which it makes a value only if that is new.
func (d *Dict) set(id string, key Value, text string, v Value) *Dict {
	d.list()
	d.detach()
	i := d.find(id)
	if i < 0 {
		if key == nil {
			key = Str(text)
		}
		i = d.add(id, key)
	}
	d.vals[i] = v
	if d.resolver != nil {
		d.resolved[i] = true
	}
	return d
}

func (d *Dict) add(id string, key Value) int {
	d.ownKeys()
	i := len(d.keys)
	if cap(d.keys) == 0 {
		d.reserve(4)
	}
	d.keys, d.ids, d.vals = append(d.keys, key), append(d.ids, id), append(d.vals, nil)
	if d.resolver != nil {
		d.resolved = append(d.resolved, true)
	}
	if d.index != nil {
		d.index[id] = i
	} else if len(d.ids) >= indexFrom {
		d.reindex()
	}
	return i
}

// reserve makes room for n entries in an empty dict.
func (d *Dict) reserve(n int) {
	both := make([]Value, 2*n)
	d.keys, d.vals, d.ids = both[:0:n], both[n:n], make([]string, 0, n)
}

func (d *Dict) reindex() {
	d.index = make(map[string]int, len(d.ids))
	for i, id := range d.ids {
		d.index[id] = i
	}
}

// Delete removes a string key, and reports whether it was present.
func (d *Dict) Delete(key string) bool { return d.DeleteKey(Str(key)) }

// DeleteKey is Delete for a key of any type.
func (d *Dict) DeleteKey(key Value) bool {
	d.list()
	i := d.find(keyID(key))
	if i < 0 {
		return false
	}
	d.detach()
	d.ownKeys()
	d.keys, d.ids, d.vals = slices.Delete(d.keys, i, i+1), slices.Delete(d.ids, i, i+1), slices.Delete(d.vals, i, i+1)
	if d.resolver != nil {
		d.resolved = slices.Delete(d.resolved, i, i+1)
	}
	if d.index != nil {
		d.reindex()
	}
	return true
}

// Keys returns the keys in order. The caller must not change the slice.
func (d *Dict) Keys() []Value {
	if d == nil {
		return nil
	}
	d.list()
	return d.keys
}

// Values returns the values in order. The caller must not change the slice.
func (d *Dict) Values() []Value {
	if d == nil {
		return nil
	}
	d.list()
	if d.resolver != nil {
		for i := range d.vals {
			d.at(i)
		}
	}
	return d.vals
}

// All yields the keys and values in order.
func (d *Dict) All() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		for i := 0; i < d.Len(); i++ { //nolint:intrange // The caller may remove keys on the way.
			if !yield(d.keys[i], d.at(i)) {
				return
			}
		}
	}
}

// Named yields the keys, as text, and the values in order.
func (d *Dict) Named() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for key, v := range d.All() {
			if !yield(Text(key), v) {
				return
			}
		}
	}
}

// Clone returns a shallow copy, which is lazy if d is. It is never nil.
func (d *Dict) Clone() *Dict {
	if d == nil {
		return NewDict()
	}
	d.list()
	c := *d
	c.reserve(len(d.keys) + 2) // most copies are made to be added to
	c.keys, c.vals, c.ids = append(c.keys, d.keys...), append(c.vals, d.vals...), append(c.ids, d.ids...)
	c.index, c.resolved, c.sharedKeys = maps.Clone(d.index), slices.Clone(d.resolved), false
	return &c
}

// Update sets every key of other in d, and returns d.
func (d *Dict) Update(other *Dict) *Dict {
	for key, v := range other.All() {
		d.SetKey(key, v)
	}
	return d
}

// IsLazy reports whether d is a view.
func (d *Dict) IsLazy() bool { return d.resolver != nil }
