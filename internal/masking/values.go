package masking

import (
	"krikri/internal/diag"
	"krikri/internal/value"
)

// A Clearer returns a text without the secrets that it knows of.
type Clearer func(text string) string

// Value returns a copy of a value in which every text, key and number has been cleared.
func (c Clearer) Value(v value.Value) value.Value {
	switch v := v.(type) {
	case value.String:
		if cleared := c(v.Text); cleared != v.Text {
			return value.Str(cleared)
		}
	case value.Bytes:
		if cleared := c(string(v)); cleared != string(v) {
			return value.Bytes(cleared)
		}
	case value.Int, value.BigInt, value.Float:
		if text := value.Text(v); len(text) > 2 && c(text) != text {
			return value.Str(Mask)
		}
	case value.Secret:
		return value.Str(Mask)
	case *value.List:
		items := make([]value.Value, v.Len())
		for i, item := range v.Items() {
			items[i] = c.Value(item)
		}
		return value.NewList(items...)
	case *value.Dict:
		return c.Dict(v)
	}
	return v
}

// Dict is Value for a dict, which may be nil.
func (c Clearer) Dict(d *value.Dict) *value.Dict {
	if d == nil {
		return nil
	}
	out := value.NewDict()
	for key, item := range d.All() {
		out.SetKey(c.Value(key), c.Value(item))
	}
	return out
}

// Fields is Dict for a result, whose own keys stay as they are.
func (c Clearer) Fields(d *value.Dict) *value.Dict {
	if d == nil {
		return nil
	}
	out := value.NewDict()
	for key, item := range d.All() {
		if !isFieldName[value.Text(key)] {
			key = c.Value(key)
		}
		out.SetKey(key, c.Value(item))
	}
	return out
}

// isFieldName holds the keys of results and diffs that programs look for, and that a vault may hold as plain words.
var isFieldName = map[string]bool{"changed": true, "failed": true, "before": true, "reason": true, "stdout": true, "stderr": true, "results": true}

// Error returns a cleared copy of an error, which may be nil. Its places stay.
func (c Clearer) Error(e *diag.Error) *diag.Error {
	if e == nil {
		return nil
	}
	return &diag.Error{Kind: e.Kind, Msg: c(e.Msg), Origin: e.Origin, Subject: c(e.Subject), Help: c(e.Help), Cause: c.Error(e.Cause)}
}
