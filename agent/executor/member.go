package executor

import (
	"context"

	"krikri/agent/peers"
	"krikri/agent/peers/delegation"
	"krikri/agent/vars"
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

func (m member) Render(identity string, stored *value.Dict) *value.Dict {
	return m.e.run.hosts.render(identity, stored)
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

func (m member) Asker() delegation.Asker { return m.e.run.now.asker }

func (m member) LocalhostFailed() bool {
	r := m.e.run
	stats := r.progress.Stats[play.Localhost]
	return r.release.Host != play.Localhost && stats != nil && stats.Failed > 0
}

func (m member) Task(p *play.Play, id int) *play.Task { return m.e.run.tasks.find(p, id) }

func (m member) AddUnits(p *play.Play, units play.Units) { m.e.run.tasks.addUnits(p, units) }

func (m member) ActAs(compiled *play.Play, host vars.Host, quiet bool) (root delegation.Scope, leave func()) {
	e := m.e
	ownPlay := e.play
	now := e.run.now
	own := *now
	leave = func() {
		e.setPlay(ownPlay)
		*now = own
	}
	now.quiet = quiet
	now.requester = host.Name
	p := newPlayRun(e.run, compiled, peers.Play{Index: compiled.Index, Identity: e.run.release.Host})
	e.setPlay(p)
	scope := p.scopes.root()
	p.adoptRoles(compiled.Root.Body, scope, nil, everyRole)
	return proxyScope{run: e.run, variables: p.variables, host: host, scope: scope}, leave
}
