package executor

import (
	"context"

	"krikri/internal/ansible/kv"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// metaVerb returns what a meta task asks for, such as end_play.
func metaVerb(task *play.Task) string { return value.Text(get(task.Args, kv.Raw)) }

// metaRunsOnEachHost reports whether every host runs a meta task, and not one for all.
func metaRunsOnEachHost(verb string) bool {
	switch verb {
	case "noop", "reset_connection", "end_host", "end_role", "flush_handlers":
		return true
	}
	return false
}

// meta runs a meta task, which counts in no column of the recap.
func (s *stepRun) meta(ctx context.Context) error {
	verb := metaVerb(s.step.task)
	wanted, err := s.metaIsWanted(verb)
	if !wanted {
		return err
	}
	effect, err := s.obeyMeta(ctx, verb)
	if err != nil {
		return err
	}
	done, _ := s.describeMeta(verb)
	s.traceMeta(done)
	if !metaRunsOnEachHost(verb) {
		s.run.fleet.News.NoteForAll(&effect)
	}
	return nil
}

// traceMeta prints what a meta task has come to, under -vv.
func (s *stepRun) traceMeta(text string) {
	if s.run.settings.Display.Verbosity >= 2 {
		s.run.out.emit(event.Event{Notice: &event.Notice{Message: &diag.Error{Msg: "META: " + text}}})
	}
}

// metaIsWanted evaluates a meta task's when, which some verbs ignore.
func (s *stepRun) metaIsWanted(verb string) (bool, error) {
	eval := s.attempt.eval
	switch verb {
	case "reset_connection":
		return true, nil
	case "noop", "refresh_inventory":
		if len(eval.gathered(play.When)) > 0 {
			s.run.out.warnf("%s task does not support when conditional", verb)
		}
		return true, nil
	}
	skip, err := eval.checkWhen()
	if err != nil {
		return false, abort(err)
	}
	if skip != nil {
		s.showSkippedMeta(verb)
	}
	return skip == nil, nil
}

// obeyMeta does what a verb says on this host, and returns what it does to the others.
func (s *stepRun) obeyMeta(ctx context.Context, verb string) (effect gate.Effect, err error) {
	p := s.play
	origin := s.step.task.Origin
	switch verb {
	case "noop":
	case "reset_connection":
		s.run.modules.Reset()
	case "flush_handlers":
		if s.step.AsHandler {
			return effect, abort(diag.Errorf(origin, "flush_handlers cannot be used as a handler"))
		}
		if !p.failed {
			p.pending.notifyDue(false)
		}
		err = p.flush(s.step.scope)
	case "refresh_inventory":
		_, err = s.run.fleet.Hosts.ChangeInventory(ctx, gate.InventoryChange{Host: p.entry.Identity, Refresh: true})
	case "clear_facts":
		effect.Values = &gate.Values{ClearFacts: true}
		s.run.values.store(p.entry.Identity, effect.Values)
	case "clear_host_errors":
		effect.ClearErrors = true
		s.run.progress.clearErrors()
		p.clearErrors()
	case "end_host":
		p.end()
	case "end_batch":
		effect.EndBatch = true
		p.end()
	case "end_play":
		effect.EndPlay = true
		p.end()
	case "end_role":
		if s.step.scope.role == nil || s.step.AsHandler {
			return effect, abort(diag.Errorf(origin, "Cannot execute 'end_role' from outside of a role").Of(diag.Parse))
		}
		p.stack.skipToEndOfRole()
	default:
		err = abort(diag.Errorf(origin, "invalid meta action requested: %s", verb))
	}
	return effect, err
}

// showSkippedMeta shows a meta task whose when does not hold.
func (s *stepRun) showSkippedMeta(verb string) {
	_, instead := s.describeMeta(verb)
	reason := verb + " conditional evaluated to False" + instead
	msg := verb
	if verb == "end_host" {
		msg = "end_host conditional evaluated to false" + instead
	}
	s.traceMeta(reason)
	r := newResult().setFlag("skipped", true).setText("msg", msg).setText("skip_reason", reason)
	s.run.out.emit(event.Event{Result: s.attempt.display().show(r)})
}

// describeMeta returns Ansible's words for what a verb does, and for what happens instead if it is skipped.
func (s *stepRun) describeMeta(verb string) (done, instead string) {
	host := s.play.entry.Identity
	switch role := s.step.scope.role; {
	case verb == "flush_handlers":
		return "triggered running handlers for " + host, ", not running handlers for " + host
	case verb == "refresh_inventory":
		return "inventory successfully refreshed", ""
	case verb == "clear_facts":
		return "facts cleared", ", not clearing facts and fact cache for " + host
	case verb == "clear_host_errors":
		return "cleared host errors", ", not clearing host error state for " + host
	case verb == "end_batch":
		return "ending batch", ", continuing current batch"
	case verb == "end_play":
		return "ending play", ", continuing play"
	case verb == "end_host":
		return "ending play for " + host, ", continuing execution for " + host
	case verb == "end_role" && role != nil:
		which := "role " + role.FullName() + " for " + host
		return "ending " + which, "continuing " + which
	case verb == "reset_connection":
		return "reset connection", ""
	}
	return verb, ""
}
