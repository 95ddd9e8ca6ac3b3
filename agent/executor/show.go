package executor

import (
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/play"
)

const censored = "the output has been hidden due to the fact that 'no_log: true' was specified for this result"

// show returns a result as the console is to see it.
func (a *attempt) show(r *result) *event.Result {
	shown := &event.Result{Error: r.Error, Delegate: r.delegate, Verbose: r.verbose && !r.NoLog, Looped: r.looped, NoLog: r.NoLog, Secret: r.Secret || a.hidden}
	switch {
	case r.is("unreachable"):
		shown.Status = event.Unreachable
	case r.is("failed"):
		shown.Status = event.Failed
		shown.Looped = shown.Looped && !a.traits.Terse
	case r.is("skipped"):
		shown.Status, shown.Verbose = event.Skipped, false
	case r.is("changed"):
		shown.Status = event.Changed
	}
	shown.Silent = a.task.Include != nil && shown.Status == event.OK
	if diff := get(r.Fields, "diff"); r.showDiff && !r.NoLog && value.Truth(diff) {
		shown.Diff.Value = diff
	}
	verbosity := a.e.Fleet.Settings.Display.Verbosity
	if shown.Verbose || shown.Status >= event.Failed || verbosity > 0 && (shown.Status != event.OK || !a.gathers()) || a.e.Fleet.Settings.AllFields {
		shown.Fields = a.shownFields(r, verbosity)
	}
	return shown
}

func (a *attempt) shownFields(r *result, verbosity int) *value.Dict {
	if r.NoLog {
		fields := value.NewDict().Set("censored", value.Str(censored))
		for _, key := range []string{"changed", "attempts", "retries"} {
			if v, ok := r.Fields.Get(key); ok {
				fields.Set(key, v)
			}
		}
		return fields
	}
	if msg, ok := r.Fields.Get("msg"); ok && a.traits.Terse {
		return value.NewDict().Set("msg", msg)
	}
	hidden := []string{"failed", "skipped", "exception", "warnings", "deprecations"}
	if verbosity < 3 {
		hidden = append(hidden, "invocation", "diff")
	}
	if a.task.Loop != nil && a.item == nil {
		hidden = append(hidden, "results")
	}
	if a.task.Kind == play.Gather && !r.is("failed") {
		hidden = append(hidden, "ansible_facts")
	}
	if a.traits.Terse {
		hidden = append(hidden, "changed", "invocation", "skip_reason", "ansible_loop_var", "ansible_index_var", "ansible_loop")
	}
	fields := r.Fields.Clone()
	for _, key := range hidden {
		if key != a.asked {
			fields.Delete(key)
		}
	}
	return fields
}
