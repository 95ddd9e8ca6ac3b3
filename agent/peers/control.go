package peers

import (
	"context"
	"os"
	"slices"
	"strings"

	"krikri/agent/job"
	"krikri/agent/peers/delegation"
	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/protocol/play"
)

// A controlLink leads a run to its control machine. It implements control.Link.
//
// An answer comes from the first of these that has it: the delegation that is being
// served, the release, and a live control machine, which may be this one.
type controlLink struct {
	release *job.Release
	// settings is nil if the host is its own control machine.
	settings *play.Control
	// isOperator is set on the operator's machine, whose environment is the one that counts.
	isOperator bool

	run       Run
	machine   *control.Machine
	requester *delegation.Requester
	delegate  *delegation.Delegate
	// published is nil if settings is.
	published *publishedAnswers
}

// newControlMachine returns the control machine as a run on this host sees it.
func (f *Fleet) newControlMachine(run Run) *control.Machine {
	release := f.release
	settings := release.Share.Control
	machine := &control.Machine{Tree: release.Files, Env: release.Fleet.Settings.Env, Deadline: run.Context, IsOwn: settings == nil}
	machine.ShowsCopy = settings == nil || (settings.LocalConnection && settings.PrivateKey == nil)
	if settings != nil {
		machine.Name = settings.Name
		machine.Root = settings.Root
		machine.Passwords = settings.Passwords
	}
	f.link = &controlLink{release: release, settings: settings, run: run, machine: machine, requester: f.Requester, delegate: f.delegate}
	if settings != nil {
		f.link.published = &publishedAnswers{byKey: settings.Answers, turns: map[placedQuery]*turn{}}
	}
	machine.Link = f.link
	return machine
}

// isControlMachine reports whether this machine's own files and commands are the ones that count.
func (l *controlLink) isControlMachine() bool {
	return l.settings == nil || l.settings.PrivateKey != nil
}

// isLedByOperator reports whether the run is one of the command play.
func (l *controlLink) isLedByOperator() bool {
	return l.release.Fleet.Settings.Localhost == play.Localhost
}

// Holds implements control.Link.
func (l *controlLink) Holds(kind control.Kind, path string) bool {
	files := l.release.Files
	switch {
	case l.delegate.IsExploring():
		return false
	case l.isControlMachine():
		return true
	case kind == control.Home:
		return slices.ContainsFunc(l.settings.Made, func(start string) bool { return start != "" && strings.HasPrefix(path, start) })
	case kind == control.Lookup:
		// The control machine makes a password that the release lacks, and a live one may make it anew.
		if l.settings.IsLive() && !l.holdsBesideLive(control.Content, path) {
			return false
		}
		return files.Covers(path) && files.Exists(path) && files.Withheld(path) == nil
	case l.settings.IsLive():
		return l.holdsBesideLive(kind, path)
	case files.Covers(path) && files.Withheld(path) == nil:
		return kind != control.RealPath || !l.tellsOfLinks(files.Published(path))
	}
	published, inRelease := files.Within(path)
	isAnswered := slices.ContainsFunc([]control.Kind{kind, control.Status}, func(kind control.Kind) bool {
		return l.settings.Answers[control.Query{Kind: kind, Text: published}.Key()] != nil
	})
	// The publisher has sent whatever a task can name beside the project.
	return !isAnswered && (inRelease || l.settings.Made.Expanded().Has(path))
}

// tellsOfLinks reports whether the publisher has answered how a path is linked. The release
// holds a file outside the project without the links on the way to it.
func (l *controlLink) tellsOfLinks(published string) bool {
	answers := func(kind control.Kind) []*control.Answer {
		return l.settings.Answers[control.Query{Kind: kind, Text: published}.Key()]
	}
	isLink := func(answer *control.Answer) bool { return answer.Entry != nil && answer.Entry.Link != "" }
	return answers(control.RealPath) != nil || slices.ContainsFunc(answers(control.Status), isLink)
}

// holdsBesideLive is Holds for a host whose control machine is live.
func (l *controlLink) holdsBesideLive(kind control.Kind, path string) bool {
	files := l.release.Files
	published, inRelease := files.Within(path)
	switch {
	case !inRelease:
		return false
	case !l.mayAsk():
		// The publisher has found that this task reads nothing that can change.
		return true
	case !files.Covers(path) || (kind == control.Content && files.Withheld(path) != nil):
		return false
	}
	return !l.settings.Changing.Touches(published) || l.wasMadeHere(path)
}

