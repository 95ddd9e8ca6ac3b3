package event

import (
	"krikri/internal/diag"
	"krikri/internal/masking"
	"krikri/internal/value"
)

// Hidden replaces text that may hold a secret.
const Hidden = "(hidden, because the task used a secret)"

// Masked returns the event as it may be spooled, stored or logged. Every text is cleared of the
// known secrets, which may be nil. Any text of a task that used a secret may derive from it, so
// only places, flags and the exit code stay, and of a failure what explains it.
func (e Event) Masked(known *masking.Known) Event {
	cleared := masking.Clearer(known.Clear)
	switch {
	case e.Play != nil:
		play := *e.Play
		play.Name = cleared(play.Name)
		return Event{Play: &play}
	case e.Task != nil:
		return Event{Task: e.Task.masked(cleared)}
	case e.Item != nil:
		return Event{Item: e.Item.masked(known)}
	case e.Result != nil:
		return Event{Result: e.Result.masked(known)}
	case e.Retry != nil && e.Retry.Secret:
		return Event{Retry: &Retry{Left: e.Retry.Left}}
	case e.Retry != nil:
		return Event{Retry: &Retry{Left: e.Retry.Left, Fields: cleared.Fields(e.Retry.Fields)}}
	case e.Included != nil && e.Included.Secret:
		return Event{Included: &Included{Name: Hidden, Secret: true}}
	case e.Included != nil:
		return Event{Included: &Included{Name: cleared(e.Included.Name), Label: cleared(e.Included.Label), Looped: e.Included.Looped}}
	case e.Notice != nil && e.Notice.Secret:
		return Event{Notice: &Notice{Level: e.Notice.Level, Message: hiddenError(e.Notice.Message), Secret: true}}
	case e.Notice != nil:
		return Event{Notice: &Notice{Level: e.Notice.Level, Message: cleared.Error(e.Notice.Message)}}
	case e.Terminal != nil && e.Terminal.Secret:
		return Event{Terminal: &Terminal{Secret: true}}
	case e.Terminal != nil:
		return Event{Terminal: &Terminal{Output: []byte(cleared(string(e.Terminal.Output)))}}
	}
	return e
}

func (t *Task) masked(cleared masking.Clearer) *Task {
	out := *t
	out.Details = nil
	if t.Unrendered != "" {
		out.Name = t.Unrendered
		out.Unrendered = ""
	}
	out.Name = cleared(out.Name)
	return &out
}

func (r *Result) masked(known *masking.Known) *Result {
	cleared := masking.Clearer(known.Clear)
	out := *r
	out.Used = nil
	out.Whole = nil
	out.Delegate = cleared(r.Delegate)
	if !r.Secret && !r.NoLog {
		out.Fields = cleared.Fields(r.Fields)
		out.Error = cleared.Error(r.Error)
		out.Label = cleared(r.Label)
		out.Diff.Value = clearedDiff(r.Diff.Value, cleared)
		return &out
	}
	out.Error = hiddenError(r.Error)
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
	if r.Status >= Failed {
		out.explain(r, known)
	}
	return &out
}

// explaining names the fields that say why a task has failed. Its output is not among them,
// since that may be another secret, which the first has opened.
var explaining = []string{"msg", "message", "reason", "assertion", "stderr", "module_stderr", "status"}

// explain adds the cause of a whole failure, if every secret of its task can be found in that.
func (r *Result) explain(whole *Result, known *masking.Known) {
	finder, isComplete := known.With(whole.Used)
	if !isComplete {
		return
	}
	cleared := masking.Clearer(finder.Clear)
	r.Error = cleared.Error(whole.Error)
	r.Fields.Set("censored", value.Str("the other fields are hidden, because the task used a secret"))
	for _, name := range explaining {
		if field, ok := whole.Fields.Get(name); ok && value.Truth(field) {
			r.Fields.Set(name, cleared.Value(field))
		}
	}
}

func clearedDiff(diff value.Value, cleared masking.Clearer) value.Value {
	switch diff := diff.(type) {
	case nil:
		return nil
	case *value.Dict:
		return cleared.Fields(diff)
	case *value.List:
		all := value.NewList()
		for _, one := range diff.Items() {
			all.Append(clearedDiff(one, cleared))
		}
		return all
	}
	return cleared.Value(diff)
}

func hiddenError(e *diag.Error) *diag.Error {
	if e == nil {
		return nil
	}
	return &diag.Error{Kind: e.Kind, Msg: Hidden, Origin: e.Origin}
}
