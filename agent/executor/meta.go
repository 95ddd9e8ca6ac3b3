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
	if err == nil && !metaRunsOnEachHost(verb) {
		s.run.fleet.News.NoteForAll(&effect)
	}
	return err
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
		shown := s.attempt.display().show(skippedMeta(verb, s.play.entry.Identity))
		s.run.out.emit(event.Event{Result: shown})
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

// skippedMeta returns what the console shows of a meta task whose when does not hold.
func skippedMeta(verb, host string) *result {
	msg := verb
	reason := verb + " conditional evaluated to False"
	switch verb {
	case "end_host":
		reason += ", continuing execution for " + host
		msg = "end_host conditional evaluated to false, continuing execution for " + host
	case "end_play":
		reason += ", continuing play"
	case "end_batch":
		reason += ", continuing current batch"
	}
	return newResult().setFlag("skipped", true).setText("msg", msg).setText("skip_reason", reason)
}
