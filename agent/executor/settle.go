package executor

import (
	"context"
	"slices"
	"strings"
	"time"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// settle acts on a task's result: it counts, stores and shows it, and then
// notifies, includes or fails.
func (s *stepRun) settle(ctx context.Context, r *result, took time.Duration) error {
	stats := s.run.stats()
	isInclude := s.step.task.Include != nil
	shown := s.attempt.display().show(r)
	shown.Duration = took
	// forAll gathers what run_once gives the other hosts.
	forAll := &gate.Values{}
	s.register(r, forAll)
	// A failure takes the host away from the task, so its place is noted first.
	once := s.play.asOnceTask(s.step, s.attempt.eval)

	failed := r.hasFailed()
	unreachable := r.is("unreachable")
	skipped := r.is("skipped")
	switch {
	case r.Ignored && (failed || unreachable):
		shown.Ignored = true
		stats.Ignored++
		countOK(stats, r)
	case unreachable:
		stats.Unreachable++
		s.loseHost()
	case failed:
		shown.Rescued = s.fail(r)
		if shown.Rescued {
			stats.Rescued++
		} else {
			stats.Failed++
		}
	case skipped:
		stats.Skipped++
		s.noteSkippedFacts()
	default:
		if r.is("changed") {
			if err := s.play.handlers.notify(r.Notify, s.step.AsHandler); err != nil {
				return err
			}
			s.play.pending.noteNotified(s.step, r.Notify)
		}
		s.storeUpdates(r, forAll)
		if s.step.task.FollowsOnce && s.run.onceChanges.store != nil {
			// Each host works these out for itself, from the changes that it has yet to see.
			forAll = &gate.Values{}
		}
		// An include counts once for each thing that it brings in.
		if !isInclude {
			countOK(stats, r)
		}
	}

	hasPassed := func() bool { return !failed && !unreachable && s.hasChecked(skipped) }
	s.play.pending.noteEnded(s.step, hasPassed)
	if s.run.failedTasks.has(s.step) && hasPassed() {
		s.play.noteOutcome(s.step, false)
	}
	if r.Ignored || (!failed && !unreachable) {
		s.play.showUnfinished(s.step, true)
	}
	s.run.onceChanges.noteActed(s.attempt.eval, r)
	if s.step.AsHandler {
		s.play.pending.noteSet(forAll)
	}
	if role := s.step.scope.role; role != nil && !skipped && !unreachable {
		s.play.rolesRan[role.key] = true
	}
	if s.step.once {
		if err := s.leadOnce(once, r, forAll); err != nil {
			return err
		}
	}
	if !r.shown {
		s.run.out.emit(event.Event{Result: shown})
	}
	if isInclude && !failed && !skipped {
		return s.include(ctx, r.Inclusions)
	}
	return nil
}

// noteSkippedFacts tells the peers which shared variables a skipped set_fact would have set.
func (s *stepRun) noteSkippedFacts() {
	if s.attempt.eval.traits.Store != catalog.AsSet {
		return
	}
	var names []string
	for name := range s.step.task.Args.Named() {
		if s.run.release.Fleet.Sharing.Has(name) {
			names = append(names, name)
		}
	}
	s.run.fleet.News.NoteSkipped(s.play.entry.Identity, names)
}

func countOK(stats *event.Stats, r *result) {
	stats.OK++
	if r.is("changed") {
		stats.Changed++
	}
}

// hasChecked reports whether a task that has not failed has done its check. One that was skipped has
// not, but for a fail. That and an assert have not if they only pass for lack of a change.
func (s *stepRun) hasChecked(isSkipped bool) bool {
	eval := s.attempt.eval
	asserted := eval.traits.Unevaluated
	switch {
	case !eval.traits.Stops:
		return !isSkipped
	case asserted == "":
		holds, isSound := s.judgeSoundly(eval.gathered(play.When))
		return isSound && !holds
	case isSkipped:
		return false
	}
	// Any assert may rest on set_fact, so only a skipped task's result speaks against one.
	readsSkipped := false
	watched := *eval.vars
	watched.Trace = func(name string, layer *value.Dict) {
		readsSkipped = readsSkipped || hasFlag(get(layer, name), "skipped")
	}
	_, _ = allHold(eval.contextWith(&watched), play.AsList(get(eval.task.Args, asserted)))
	return !readsSkipped
}

// judgeSoundly evaluates conditions. They are sound if they ask neither what has changed, nor
// anything of a task that was skipped.
func (s *stepRun) judgeSoundly(conditions []value.Value) (holds, isSound bool) {
	eval := s.attempt.eval
	isSound = true
	watched := *eval.vars
	watched.Trace = func(name string, layer *value.Dict) {
		v := get(layer, name)
		fields, _ := asResult(v)
		// What set_fact has set, or a template gives, may stand for either.
		isDerived := (layer == eval.host.Values.Set && fields == nil) || strings.Contains(value.Repr(v), "{{")
		isSound = isSound && !isDerived && !hasFlag(v, "skipped")
	}
	holds, err := allHold(eval.contextWith(&watched), conditions)
	asksForChange := func(condition value.Value) bool { return strings.Contains(value.Text(condition), "change") }
	return holds, isSound && err == nil && !slices.ContainsFunc(conditions, asksForChange)
}

// isFatal reports whether the task's failure fails the other hosts too.
func (s *stepRun) isFatal() bool {
	fatal, _ := s.attempt.eval.flag(play.AnyErrorsFatal, false)
	return fatal || s.step.once || s.attempt.eval.traits.Once
}

// loseHost takes an unreachable host out of the play, past any rescue and always parts.
func (s *stepRun) loseHost() {
	s.run.progress.Unreachable = true
	s.run.fleet.News.NoteTaskFailed(s.isFatal())
	s.play.pending.noteFailed(s.step, false, false, nil)
	s.play.end()
}

// fail takes the host into a rescue part, into an always part or out of the play.
func (s *stepRun) fail(r *result) (rescued bool) {
	p := s.play
	s.run.fleet.News.NoteTaskFailed(s.isFatal())
	p.handlers.unnotify(s.step)
	// An interrupted task may have made its change.
	if s.step.mayHaveChanged {
		for _, notification := range s.step.WouldNotify {
			p.handlers.queueIfHeard(notification)
		}
		p.pending.noteNotified(s.step, s.step.WouldNotify)
	}
	// The items of a loop that came before a failure have made their changes.
	var unmade []string
	for _, item := range s.step.items {
		if item.is("changed") && !item.hasFailed() {
			unmade = append(unmade, item.Notify...)
		}
	}
	wasInterrupted := s.step.restored && !s.mayRunAgain()
	// A task that was stopped, or never started, has found no fault for the handlers to wait on.
	isBlameless := wasInterrupted || s.step.cut == cutBeforeStart || s.step.cut == cutAtGate
	if s.lacksOnceResult(r) {
		s.run.out.warn(diag.Errorf(s.attempt.eval.task.Origin, "This task reads the result of a run_once task that was interrupted, of which only \"changed\" is known.").
			WithHelp("Check what that task has done. The next run goes on without this change."))
		s.step.lacksOnceResult = true
		isBlameless = true
	}
	if !isBlameless && !p.stack.willRescue() {
		p.noteOutcome(s.step, true)
	}
	p.pending.noteFailed(s.step, p.stack.willRescue(), isBlameless, unmade)
	if name := s.attempt.eval.nearest(play.Register); s.step.mayHaveChanged && !s.mayRunAgain() && name != nil {
		// A pending handler that asks whether the task has changed anything must assume so.
		assumed := r.mark(r.Fields.Clone().Set("changed", value.Bool(true)))
		p.pending.noteSet(&gate.Values{Set: value.NewDict().Set(value.Text(name), assumed)})
	}
	isOnlyStopped := isBlameless && !s.step.AsHandler && !p.stack.inRescue() && (!p.failed || p.failedByStop)
	if !p.failHere() {
		p.failedByStop = isOnlyStopped
		return false
	}
	failure := value.NewDict().
		Set(magic.FailedTask, r.mark(s.attempt.describe())).
		Set(magic.FailedResult, r.stored())
	s.run.values.store(p.entry.Identity, &gate.Values{Set: failure})
	return true
}

func (s *stepRun) register(r *result, forAll *gate.Values) {
	name := s.attempt.eval.nearest(play.Register)
	if name == nil {
		return
	}
	s.run.out.warnReserved(name)
	change := &gate.Values{Set: value.NewDict().Set(value.Text(name), r.stored())}
	s.run.values.store(s.play.entry.Identity, change)
	forAll.Apply(change)
}

// storeUpdates stores the facts and variables that a task gave.
func (s *stepRun) storeUpdates(r *result, forAll *gate.Values) {
	for _, u := range r.Updates {
		s.run.out.warnReserved(u.Values.Set.Keys()...)
		s.run.out.warnReserved(u.Values.Included.Keys()...)
		if u.Host == "" {
			s.run.values.store(s.play.entry.Identity, u.Values)
			forAll.Apply(u.Values)
			continue
		}
		if identity, isOwn := s.run.fleet.View.Identity(u.Host); isOwn {
			s.run.values.store(identity, u.Values)
		}
		s.run.fleet.Hosts.SetFacts(u.Host, u.Values)
	}
}
