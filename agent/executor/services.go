package executor

import (
	"context"
	"strings"

	"krikri/agent/actions"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/gate"
)

// Defaults implements actions.Run.
func (a *actionRun) Defaults(module string, args *value.Dict) (*value.Dict, error) {
	defaults, err := a.eval.renderLayers(a.eval.moduleDefaults(module))
	if err != nil {
		return nil, err
	}
	return defaults.Update(args), nil
}

// Var implements actions.Run.
func (a *actionRun) Var(name string) (value.Value, bool, error) {
	eval := a.eval
	if a.link.isDelegated(eval) && strings.HasPrefix(name, "ansible_") {
		return eval.contextWith(&eval.variablesOf(a.link.host).all).Var(name)
	}
	return eval.templates.Var(name)
}

// Template implements actions.Run.
func (a *actionRun) Template(path string, options *value.Dict) (string, error) {
	return a.run.templates.lookups.RenderTemplate(a.eval.templates, path, options)
}

// UsedSecret implements actions.Run.
func (a *actionRun) UsedSecret() { a.eval.templates.MarkSecret() }

// Secret implements actions.Run.
func (a *actionRun) Secret() bool { return a.eval.secret() }

// Warn implements actions.Run.
func (a *actionRun) Warn(msg string) { a.warnings = append(a.warnings, msg) }

// Reboots implements actions.Run.
func (a *actionRun) Reboots() actions.Reboots { return reboots{a} }

// playServices lets an action act on the current play. It implements actions.Play.
type playServices struct{ run *run }

func (p playServices) Emit(e event.Event) { p.run.out.emit(e) }

func (p playServices) WarnTemplateErrors(problems []*diag.Error, secret bool) {
	p.run.out.warnTemplateErrors(problems, secret)
}

func (p playServices) LoadVars(path string) (*value.Dict, error) { return p.run.varsFiles.load(path) }

func (p playServices) ChangeInventory(ctx context.Context, change gate.InventoryChange) (bool, error) {
	if change.Host == "" {
		change.Host = p.run.now.identity
	}
	changed, err := p.run.fleet.Hosts.ChangeInventory(ctx, change)
	// A host that the release cannot add only fails the task.
	if !diag.Is(err, diag.Withheld) {
		p.run.now.stop(err)
	}
	return changed, err
}

func (p playServices) AddTotal(total gate.Total) {
	p.run.progress.Totals = append(p.run.progress.Totals, total)
	p.run.fleet.Hosts.AddTotal(total)
}

// reboots keeps a task's reboot in the run's saved state. It implements actions.Reboots.
type reboots struct{ action *actionRun }

func (r reboots) Started() *actions.Reboot { return r.action.step.Reboot }

func (r reboots) IsControlNode() bool {
	return r.action.run.fleet.Machine.IsControlNode(r.action.link.local)
}

func (r reboots) CheckResumable() error {
	if r.action.isJournaled() {
		return nil
	}
	if err := r.action.checkReach(); err != nil {
		return err
	}
	return actions.ErrNotResumable
}

func (r reboots) Earlier() (inRun, streak int) {
	return r.action.run.progress.Reboots, r.action.run.rebootStreak
}

func (r reboots) NoteLoop() { r.action.run.progress.RebootLoop = true }

func (r reboots) Start(reboot *actions.Reboot) error {
	a := r.action
	a.step.Reboot = reboot
	a.run.progress.Reboots++
	// The journal may have the task already, but not with its reboot.
	a.step.journaled = false
	if err := a.WillChange(); err != nil {
		return err
	}
	return a.run.journal.Suspend()
}

func (r reboots) End() { r.action.step.Reboot = nil }
