package executor

import (
	"slices"

	"krikri/agent/vars"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// pickValues returns those of a host's set and included variables that have one of some names, or nil.
func pickValues(all *gate.Values, names []string) *gate.Values {
	pick := func(variables *value.Dict) *value.Dict {
		if slices.Contains(names, play.AnyVariable) {
			return variables.Clone()
		}
		picked := value.NewDict()
		for _, name := range names {
			if v, ok := variables.Get(name); ok {
				picked.Set(name, v)
			}
		}
		return picked
	}
	picked := &gate.Values{Set: pick(all.Set), Included: pick(all.Included)}
	if picked.IsEmpty() {
		return nil
	}
	return picked
}

// withKept returns a host's values as a pending handler sees them. What tasks had set wins,
// but files of variables are the release's, and so count only if this run has not read them.
func withKept(current, kept *gate.Values) *gate.Values {
	seen := *current
	seen.Set = vars.Combine(false, current.Set, kept.Set)
	seen.Included = vars.Combine(false, kept.Included, current.Included)
	return &seen
}

// joinValues returns the values for a handler that has been notified in two runs. Either may be nil.
func joinValues(earlier, later *gate.Values) *gate.Values {
	if earlier == nil {
		return later
	}
	if later == nil {
		return earlier
	}
	joined := &gate.Values{Set: value.NewDict(), Included: vars.Combine(false, earlier.Included, later.Included)}
	for name, v := range earlier.Set.Named() {
		joined.Set.Set(name, v)
	}
	for name, v := range later.Set.Named() {
		joined.Set.Set(name, joinResults(get(earlier.Set, name), v))
	}
	return joined
}

// joinResults returns the later of two values of a variable, unless that would hide a change
// of which the earlier tells. The results of loops are joined item by item.
func joinResults(earlier, later value.Value) value.Value {
	if !hasFlag(earlier, "changed") {
		return joinPlain(earlier, later)
	}
	if !hasFlag(later, "changed") {
		return earlier
	}
	before, wasSecret := asResult(earlier)
	after, isSecret := asResult(later)
	if !before.Has("results") || !after.Has("results") {
		return later
	}
	items := slices.Clone(play.AsList(get(after, "results")))
	places := map[string]int{}
	for i, item := range items {
		places[itemKey(item)] = i
	}
	for _, item := range play.AsList(get(before, "results")) {
		at, isRepeated := places[itemKey(item)]
		switch {
		case !hasFlag(item, "changed"):
		case !isRepeated:
			items = append(items, item)
		case !hasFlag(items[at], "changed"):
			items[at] = item
		}
	}
	joined := after.Clone().Set("results", value.NewList(items...))
	if wasSecret || isSecret {
		return value.MarkSecret(joined)
	}
	return joined
}

// joinPlain is joinResults for what set_fact has set. A list or a flag may say what is to be done, so neither shrinks.
func joinPlain(earlier, later value.Value) value.Value {
	before, wasSecret := value.Reveal(earlier)
	after, isSecret := value.Reveal(later)
	if before == value.Bool(true) && after == value.Bool(false) {
		return earlier
	}
	first, isList := before.(*value.List)
	second, isListToo := after.(*value.List)
	if !isList || !isListToo {
		return later
	}
	isLater := map[string]bool{}
	for _, item := range second.Items() {
		isLater[value.Repr(item)] = true
	}
	onlyEarlier := slices.DeleteFunc(slices.Clone(first.Items()), func(item value.Value) bool { return isLater[value.Repr(item)] })
	joined := value.NewList(append(onlyEarlier, second.Items()...)...)
	if wasSecret || isSecret {
		return value.MarkSecret(joined)
	}
	return joined
}

// asResult returns the fields of a registered result. They are nil if v is not one.
func asResult(v value.Value) (fields *value.Dict, isSecret bool) {
	v, isSecret = value.Reveal(v)
	fields, _ = v.(*value.Dict)
	return fields, isSecret
}

func hasFlag(result value.Value, flag string) bool {
	fields, _ := asResult(result)
	return value.Truth(get(fields, flag))
}

// itemKey returns the item that one result of a loop is for, as text.
func itemKey(result value.Value) string {
	fields, _ := asResult(result)
	item, ok := fields.Get(value.Text(get(fields, "ansible_loop_var")))
	if !ok {
		return ""
	}
	return value.Repr(item)
}
