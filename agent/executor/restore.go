package executor

import (
	"errors"
	"maps"

	"krikri/agent/peers"
	"krikri/protocol/event"
	"krikri/protocol/play"
)

var errOtherRelease = errors.New("cannot continue the saved run: it does not fit the release")

// Restore returns the run that a whole state and those after it describe. config must be
// for the same release. After an error its backlog is as it was.
func Restore(config Config, states ...[]byte) (*Executor, error) {
	e := New(config)
	var last savedRun
	for _, data := range states {
		last = savedRun{}
		last.Progress.Stats = map[string]*event.Stats{}
		if err := stateFormat.Unmarshal(data, &last); err != nil {
			return nil, err
		}
		*e.run.progress = last.Progress.progress
		e.run.values.restore(last.Values)
		e.run.fleet.Restore(last.Progress.Progress, last.State)
	}
	if last.Play != nil {
		p, err := restorePlay(e.run, last.Play)
		if err != nil {
			return nil, err
		}
		e.setPlay(p)
		e.run.fleet.View.ResumePlay(last.Play.Index)
	}
	e.run.backlog.Replace(last.Progress.Backlog)
	return e, nil
}

func restorePlay(r *run, saved *savedPlay) (*playRun, error) {
	compiled := r.release.Plays[saved.Index]
	if compiled == nil {
		return nil, errOtherRelease
	}
	progress := saved.Progress
	p := newPlayRun(r, compiled, peers.Play{Index: saved.Index, Identity: progress.Identity, Lockstep: progress.Lockstep})
	p.seeking = progress.Seeking
	p.failed = progress.Failed
	p.endedEarly = progress.EndedEarly
	p.pending.flushesBegun = progress.FlushesBegun
	p.pending.pendingProgress = progress.Pending
	p.handlers.queued = progress.Queued
	maps.Copy(p.handlers.notified, progress.Notified)
	maps.Copy(p.rolesRan, progress.RolesRan)
	maps.Copy(p.rolesCompleted, progress.RolesCompleted)

	scopes, err := restoreScopes(p.scopes, r.tasks, saved.Scopes)
	if err != nil {
		return nil, err
	}
	for _, f := range saved.Stack {
		p.stack.push(frame{
			kind:       f.Kind,
			scope:      scopes[f.Scope],
			part:       f.Part,
			next:       f.Next,
			failing:    f.Failing,
			inHandler:  f.InHandler,
			unit:       f.Unit,
			inclusions: f.Inclusions,
		})
	}
	p.stack.markBegun()
	for _, h := range saved.Handlers {
		restored := handler{task: r.tasks.find(compiled, h.Task), scope: scopes[h.Scope], group: h.Group, position: h.Position}
		p.handlers.list = append(p.handlers.list, restored)
	}
	for _, number := range saved.Roles {
		p.variables.addRole(scopes[number])
	}
	if s := saved.Current; s != nil {
		p.current = &step{
			task:           r.tasks.find(compiled, s.Task),
			scope:          scopes[s.Scope],
			stepProgress:   s.Progress,
			items:          s.Items,
			once:           s.Once,
			restored:       true,
			mayHaveChanged: true,
			isCleanup:      p.stack.inCleanup(),
			journaled:      r.journal != nil,
		}
	}
	return p, nil
}

// restoreScopes returns a table's scopes by number. Number zero is nil.
func restoreScopes(maker scopeMaker, tasks taskIndex, table []savedScope) ([]*scope, error) {
	scopes := []*scope{nil}
	for _, entry := range table {
		task := tasks.find(maker.play, entry.Task)
		if task == nil || entry.Parent < 0 || entry.Parent >= len(scopes) {
			return nil, errOtherRelease
		}
		use := entry.Use
		if task.Kind == play.ImportRole {
			use = task.Role
		}
		if use != nil && maker.play.Units.Roles[use.Role] == nil {
			return nil, errOtherRelease
		}
		scopes = append(scopes, maker.enter(scopes[entry.Parent], task, use, entry.Item))
	}
	return scopes, nil
}
