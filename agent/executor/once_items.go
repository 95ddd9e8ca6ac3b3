package executor

import (
	"slices"

	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// earlierItems returns the changed items that a host which misses a run_once loop's former
// change must still be told of, once a later result has taken its place.
func earlierItems(former *gate.OnceChange, latest value.Value) []gate.ChangedItem {
	if former == nil {
		return nil
	}
	items := slices.Clone(former.Earlier)
	for _, item := range changedItems(former.Result.Value) {
		items = append(items, gate.ChangedItem{Number: former.Number, Result: value.Box{Value: item}})
	}
	// An item that has changed again, or has left the loop, need not be kept.
	isKept := map[string]bool{}
	fields, _ := asResult(latest)
	for _, item := range play.AsList(get(fields, "results")) {
		isKept[itemKey(item)] = !hasFlag(item, "changed")
	}
	return slices.DeleteFunc(items, func(item gate.ChangedItem) bool { return !isKept[itemKey(item.Result.Value)] })
}

// changedItems returns the results of those items of a loop that have changed something.
func changedItems(result value.Value) (items []value.Value) {
	fields, isSecret := asResult(result)
	for _, item := range play.AsList(get(fields, "results")) {
		switch {
		case !hasFlag(item, "changed"):
		case isSecret:
			items = append(items, value.MarkSecret(item))
		default:
			items = append(items, item)
		}
	}
	return items
}

// withMissedItems returns a change's result, with the items of the changes since the one of some number.
func withMissedItems(change *gate.OnceChange, seen uint64) value.Value {
	missed := value.NewList()
	for _, item := range change.Earlier {
		if item.Number > seen {
			missed.Append(value.AsData(item.Result.Value))
		}
	}
	if missed.Len() == 0 {
		return change.Result.Value
	}
	return joinResults(value.NewDict().Set("changed", value.Bool(true)).Set("results", missed), change.Result.Value)
}
