package event

import (
	"krikri/internal/diag"
	"krikri/internal/value"
)

// Hidden replaces text that may hold a secret.
const Hidden = "(hidden, because the task used a secret)"

// Masked returns the event as it may be spooled, stored or logged. Any text of
// a task that used a secret may derive from it, so only places, flags and the
// exit code stay.
func (e Event) Masked() Event {
	switch {
	case e.Task != nil && e.Task.Unrendered != "":
		task := *e.Task
		task.Name = task.Unrendered
		task.Unrendered = ""
		return Event{Task: &task}
	case e.Item != nil:
		return Event{Item: e.Item.masked()}
	case e.Result != nil:
		return Event{Result: e.Result.masked()}
	case e.Retry != nil && e.Retry.Secret:
		return Event{Retry: &Retry{Left: e.Retry.Left}}
	case e.Included != nil && e.Included.Secret:
		return Event{Included: &Included{Name: Hidden, Secret: true}}
	case e.Notice != nil && e.Notice.Secret:
		return Event{Notice: &Notice{Level: e.Notice.Level, Message: maskedError(e.Notice.Message), Secret: true}}
	case e.Terminal != nil && e.Terminal.Secret:
		return Event{Terminal: &Terminal{Secret: true}}
	}
	return e
}

func (r *Result) masked() *Result {
	if !r.Secret && !r.NoLog {
		return r
	}
	out := *r
	out.Error = maskedError(r.Error)
	out.Diff = value.Box{}
	if r.NoLog {
		return &out
	}
	out.Fields = value.NewDict().Set("censored", value.Str(Hidden))
	if changed, ok := r.Fields.Get("changed"); ok {
		out.Fields.Set("changed", value.Bool(value.Truth(changed)))
	}
	if rc, _ := r.Fields.Get("rc"); rc.Type() == "int" {
		out.Fields.Set("rc", rc)
	}
	if r.Label != "" {
		out.Label = Hidden
	}
	return &out
}

func maskedError(e *diag.Error) *diag.Error {
	if e == nil {
		return nil
	}
	return &diag.Error{Kind: e.Kind, Msg: Hidden, Origin: e.Origin}
}
