package executor

import (
	"krikri/agent/actions"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/event"
	"krikri/protocol/play"
)

const censored = "the output has been hidden due to the fact that 'no_log: true' was specified for this result"

// censoredLabel stands for a loop's item under no_log.
const censoredLabel = "(censored due to no_log)"

// display decides what the console sees of a task's results.
type display struct {
	eval  *evaluation
	notes *actions.Notes
}

func (d display) show(r *result) *event.Result {
	shown := &event.Result{
		Error:    r.Error,
		Delegate: r.delegate,
		Verbose:  r.verbose && !r.NoLog,
		Looped:   r.looped,
		NoLog:    d.isCensored(r),
		Secret:   r.Secret || d.notes.HoldsSecrets,
		Used:     r.used,
	}
	switch {
	case r.is("unreachable"):
		shown.Status = event.Unreachable
	case r.hasFailed():
		shown.Status = event.Failed
		shown.Looped = shown.Looped && !d.eval.traits.Terse
	case r.is("skipped"):
		shown.Status = event.Skipped
		shown.Verbose = false
	case r.is("changed"):
		shown.Status = event.Changed
	}
	shown.Silent = d.eval.task.Include != nil && shown.Status == event.OK
	if diff := get(r.Fields, "diff"); r.showDiff && !r.NoLog && value.Truth(diff) {
		shown.Diff.Value = diff
	}
	if d.showsFields(shown) {
		shown.Fields = d.fields(r, d.eval.traits.Terse)
	}
	shown.Whole = d.whole(r)
	return shown
}

// isCensored reports whether the console hides a result, as under no_log.
func (d display) isCensored(r *result) bool { return r.NoLog || d.notes.OpenedVault }

func (d display) showsFields(shown *event.Result) bool {
	settings := d.eval.settings()
	if shown.Verbose || shown.Status >= event.Failed || settings.AllFields {
		return true
	}
	// No verbosity shows the facts that a task has gathered.
	gatheredFacts := shown.Status == event.OK && d.eval.traits.GathersFacts
	return settings.Display.Verbosity > 0 && !gatheredFacts
}

// fields returns the fields that the console shows. If terse is set, that is only the message.
func (d display) fields(r *result, terse bool) *value.Dict {
	if d.isCensored(r) {
		return censoredFields(r)
	}
	if msg, ok := r.Fields.Get("msg"); ok && terse {
		return value.NewDict().Set("msg", msg)
	}
	task := d.eval.task
	hidden := []string{"failed", "skipped", "exception", "warnings", "deprecations"}
	if d.eval.settings().Display.Verbosity < 3 {
		hidden = append(hidden, "invocation", "diff")
	}
	if task.Loop != nil && d.eval.item == nil {
		hidden = append(hidden, "results")
	}
	if task.Kind == play.Gather && !r.hasFailed() {
		hidden = append(hidden, "ansible_facts")
	}
	if terse {
		hidden = append(hidden, "changed", "invocation", "skip_reason", "ansible_loop_var", "ansible_index_var", "ansible_loop")
	}
	fields := r.Fields.Clone()
	if facts, ok := fields.Get("ansible_facts"); ok && d.eval.traits.Store == catalog.AsIncluded {
		fields.Set("ansible_facts", redacted(facts))
	}
	for _, key := range hidden {
		if key != d.notes.AlwaysShown {
			fields.Delete(key)
		}
	}
	return fields
}

// whole returns a result as callbacks get it, or nil if there are none.
func (d display) whole(r *result) *value.Dict {
	if !d.eval.settings().ForCallbacks {
		return nil
	}
	if d.isCensored(r) {
		return censoredFields(r)
	}
	fields := r.Fields.Clone()
	if r.looped {
		fields.Delete("results")
	}
	if facts, ok := fields.Get("ansible_facts"); ok && d.eval.traits.Store == catalog.AsIncluded {
		fields.Set("ansible_facts", redacted(facts))
	}
	if r.verbose {
		fields.Set("_ansible_verbose_always", value.Bool(true))
	}
	if d.eval.traits.GathersFacts && fields.Has("ansible_facts") {
		fields.Set("_ansible_verbose_override", value.Bool(true))
	}
	return fields
}

func censoredFields(r *result) *value.Dict {
	fields := value.NewDict().Set("censored", value.Str(censored))
	for _, key := range []string{"changed", "attempts", "retries"} {
		if v, ok := r.Fields.Get(key); ok {
			fields.Set(key, v)
		}
	}
	return fields
}
