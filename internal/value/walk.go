package value

import "krikri/internal/diag"

// AsData returns a copy of v in which no text is trusted. Secret marks stay.
func AsData(v Value) Value {
	switch v := v.(type) {
	case String:
		return Str(v.Text)
	case Secret:
		return Secret{AsData(v.Value)}
	case *List:
		items := make([]Value, v.Len())
		for i, item := range v.Items() {
			items[i] = AsData(item)
		}
		return &List{items: items, Tuple: v.Tuple}
	case *Dict:
		return DictAsData(v)
	}
	return v
}

// DictAsData is AsData for a dict, which may be nil.
func DictAsData(d *Dict) *Dict {
	if d == nil {
		return nil
	}
	out := NewDict()
	for key, v := range d.All() {
		out.SetKey(AsData(key), AsData(v))
	}
	return out
}

// Contains reports whether match holds for v or for any value within it.
// Keys are not visited.
func Contains(v Value, match func(Value) bool) bool {
	if match(v) {
		return true
	}
	var inner []Value
	switch v := v.(type) {
	case Secret:
		return Contains(v.Value, match)
	case *List:
		inner = v.Items()
	case *Dict:
		inner = v.Values()
	}
	for _, item := range inner {
		if Contains(item, match) {
			return true
		}
	}
	return false
}

// EachHeld calls visit with each value within v that is no container. It resolves nothing, so
// of a lazy view it visits the stored values that have not been read yet.
func EachHeld(v Value, visit func(Value)) {
	seen := map[Value]bool{}
	var walk func(Value)
	walk = func(v Value) {
		var inner []Value
		switch v := v.(type) {
		case Secret:
			walk(v.Value)
			return
		case *List:
			if v != nil {
				inner = v.items
			}
		case *Dict:
			if v != nil {
				inner = v.vals
			}
		default:
			visit(v)
			return
		}
		// A template can make a container hold itself.
		if seen[v] {
			return
		}
		seen[v] = true
		for _, item := range inner {
			walk(item)
		}
	}
	walk(v)
}

// HasSecret reports whether v, or any value within it, is secret.
func HasSecret(v Value) bool {
	return Contains(v, func(v Value) bool {
		_, secret := v.(Secret)
		return secret
	})
}

// HasTemplate reports whether v, or any value within it, is a template.
func HasTemplate(v Value) bool {
	return Contains(v, func(v Value) bool {
		s, ok := v.(String)
		return ok && s.IsTemplate()
	})
}

// Merge returns over laid on under as hash_behaviour=merge does it: two dicts
// merge key by key at every depth, and otherwise over wins. Neither is changed.
func Merge(under, over Value) Value {
	a, underSecret := Reveal(under)
	b, overSecret := Reveal(over)
	low, lowIsDict := a.(*Dict)
	high, highIsDict := b.(*Dict)
	if !lowIsDict || !highIsDict {
		return over
	}
	out := low.Clone()
	for key, v := range high.All() {
		if old, ok := out.GetKey(key); ok {
			v = Merge(old, v)
		}
		out.SetKey(key, v)
	}
	if underSecret || overSecret {
		return Secret{out}
	}
	return out
}

// Trust returns a copy of v whose text is the author's, written at a place.
func Trust(v Value, at diag.Pos) Value {
	switch v := v.(type) {
	case String:
		return Trusted(v.Text, at)
	case *List:
		out := NewList()
		for _, item := range v.Items() {
			out.Append(Trust(item, at))
		}
		return out
	case *Dict:
		out := NewDict()
		for key, item := range v.All() {
			out.SetKey(key, Trust(item, at))
		}
		return out
	}
	return v
}

// At returns what nested dicts hold under some keys, or nil.
func At(v Value, keys ...string) Value {
	for _, key := range keys {
		dict, _ := v.(*Dict)
		inner, ok := dict.Get(key)
		if v = inner; !ok {
			return nil
		}
	}
	return v
}

// Rewrite returns a copy of v with each value that is no container passed through change.
// path holds the keys and indexes that lead to that value.
func Rewrite(v Value, change func(v Value, path []Value) Value) Value { return rewrite(v, nil, change) }

func rewrite(v Value, path []Value, change func(Value, []Value) Value) Value {
	switch v := v.(type) {
	case Secret:
		return MarkSecret(rewrite(v.Value, path, change))
	case *List:
		items := make([]Value, v.Len())
		for i, item := range v.Items() {
			items[i] = rewrite(item, append(path, Int(i)), change)
		}
		return &List{items: items, Tuple: v.Tuple}
	case *Dict:
		out := NewDict()
		for key, item := range v.All() {
			out.SetKey(key, rewrite(item, append(path, key), change))
		}
		return out
	}
	return change(v, path)
}

// Within returns what some keys and indexes lead to within v, with no mark of a secret, or None.
func Within(v Value, path []Value) Value {
	v, _ = Reveal(v)
	if len(path) == 0 {
		return v
	}
	switch v := v.(type) {
	case *Dict:
		item, _ := v.GetKey(path[0])
		return Within(item, path[1:])
	case *List:
		if i, isIndex := path[0].(Int); isIndex && i >= 0 && int(i) < v.Len() {
			return Within(v.Items()[i], path[1:])
		}
	}
	return None
}
