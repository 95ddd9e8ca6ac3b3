package executor

import (
	"maps"
	"slices"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/play"
	"krikri/protocol/seal"
)

// A run that stops after a change leaves more than its handlers undone: the tasks that were to
// check that change, or to work something out from it, would be skipped in the next run. So from
// the place where it stopped, the next run sees the results that told of changes.

// A Stop is the task at which a run has stopped with a handler pending.
type Stop struct {
	Task TaskMark `cbor:"1,keyasint,omitzero"`
	// Items is as in Failure.
	Items string `cbor:"2,keyasint,omitempty"`
	// IsInterrupted is set if the task did not end, so that it is itself among those that are undone.
	IsInterrupted bool `cbor:"3,keyasint,omitempty"`
}

func (p *pendingHandlers) stopAt(s *step, isInterrupted bool) Stop {
	return Stop{Task: markOf(p.play, s.task), Items: itemsAround(s), IsInterrupted: isInterrupted}
}

// itemsAround returns a digest of the items of the includes around a step. It is empty if none has a loop.
func itemsAround(s *step) string {
	var items []byte
	for around := s.scope; around != nil; around = around.parent {
		if around.item != nil {
			items = append(items, value.Repr(around.item)...)
		}
	}
	if items == nil {
		return ""
	}
	return seal.Sum(items).String()[:16]
}

// unfinishedChanges returns the changed results that a run is to see from a step on, or nil.
// hasEnded says whether that step is over.
func (p *pendingHandlers) unfinishedChanges(s *step, hasEnded bool) (changes *gate.Values) {
	if len(p.backlog.Handlers()) == 0 {
		return nil
	}
	p.update(func(h *PendingHandler) bool {
		isHere := h.Stop.Task.is(p.play, s.task) && h.Stop.Items == itemsAround(s)
		if !isHere || h.waits() || (!hasEnded && !h.Stop.IsInterrupted) {
			return false
		}
		if hasEnded {
			h.Stop = Stop{}
		}
		changes = joinValues(changes, changedResults(h.Values, p.values()))
		return false
	})
	return changes
}

// changedResults returns the kept results that tell of changes, each joined with this run's.
func changedResults(kept, current *gate.Values) *gate.Values {
	if kept == nil {
		return nil
	}
	results := value.NewDict()
	for name, earlier := range kept.Set.Named() {
		if hasFlag(earlier, "changed") {
			results.Set(name, joinResults(earlier, get(current.Set, name)))
		}
	}
	return &gate.Values{Set: results}
}

// showUnfinished gives the host the results of unfinishedChanges.
func (p *playRun) showUnfinished(s *step, hasEnded bool) {
	if changes := p.pending.unfinishedChanges(s, hasEnded); !changes.IsEmpty() {
		p.run.values.store(p.entry.Identity, changes)
	}
}

// adoptSkippedRoles gives the play the handlers of each role that has one pending, and that this run has not included.
func (p *playRun) adoptSkippedRoles(root *scope) {
	for _, h := range p.run.backlog.Handlers() {
		if p.pending.isOff || !p.pending.owns(&h) || h.waits() || len(p.handlers.listeners(h.Name)) > 0 {
			continue
		}
		if include, use := p.includeThatBrings(h.Handler); include != nil {
			role := p.scopes.enter(root, include, use, nil)
			p.adoptRole(role, append(p.position(), 0), false)
		}
	}
}

// includeThatBrings returns an include_role, and a use of its role, that gives the play a handler. Both may be nil.
func (p *playRun) includeThatBrings(handler TaskMark) (include *play.Task, use *play.RoleUse) {
	p.compiled.Walk(func(task *play.Task) {
		if task.Kind != play.IncludeRole || include != nil {
			return
		}
		for _, parent := range p.compiled.Parents(task) {
			if parent.Role != nil && p.holds(p.compiled.List(parent, play.InHandlers), handler) {
				include = task
				use = new(*parent.Role)
				use.Private = true
			}
		}
	})
	return include, use
}

// holds reports whether a handler is among some, or within the blocks and imports among them.
func (p *playRun) holds(handlers []*play.Task, wanted TaskMark) bool {
	return slices.ContainsFunc(handlers, func(task *play.Task) bool {
		within := slices.Concat(task.Body, p.compiled.List(task.AsParent(), play.InFile))
		return wanted.is(p.compiled, task) || p.holds(within, wanted)
	})
}

// FailedTasks remembers, for each play that takes leases, the task at which the host last failed
// in one release, until that has passed. A run that only skips it has not shown the host to be whole.
type FailedTasks struct {
	Release uint64             `cbor:"1,keyasint,omitempty"`
	ByPlay  map[int]FailedTask `cbor:"2,keyasint,omitempty"`
}

// A FailedTask is known by its ID, and Items is as in Failure.
type FailedTask struct {
	ID    int    `cbor:"1,keyasint,omitempty"`
	Items string `cbor:"2,keyasint,omitempty"`
}

// has reports whether a step's task may be one of them. f may be nil.
func (f *FailedTasks) has(s *step) bool {
	return f != nil && slices.ContainsFunc(slices.Collect(maps.Values(f.ByPlay)), func(task FailedTask) bool { return task.ID == s.task.ID })
}

// noteOutcome notes that a task has failed its host, or has run and passed.
func (p *playRun) noteOutcome(s *step, hasFailed bool) {
	record := p.run.failedTasks
	if record == nil || !p.compiled.Gates.Leases {
		return
	}
	if record.Release != p.run.release.Sequence || record.ByPlay == nil {
		*record = FailedTasks{Release: p.run.release.Sequence, ByPlay: map[int]FailedTask{}}
	}
	former, hasFormer := record.ByPlay[p.compiled.Index]
	switch {
	case hasFailed && !p.failed:
		record.ByPlay[p.compiled.Index] = FailedTask{ID: s.task.ID, Items: itemsAround(s)}
	case !hasFailed && hasFormer && former == FailedTask{ID: s.task.ID, Items: itemsAround(s)}:
		delete(record.ByPlay, p.compiled.Index)
	}
}

// isUnproven reports whether the host has come through the play without passing the task at which it last failed.
func (p *playRun) isUnproven() bool {
	record := p.run.failedTasks
	if record == nil || p.failed || record.Release != p.run.release.Sequence {
		return false
	}
	former, hasFormer := record.ByPlay[p.compiled.Index]
	if task := p.run.tasks.find(p.compiled, former.ID); hasFormer && task != nil {
		p.run.out.warn(diag.Errorf(task.Origin, "This task failed in an earlier run and has not run since, so the host still counts against the play's failure limit.").
			WithHelp("Mend what it found, and publish again. krikri-controller resume accepts the failure."))
	}
	return hasFormer
}
