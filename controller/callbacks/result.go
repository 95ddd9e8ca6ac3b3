package callbacks

import (
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/value"
	"krikri/protocol/event"
)

// These are the keys by which Ansible tells a callback how to show a result.
const (
	internalPrefix = "_ansible_"
	noLogKey       = "_ansible_no_log"
	verboseKey     = "_ansible_verbose_always"
	labelKey       = "_ansible_item_label"
	delegateKey    = "_ansible_delegated_vars"
)

// result is the end of a task, of an item or of a try.
type result struct {
	event.Result
	// data is the result as Ansible has it before it goes to a callback.
	data *value.Dict
}

// newResult takes a result's data from as much as its event holds. One from a report holds little.
func newResult(r *event.Result) *result {
	data := r.Whole.Clone()
	if r.Whole == nil {
		data = r.Fields.Clone()
		if !r.Diff.IsZero() {
			data.Set("diff", r.Diff.Value)
		}
		if r.Verbose {
			data.Set(verboseKey, value.Bool(true))
		}
	}
	if !data.Has("changed") {
		data.Set("changed", value.Bool(r.Status == event.Changed))
	}
	if r.Error != nil && !data.Has("exception") {
		data.Set("exception", value.Str(noTraceback))
	}
	if r.NoLog || !r.Looped {
		data.Set(noLogKey, value.Bool(r.NoLog))
	}
	if name, address := delegateOf(r); name != "" {
		data.Set(delegateKey, value.NewDict().Set("ansible_host", value.Str(address)))
	}
	return &result{Result: *r, data: data}
}

// noTraceback is what a failed result has in place of Python's traceback.
const noTraceback = "(traceback unavailable)"

// newItem is newResult for one item of a loop.
func newItem(r *event.Result) *result {
	item := newResult(r)
	if !r.NoLog && !item.data.Has(labelKey) {
		item.data.Set(labelKey, value.Str(r.Label))
	}
	return item
}

// delegateOf takes apart the label of a delegate, which is NAME or NAME(ADDRESS).
func delegateOf(r *event.Result) (name, address string) {
	name, address, hasAddress := strings.Cut(r.Delegate, "(")
	if !hasAddress {
		return name, name
	}
	return name, strings.TrimSuffix(address, ")")
}

// given returns the data as a callback gets it, which knows the status from the method that is called.
func (r *result) given(task *taskInfo) *value.Dict {
	given := without(r.data, "failed", "skipped")
	if isDebug(task) {
		given.Delete("invocation")
	}
	return given
}

// shown returns the data as a callback prints it.
func (r *result) shown(task *taskInfo, verbosity int) *value.Dict {
	shown := without(r.given(task), "exception", "warnings", "deprecations")
	if verbosity < 3 {
		shown = without(shown, "invocation", "diff")
	}
	shown = withoutInternal(shown)
	if items, isList := value.At(shown, "results").(*value.List); isList {
		cleaned := value.NewList()
		for _, item := range items.Items() {
			if fields, isDict := item.(*value.Dict); isDict {
				item = withoutInternal(fields)
			}
			cleaned.Append(item)
		}
		shown.Set("results", cleaned)
	}
	return shown
}

// text returns a field as text, which is empty if there is none.
func (r *result) text(key string) string {
	if v, _ := r.data.Get(key); !value.IsNone(v) {
		return value.Text(v)
	}
	return ""
}

func (r *result) is(key string) bool {
	v, _ := r.data.Get(key)
	return value.Truth(v)
}

// unindented returns fields as JSON with a line for each entry. As in Ansible, those lines are
// indented after all if the result is one to be read, such as debug's.
func (r *result) unindented(fields *value.Dict, verbosity int) string {
	style := value.JSONStyle{SortKeys: true, Multiline: true}
	if r.is(verboseKey) || verbosity > 2 {
		style.Indent = "    "
	}
	return format(style, fields)
}

// format returns any value as JSON.
func format(style value.JSONStyle, v value.Value) string {
	style.Other = func(v value.Value) (value.Value, error) { return value.Str(value.Repr(v)), nil }
	text, err := style.Format(v)
	if err != nil {
		return format(style, value.Str("(cannot be shown: "+err.Error()+")"))
	}
	return text
}

func isDebug(task *taskInfo) bool { return fqcn.Short(task.Action) == "debug" }

func without(fields *value.Dict, keys ...string) *value.Dict {
	rest := fields.Clone()
	for _, key := range keys {
		rest.Delete(key)
	}
	return rest
}

func withoutInternal(fields *value.Dict) *value.Dict {
	rest := fields.Clone()
	for name := range fields.Named() {
		if strings.HasPrefix(name, internalPrefix) {
			rest.Delete(name)
		}
	}
	return rest
}
