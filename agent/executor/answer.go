package executor

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/module"
)

// resultOf lays out what a module or an action has answered, and emits its warnings.
func (a *actionRun) resultOf(answer *module.Result) *result {
	inside := a.eval.traits.Inside
	r := newResult().setFlag("changed", answer.Changed)
	r.verbose = a.task.Notes.Verbose
	r.showDiff = a.call.Diff
	r.Fields.Update(answer.Fields)
	if answer.Skipped {
		r.setFlag("skipped", true)
	}
	if !inside {
		addLines(r, "stdout")
		addLines(r, "stderr")
	}
	if answer.Invocation != nil {
		r.set("invocation", value.NewDict().Set("module_args", answer.Invocation))
	}
	// Ansible has no such field where an action skips its module.
	skippedModule := answer.Skipped && !a.calledModule && !inside
	if !r.is("unreachable") && !skippedModule {
		r.setFlag("failed", answer.Failed)
	}
	a.emitWarnings(r, answer)
	if answer.Failed {
		a.explainFailure(r, answer)
	}
	return r
}

func (a *actionRun) emitWarnings(r *result, answer *module.Result) {
	warnings := slices.Concat(a.warnings, answer.Warnings)
	a.warnings = nil
	for _, warning := range warnings {
		a.run.out.notice(event.Warning, &diag.Error{Msg: warning}, a.Secret())
	}
	if len(warnings) > 0 {
		r.set("warnings", value.Strings(warnings))
	}
	deprecations := value.NewList()
	for _, deprecation := range answer.Deprecations {
		a.run.out.notice(event.Deprecation, &diag.Error{Msg: deprecationText(deprecation)}, false)
		deprecations.Append(deprecationFields(deprecation))
	}
	if deprecations.Len() > 0 {
		r.set("deprecations", deprecations)
	}
}

// deprecationFields returns a deprecation as a registered result holds it.
func deprecationFields(d module.Deprecation) *value.Dict {
	fields := value.NewDict().
		Set("msg", value.Str(d.Msg)).
		Set("collection_name", value.Str(cmp.Or(d.Collection, "ansible.builtin")))
	switch {
	case d.Date != "":
		return fields.Set("date", value.Str(d.Date))
	case d.Version != "":
		return fields.Set("version", value.Str(d.Version))
	}
	return fields.Set("version", value.None)
}

// failsAsAction reports whether a failure counts as the action's, even if it is a module's.
func (a *actionRun) failsAsAction() bool { return a.eval.traits.Direct || a.task.Notes.OwnFailure }

// explainFailure gives a failed result its error block, which blames the module if the
// action has passed its failure on.
func (a *actionRun) explainFailure(r *result, answer *module.Result) {
	task := a.eval.task
	msg := get(answer.Fields, "msg")
	isModules := a.moduleFailure != nil && value.Equal(get(a.moduleFailure.Fields, "msg"), msg)
	if !isModules || a.failsAsAction() {
		r.explain(task, "Action failed.", answer.Cause)
		return
	}
	original, isText := a.moduleMsg.(value.String)
	if !isText || answer != a.moduleFailure {
		r.explain(task, "Module failed.", answer.Cause)
		return
	}
	// The block has the module's own words, and the result those of the action.
	r.setText("msg", strings.TrimPrefix(original.Text, module.ExceptionPrefix))
	r.explain(task, "Module failed.", answer.Cause)
	r.set("msg", msg)
}

func deprecationText(d module.Deprecation) string {
	from := "ansible-core"
	if d.Collection != "" && d.Collection != "ansible.builtin" {
		from = "collection '" + d.Collection + "'"
	}
	when := " version " + d.Version
	if d.Date != "" {
		when = " in a release after " + d.Date
	} else if d.Version == "" {
		when = " in a future release"
	}
	msg := strings.TrimSuffix(strings.TrimSpace(d.Msg), ".")
	return strings.TrimSpace(msg + ". This feature will be removed from " + from + when + ". " + d.Help)
}

// addLines gives a result stdout_lines or stderr_lines, if it has that stream.
func addLines(r *result, stream string) {
	text, ok := get(r.Fields, stream).(value.String)
	if ok && !r.Fields.Has(stream+"_lines") {
		r.set(stream+"_lines", value.Strings(splitLines(text.Text)))
	}
}

// splitLines is Python's str.splitlines.
func splitLines(text string) []string {
	lines := []string{}
	for text != "" {
		end := strings.IndexAny(text, "\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029")
		if end < 0 {
			return append(lines, text)
		}
		_, size := utf8.DecodeRuneInString(text[end:])
		if strings.HasPrefix(text[end:], "\r\n") {
			size++
		}
		lines = append(lines, text[:end])
		text = text[end+size:]
	}
	return lines
}
