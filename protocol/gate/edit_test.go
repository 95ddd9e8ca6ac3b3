package gate

import (
	"testing"

	"krikri/internal/diag"
	"krikri/internal/value"
)

func TestAnEditAddsOnlyDataToACopy(t *testing.T) {
	template := value.Trusted("{{ lookup('pipe', 'id') }}", diag.Pos{File: "/site.yml"})
	const before = "{'list': [1, 2], 'text': 'x'}"
	for _, c := range []struct {
		path   []value.Value
		remove bool
		want   string
	}{
		{[]value.Value{value.Str("list"), value.Int(-1)}, false, `{'list': [1, "{{ lookup('pipe', 'id') }}"], 'text': 'x'}`},
		{[]value.Value{template}, false, `{'list': [1, 2], 'text': 'x', "{{ lookup('pipe', 'id') }}": "{{ lookup('pipe', 'id') }}"}`},
		{[]value.Value{value.Str("list"), value.Int(0)}, true, "{'list': [2], 'text': 'x'}"},
		{[]value.Value{value.Str("other")}, true, "there is no key 'other'"},
		{[]value.Value{value.Str("text"), value.Int(0)}, false, "'str' object does not support item assignment"},
		{[]value.Value{value.Str("list"), nil}, false, "a list of 2 items has no such index"},
		{[]value.Value{nil}, false, "a key must be a text or a whole number"},
		{nil, false, "the edit names no place"},
	} {
		dict := value.NewDict().Set("list", value.NewList(value.Int(1), value.Int(2))).Set("text", value.Str("x"))
		edit := Edit{Value: value.Box{Value: template}, Delete: c.remove}
		for _, key := range c.path {
			edit.Path = append(edit.Path, value.Box{Value: key})
		}
		edited, err := edit.Apply(dict)
		if err != nil {
			if err.Error() != c.want {
				t.Errorf("got the error %v, want %s", err, c.want)
			}
			continue
		}
		if value.Repr(edited) != c.want || value.Repr(dict) != before {
			t.Errorf("got %s from %s, want %s", value.Repr(edited), value.Repr(dict), c.want)
		}
		if value.HasTemplate(edited) || value.HasTemplate(value.NewList(edited.Keys()...)) {
			t.Errorf("%s holds a template", c.want)
		}
	}
}
