package sdk

import (
	"slices"
	"strings"

	"krikri/internal/value"
)

const maskedValue = "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER"

// Mask hides a secret wherever it shows in the task's result, as if it were the
// value of a nolog parameter.
func (t *Task) Mask(secret string) {
	if secret != "" && !slices.Contains(t.secrets, secret) {
		t.secrets = append(t.secrets, secret)
		// The longest goes first, or one that it contains would leave its rest showing.
		slices.SortStableFunc(t.secrets, func(a, b string) int { return len(b) - len(a) })
	}
}

func (t *Task) noteSecrets(o *Option, args *Dict) {
	if !o.NoLog && o.Suboptions == nil {
		return
	}
	for _, name := range append([]string{o.Name}, o.Aliases...) {
		v, _ := args.Get(name)
		if o.NoLog {
			t.maskLeaves(v)
			continue
		}
		items := []Value{v}
		if list, ok := v.(*List); ok {
			items = list.Items()
		}
		for _, item := range items {
			if dict, err := toDict(item); err == nil {
				for i := range o.Suboptions {
					t.noteSecrets(&o.Suboptions[i], dict.(*Dict))
				}
			}
		}
	}
}

func (t *Task) maskLeaves(v Value) {
	var inner []Value
	switch v := v.(type) {
	case *List:
		inner = v.Items()
	case *Dict:
		inner = v.Values()
	case Bool:
	default:
		if value.Truth(v) {
			t.Mask(value.Text(toText(v)))
		}
	}
	for _, item := range inner {
		t.maskLeaves(item)
	}
}

func (t *Task) maskText(text string) string {
	if slices.Contains(t.secrets, text) {
		return maskedValue
	}
	for _, secret := range t.secrets {
		text = strings.ReplaceAll(text, secret, "********")
	}
	return text
}

func (t *Task) masked(v Value) Value {
	switch v := v.(type) {
	case String:
		return value.Str(t.maskText(v.Text))
	case Int, Float, value.BigInt:
		if text := value.Text(v); t.maskText(text) != text {
			return value.Str(maskedValue)
		}
	case *List:
		list := value.NewList()
		for _, item := range v.Items() {
			list.Append(t.masked(item))
		}
		return list
	case *Dict:
		return t.maskedDict(v)
	}
	return v
}

func (t *Task) maskedDict(d *Dict) *Dict {
	if t.secrets == nil {
		return d
	}
	dict := value.NewDict()
	for key, item := range d.All() {
		dict.SetKey(key, t.masked(item))
	}
	return dict
}
