package executor

import (
	"context"
	"slices"
	"time"

	"krikri/agent/peers"
	"krikri/agent/peers/delegation"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// member is an executor as the fleet sees it. It implements peers.Run.
type member struct{ e *Executor }

func (m member) Position() (index int, at gate.Position, inPlay bool) {
	p := m.e.play
	if p == nil {
		return 0, nil, false
	}
	return p.compiled.Index, p.position(), true
}

func (m member) Stats() event.Stats { return *m.e.run.stats() }

func (m member) Store(values *gate.Values) { m.e.run.values.store(m.e.run.now.identity, values) }

func (m member) ClearErrors() {
	m.e.run.progress.clearErrors()
	if m.e.play != nil {
		m.e.play.clearErrors()
	}
}

func (m member) Warn(warning *diag.Error) { m.e.run.out.warn(warning) }

func (m member) StoreGiven(identity string, values *gate.Values) {
	m.e.run.values.keep(identity, values)
}

func (m member) VarsFiles() []*value.Dict {
	release := m.e.run.release
	files := slices.Clone(release.Fleet.Templates)
	add := func(byPath map[string]*play.VarsFile) {
		for _, file := range byPath {
			files = append(files, file.Vars)
		}
	}
	add(release.Share.VarsFiles)
	for _, p := range release.Plays {
		add(p.Units.VarsFiles)
	}
	return files
}

func (m member) Stop(err error) { m.e.run.now.stop(err) }

func (m member) FromTemplate(ask func(ctx context.Context) error) error {
	now := m.e.run.now
	if now.stopped != nil {
		return now.stopped
	}
	err := ask(now.ctx)
	now.stop(err)
	return err
}

func (m member) Context() context.Context { return m.e.run.now.ctx }

func (m member) Outlast(limit time.Duration) (ctx context.Context, done func()) {
	now := m.e.run.now
	former := now.ctx
	cancel := func() {}
	ctx = now.whole
	if limit > 0 {
		ctx, cancel = context.WithTimeout(ctx, limit)
	}
	now.ctx = ctx
	return ctx, func() {
		cancel()
		now.ctx = former
	}
}

func (m member) Asker() delegation.Asker { return m.e.run.now.asker }

func (m member) LocalhostFailed() bool {
	r := m.e.run
	stats := r.progress.Stats[play.Localhost]
	return r.release.Host != play.Localhost && stats != nil && stats.Failed > 0
}

func (m member) Task(p *play.Play, id int) *play.Task { return m.e.run.tasks.find(p, id) }

func (m member) AddUnits(p *play.Play, units play.Units) { m.e.run.tasks.addUnits(p, units) }

func (m member) ActAs(compiled *play.Play, actor delegation.Actor) (root delegation.Scope, leave func()) {
	e := m.e
	ownPlay := e.play
	now := e.run.now
	own := *now
	leave = func() {
		e.setPlay(ownPlay)
		*now = own
	}
	now.quiet = actor.Quiet
	now.actor = &actor
	p := newPlayRun(e.run, compiled, peers.Play{Index: compiled.Index, Identity: e.run.release.Host})
	e.setPlay(p)
	scope := p.scopes.root()
	p.adoptRoles(compiled.Root.Body, scope, nil, everyRole)
	return proxyScope{run: e.run, variables: p.variables, host: actor.Host, scope: scope}, leave
}
