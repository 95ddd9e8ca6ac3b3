package peers

import (
	"context"
	"slices"

	"krikri/agent/job"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// A timeline keeps a standing run in Ansible's order where that can be seen. At each task
// that has ties, and at the first after it, the host tells how far it has come, and hears
// what others have done before that moment.
type timeline struct {
	release      *job.Release
	conversation *conversation
	news         *News
	view         *View
	*timelineProgress
}

// timelineProgress is the part of a timeline that is saved.
type timelineProgress struct {
	// LaterRun is set if no other host waits for this run.
	LaterRun bool `cbor:"20,keyasint,omitempty"`
	// CaughtUp is the moment up to which the host has heard what others have done to it.
	CaughtUp gate.Moment `cbor:"21,keyasint,omitzero"`
}

// moveTo notes that the run has come to a task, and reports whether it must catch up there.
func (t timeline) moveTo(task Task) (isDue bool) {
	if !t.news.withMoments {
		return false
	}
	index, at, _ := t.conversation.run.Position()
	t.news.moveTo(gate.Moment{Play: index, At: at}, task.FollowsTies)
	return task.FollowsTies && t.release.Fleet.Ties != play.Marked
}

// catchUp tells of the host's progress, and takes in what a task with some ties can see of others.
func (t timeline) catchUp(ctx context.Context, ties play.Ties) error {
	now := t.news.now
	question := &gate.CatchUp{Since: t.CaughtUp, Wants: ties & (play.DelegateReadsValues | play.ReadsGroups | play.ReadsPlayHosts)}
	question.ActedOnIn = slices.DeleteFunc(slices.Clone(t.release.Share.ActedOnIn), func(index int) bool {
		return index < t.CaughtUp.Play || index > now.Play
	})
	// add_host can give this very host groups and variables.
	if len(question.ActedOnIn) > 0 && t.release.Fleet.Grants.AddsHosts {
		question.Wants |= play.ReadsGroups
	}
	if t.LaterRun && question.Wants == 0 && len(question.ActedOnIn) == 0 {
		return nil
	}
	reply, err := t.conversation.send(ctx, &gate.Request{Play: now.Play, At: now.At, Question: question})
	if err != nil {
		return err
	}
	t.CaughtUp = now
	if question.Wants.Has(play.ReadsPlayHosts) && reply.View == nil {
		t.view.current.Out = nil
	}
	return nil
}

// askIfCleared asks, before a play, whether another host has cleared this one's errors.
func (t timeline) askIfCleared(ctx context.Context, index int) (isCleared bool, err error) {
	if !t.news.withMoments || !t.release.Fleet.Ties.Has(play.ClearsErrors) {
		return false, nil
	}
	reply, err := t.conversation.send(ctx, &gate.Request{Play: index, Question: &gate.CatchUp{Wants: play.ClearsErrors}})
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(reply.Effects, func(effect *gate.Effect) bool { return effect.ClearErrors }), nil
}
