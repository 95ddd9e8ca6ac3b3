package jinja

import (
	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

// output gathers what a template or macro writes. One value keeps its type,
// several are joined as text, and none gives None.
type output struct {
	resolver value.Resolver
	notes    *lenience
	// muted is set once a template extends another.
	muted bool
	count int
	first value.Value
	text  []byte
	// failure is the first marker that was written, which is then the result.
	failure *py.Marker
}

func (o *output) add(v value.Value) error {
	if value.IsNone(v) {
		return nil
	}
	if o.count++; o.count == 1 {
		o.first = v
		return nil
	}
	if o.count == 2 {
		o.text = make([]byte, 0, 64)
		if err := o.write(o.first); err != nil {
			return err
		}
	}
	return o.write(v)
}

func (o *output) addResult(v value.Value, err error) error {
	if err != nil {
		return err
	}
	return o.add(v)
}

func (o *output) write(v value.Value) (err error) {
	var text string
	switch x := v.(type) {
	case value.String:
		text = x.Text
	case value.Bytes:
		text = string(x)
	case value.OmitType:
	default:
		f := finisher{resolver: o.resolver, rendered: true, notes: o.notes}
		if v, err = f.finish(v, 0); err == nil {
			text, err = py.Text(v)
		}
	}
	if err != nil {
		m := asMarker(err)
		if m == nil {
			return err
		} else if o.failure == nil {
			o.failure = m
		}
	}
	if err := py.CheckText(float64(len(o.text) + len(text))); err != nil {
		return err
	}
	o.text = append(o.text, text...)
	return nil
}

func (o *output) value() value.Value {
	switch {
	case o.failure != nil:
		return o.failure
	case o.count == 0:
		return value.None
	case o.count == 1:
		return o.first
	}
	return value.Str(string(o.text))
}
