package peers

import (
	"context"
	"slices"

	"krikri/agent/actions"
	"krikri/agent/job"
	"krikri/agent/peers/delegation"
	"krikri/agent/vars"
	"krikri/internal/diag"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// newEnrolledFleet returns the parts that all runs on an enrolled host have in common.
func newEnrolledFleet(release *job.Release, run Run, controlMachine controlMachine) *Fleet {
	f := newFleet(release, run, enrolledTrust{release: release}, controlMachine)
	f.Project = publishedProject{release: release}
	f.Machine = enrolledMachine{release: release, view: f.View, requester: f.Requester}
	return f
}

// publishedProject has only what was compiled when the release was published.
type publishedProject struct{ release *job.Release }

func (p publishedProject) TaskFile(_ *play.Play, include *play.Task, _ string, candidates []string) (string, error) {
	files := p.release.Files
	found := slices.IndexFunc(candidates, files.Exists)
	if found < 0 {
		return "", nil
	}
	published := files.Published(candidates[found])
	key := include.Include.Choices[published]
	if key == "" {
		return "", diag.Errorf(include.Origin, "cannot include %q: the release does not hold it as tasks for this include", published).
			WithHelp("Tasks are compiled when they are published. Keep the file in the project, and write more of its name literally.")
	}
	return key, nil
}

func (p publishedProject) Role(_ *play.Play, include *play.Task, name string, _ play.From) (string, error) {
	return include.Include.Choices[p.release.Files.Published(name)], nil
}

func (publishedProject) CompileVars(*play.Play, string) error { return nil }

func (publishedProject) PythonSite(recorded string) string { return recorded }

// enrolledMachine is the host that the agent is named after. Every other host has an agent of its own.
type enrolledMachine struct {
	release   *job.Release
	view      *View
	requester *delegation.Requester
}

func (m enrolledMachine) Locate(name, dir string) (vars.Host, bool, error) {
	return m.view.Published(name, dir), true, nil
}

func (enrolledMachine) Reach(string, bool) error { return nil }

func (enrolledMachine) IsControlNode(bool) bool { return false }

func (m enrolledMachine) RunAction(ctx context.Context, attempt delegation.Attempt, task *actions.Task, action actions.Action) (*module.Result, error) {
	if controlMachineOf(m.release).is(m.release.Host) {
		return action(ctx, task)
	}
	return m.requester.RunAction(ctx, attempt, task, action)
}
