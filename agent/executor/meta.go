package executor

import (
	"context"
	"fmt"
	"slices"

	"krikri/internal/ansible/kv"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

func metaName(task *play.Task) string { return value.Text(get(task.Args, kv.Raw)) }

// metaForEach reports whether every host runs a meta task, not one for all.
func metaForEach(name string) bool {
	return slices.Contains([]string{"noop", "reset_connection", "end_host", "end_role", "flush_handlers"}, name)
}

// meta runs a meta task, which counts in no column of the recap.
func (e *Executor) meta(ctx context.Context, a *attempt) error {
	name, p := metaName(a.task), e.play
	if name == "noop" || name == "reset_connection" || name == "refresh_inventory" {
		if len(e.gathered(a.task, a.scope, play.When)) > 0 && name != "reset_connection" {
			e.warn(diag.Errorf(diag.Pos{}, "%s task does not support when conditional", name))
		}
	} else if r, err := a.unmet(); err != nil {
		return abort(err)
	} else if r != nil {
		e.emit(event.Event{Result: a.show(skippedMeta(name, p.As))})
		return nil
	}
	order := &gate.Effect{}
	switch name {
	case "noop":
	case "reset_connection":
		e.Modules.Reset()
	case "flush_handlers":
		if a.AsHandler {
			return abort(diag.Errorf(a.task.Origin, "flush_handlers cannot be used as a handler"))
		}
		return e.flush(a.scope)
	case "refresh_inventory":
		if _, err := e.change(ctx, gate.InventoryChange{Refresh: true}); err != nil {
			return err
		}
	case "clear_facts":
		order.Values = &gate.Values{ClearFacts: true}
		e.store(p.As, order.Values)
	case "clear_host_errors":
		order.ClearErrors = true
		e.clearErrors()
	case "end_host", "end_batch", "end_play":
		order.EndBatch, order.EndPlay = name == "end_batch", name == "end_play"
		e.endPlay()
	case "end_role":
		if err := e.endRole(a); err != nil {
			return err
		}
	default:
		return abort(diag.Errorf(a.task.Origin, "invalid meta action requested: %s", name))
	}
	if !metaForEach(name) {
		e.report().ForAll = order
	}
	return nil
}

func skippedMeta(name, host string) *result {
	reason, msg := name+" conditional evaluated to False", name
	switch name {
	case "end_host":
		reason += ", continuing execution for " + host
		msg = fmt.Sprintf("end_host conditional evaluated to false, continuing execution for %s", host)
	case "end_play":
		reason += ", continuing play"
	case "end_batch":
		reason += ", continuing current batch"
	}
	return newResult().set("skipped", value.Bool(true)).set("msg", value.Str(msg)).set("skip_reason", value.Str(reason))
}

// endRole skips to the end of the innermost role.
func (e *Executor) endRole(a *attempt) error {
	p := e.play
	if a.scope.role == nil || a.AsHandler {
		return abort(diag.Errorf(a.task.Origin, "Cannot execute 'end_role' from outside of a role").Of(diag.Parse))
	}
	for p.top().kind != inRole {
		p.pop()
	}
	p.top().next = len(p.top().tasks)
	return nil
}
