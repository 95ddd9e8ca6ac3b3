// Package methods resolves x.name and x[key] as Jinja does, and holds the
// methods of Python's strings, lists, dicts, numbers and dates.
package methods

import (
	"strings"

	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

// Own returns an attribute proper: a method or property, never an item.
func Own(h py.Host, v value.Value, name string) (value.Value, bool) {
	if object, ok := v.(py.Object); ok {
		if found, ok := object.Attr(h, name); ok {
			return found, true
		}
	}
	var def *py.Def
	switch x := py.Basic(v).(type) {
	case *value.Dict:
		def = dictMethods()[name]
	case value.String:
		def = stringMethods()[name]
	case *value.List:
		if !x.Tuple || name == "index" || name == "count" {
			def = listMethods()[name]
		}
	case value.Bytes:
		def = bytesMethods()[name]
	case value.Int, value.BigInt, value.Bool, value.Float:
		return numberAttr(v, name)
	case value.Time:
		return timeAttr(x, name)
	case py.Duration:
		return durationAttr(x, name)
	case py.Range:
		return rangeAttr(x, name)
	}
	if def == nil {
		return nil, false
	}
	return &py.Bound{Def: def, Receiver: v}, true
}

// Attr returns v.name: the attribute, or else the item. What is missing is a marker.
func Attr(h py.Host, v value.Value, name string) (value.Value, error) {
	if found, ok := Own(h, v, name); ok {
		return found, nil
	}
	if d, ok := v.(*value.Dict); ok {
		if found, ok := d.Get(name); ok {
			return found, nil
		}
	}
	return Missing(h, v, value.Str(name))
}

// Item returns v[key]: the item, or else the attribute. What is missing is a marker.
func Item(h py.Host, v, key value.Value) (value.Value, error) {
	if d, ok := v.(*value.Dict); ok {
		if key, err := py.Key(key); err == nil {
			if found, ok := d.GetKey(key); ok {
				return found, nil
			}
		}
	} else if i, ok := py.AsInt(key); ok && !py.IsMarker(v) {
		if found, ok := py.At(v, int(i)); ok {
			return found, nil
		}
	}
	if name, ok := py.AsText(key); ok {
		if found, ok := Own(h, v, name); ok {
			return found, nil
		}
	}
	return Missing(h, v, key)
}

// Missing returns the marker for an attribute or item that v lacks.
func Missing(h py.Host, v, key value.Value) (value.Value, error) {
	switch v := v.(type) {
	case *py.Marker:
		return v, nil
	case py.Blank:
		return nil, v
	}
	if err := py.Check(key); err != nil {
		return nil, err
	}
	m := h.Undefined("")
	m.Name, m.Owner = value.Text(key), v.Type()
	if _, isText := py.AsText(key); !isText {
		m.Msg = "object of type '" + m.Owner + "' has no attribute " + value.Repr(key)
	} else if strings.HasPrefix(m.Name, "__") && strings.HasSuffix(m.Name, "__") {
		m.Msg = "access to attribute '" + m.Name + "' of '" + m.Owner + "' object is unsafe."
	}
	return m, nil
}

func bind(table map[string]*py.Def, receiver value.Value, name string) (value.Value, bool) {
	if def := table[name]; def != nil {
		return &py.Bound{Def: def, Receiver: receiver}, true
	}
	return nil, false
}

func rangeAttr(r py.Range, name string) (value.Value, bool) {
	switch name {
	case "start":
		return value.Int(r.Start), true
	case "stop":
		return value.Int(r.Stop), true
	case "step":
		return value.Int(r.Step), true
	case "index", "count":
		return bind(listMethods(), r, name)
	}
	return nil, false
}