// wasMadeHere reports whether a task of this host has made a file in its copy of the project.
func (l *controlLink) wasMadeHere(path string) bool {
	files := l.release.Files
	if !files.Checkout {
		return false
	}
	_, err := os.Lstat(path)
	return err == nil && files.Listing.Find(files.Published(path), false).Node == nil
}

// mayAsk reports whether the release lets the current task turn to a live control machine.
func (l *controlLink) mayAsk() bool {
	asker := l.run.Asker()
	return asker != nil && asker.Task().Transfers
}

// Ask implements control.Link.
func (l *controlLink) Ask(q control.Query, here control.Perform) *control.Answer {
	// The publisher has run git in the place of a live control machine, so no requester brings that answer.
	if q.Kind == control.Command && l.settings.IsLive() {
		if answer := l.published.take(q, l.run.Asker()); answer != nil {
			return l.machine.ShownOutput(answer)
		}
	}
	return l.delegate.Answer(q, func() *control.Answer { return l.answer(q, here) })
}

func (l *controlLink) answer(q control.Query, here control.Perform) *control.Answer {
	ctx := l.run.Context()
	if l.settings == nil || l.isOperator {
		return here(ctx)
	}
	if answer := l.published.take(q, l.run.Asker()); answer != nil {
		return answer
	}
	isLive := l.settings.IsLive()
	switch {
	case q.Kind == control.Variable && !l.isLedByOperator():
		// In a standing release the environment is always the publisher's.
	case l.isControlMachine():
		if err := l.machine.CheckCopy(); err != nil {
			return control.Failure(err)
		}
		return here(ctx)
	case isLive:
		return l.askLive(q)
	case q.MayActOnHost():
		return here(ctx)
	}
	return &control.Answer{Err: control.Unanswerable(q.Kind, diag.Pos{})}
}

func (l *controlLink) askLive(q control.Query) *control.Answer {
	if !l.mayAsk() || l.delegate.IsServing() {
		return control.Withheld("cannot ask the control machine for this %s here: the playbook's text does not show that it is needed. "+
			"Look it up in a task of its own, with set_fact", q.Kind)
	}
	var answer *control.Answer
	err := l.run.FromTemplate(func(ctx context.Context) error {
		answer = l.requester.Ask(ctx, l.run.Asker(), q)
		return nil
	})
	if err != nil {
		return control.Withheld("cannot ask the control machine: %v", err)
	}
	return answer
}

// HasLiveControl reports whether the host turns to another machine during the run.
func (f *Fleet) HasLiveControl() bool { return f.link.settings.IsLive() && !f.link.isControlMachine() }

// SendsLocalTasksAway reports whether a task of this host that sets a local connection
// belongs on another machine.
func (f *Fleet) SendsLocalTasksAway() bool {
	return f.HasLiveControl() && !f.link.settings.LocalConnection
}

// StandsInForLocalhost reports whether this host runs the tasks on localhost for itself,
// though the publisher is its control machine.
func (f *Fleet) StandsInForLocalhost() bool {
	return f.link.settings != nil && !f.link.settings.IsLive()
}

// IsLocalByInventory reports whether the host's own connection is local, under a live control machine.
func (f *Fleet) IsLocalByInventory() bool {
	return f.link.settings != nil && f.link.settings.LocalConnection
}

// RunsLocalTasks reports whether a task with a local connection belongs on this machine.
func (f *Fleet) RunsLocalTasks() bool { return f.link.isControlMachine() || f.IsLocalByInventory() }

// MayHaveMade reports whether a task on localhost can have made a path on this host, or anything within it.
func (f *Fleet) MayHaveMade(path string) bool { return f.link.settings.Made.Expanded().Touches(path) }

// MaySeeChanges reports whether the current task can tell if the run has changed the project.
func (f *Fleet) MaySeeChanges() bool {
	return f.link.isControlMachine() || (f.HasLiveControl() && f.link.mayAsk())
}

// ReadsInventory reports whether the run can read all inventory variables of any host, as on the operator's machine.
func (f *Fleet) ReadsInventory() bool { return f.link.isOperator }
