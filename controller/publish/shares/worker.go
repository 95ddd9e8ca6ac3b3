package shares

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"krikri/controller/publish/needs"
	"krikri/internal/ansible/helper"
	"krikri/internal/ansible/python"
	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/lookups"
	"krikri/internal/project"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// A worker runs one trial at a time. It implements control.Link for its own machine.
type worker struct {
	*querier
	machine *control.Machine
	engines map[*plannedPlay]*jinja.Engine
	helpers []*helper.Helper

	// The rest describes the current trial.
	trial    *trial
	outcome  *outcome
	isAtCall bool
	// repeats counts how often the call itself has made each query.
	repeats map[string]int
}

func (q *querier) newWorker() *worker {
	w := &worker{querier: q, engines: map[*plannedPlay]*jinja.Engine{}}
	tree := &project.Tree{Opened: map[string]string{}}
	tree.Unseal = func(path string) (string, error) {
		text, _, err := q.b.project.Loader.Read(path)
		if err == nil {
			tree.Opened[path], err = project.InMemory(path, text)
		}
		return tree.Opened[path], err
	}
	w.machine = &control.Machine{Tree: tree, Link: w, Env: q.b.options.Env, Passwords: q.b.project.Keyring.Files()}
	return w
}

func (w *worker) close() {
	for _, h := range w.helpers {
		h.Close()
	}
}

// engine returns one with the lookups of a play.
func (w *worker) engine(planned *plannedPlay) *jinja.Engine {
	if w.engines[planned] == nil {
		p := planned.Play
		library := &python.Library{Paths: p.PluginPaths, Site: p.Router.Site}
		plugins := &helper.Helper{Library: library, Control: w.machine, Warn: w.b.project.Console.Warn, WhileWaiting: w.unlocked}
		native := lookups.Table(lookups.Env{Control: w.machine, Config: w.b.project.Settings.Config.Get})
		w.helpers = append(w.helpers, plugins)
		w.engines[planned] = jinja.New(jinja.Config{Control: w.machine, Lookups: plugins.Lookups(native)})
	}
	return w.engines[planned]
}

func (w *worker) run(ctx context.Context, t *trial) *outcome {
	if known := w.shared[classKey{t.call, t.planned.Signature(t.call, t.host)}]; known != nil {
		return known
	}
	w.trial = t
	w.outcome = &outcome{}
	w.repeats = map[string]int{}
	w.isAtCall = false
	w.machine.Deadline = func() context.Context { return ctx }
	w.outcome.Tried = t.planned.Try(t.call, t.host, w.means(t.planned))
	if !w.outcome.acted {
		w.shared[classKey{t.call, t.planned.Signature(t.call, t.host)}] = w.outcome
	}
	return w.outcome
}

// means returns what a trial in a play needs.
func (w *worker) means(planned *plannedPlay) needs.Trial {
	setElsewhere := func(name string) bool {
		// Through run_once, the value may be another host's.
		return planned.Grants.OnPeers.Has(name) || slices.ContainsFunc(w.b.plays, func(other *plannedPlay) bool { return other != planned && other.Grants.Own.Has(name) })
	}
	return needs.Trial{Engine: w.engine(planned), Machine: w.machine, SetElsewhere: setElsewhere, AtCall: func(isAtCall bool) { w.isAtCall = isAtCall }}
}

// Holds implements control.Link. A host gets the project's files in its release, and
// answers for the rest.
func (w *worker) Holds(kind control.Kind, path string) bool {
	if kind == control.Home || !w.b.finder.InProject(path) {
		return false
	}
	if kind == control.Lookup {
		// A password of the project that the analysis could not name goes as an answer.
		return false
	}
	if kind == control.Content && !needs.IsPattern(path) {
		w.outcome.read = append(w.outcome.read, path)
	}
	return true
}

// Ask implements control.Link.
func (w *worker) Ask(q control.Query, here control.Perform) *control.Answer {
	unknown := control.Withheld("it is not known at publish")
	switch {
	case w.onlyEnvironment && q.Kind != control.Variable:
		return unknown
	case q.Kind.NamesPath() && w.isMadeOnHost(q.Text):
		return unknown
	case needs.IsPattern(q.Text) || !jinja.IsKnown(q.Details.Clone()):
		if !q.Kind.NamesPath() || !w.made.Has(q.Text) {
			w.outcome.unknown = q.Kind
			w.outcome.actsOnHost = q.MayActOnHost()
		}
		return unknown
	case q.Text == control.PasswordLookup && !w.mayMakePassword(q):
		return unknown
	}
	isAtCall := w.isAtCall
	answer := w.answer(q, here)
	if len(q.Fitting([]*control.Answer{answer})) == 0 {
		// The lookup has listed the variables, which only a run can do.
		w.outcome.unknown = q.Kind
		w.outcome.actsOnHost = true
		return unknown
	}
	sent := *answer
	sent.Label = w.label(q)
	if q.Kind.Acts() {
		w.outcome.acted = true
		sent.For = w.trial.host
		if isAtCall {
			sent.At = w.trial.call.Origin
		}
	}
	w.outcome.answered = w.outcome.answered || (isAtCall && q.Kind != control.Home)
	w.outcome.answers = append(w.outcome.answers, keyedAnswer{q.Key(), &sent})
	return answer
}

// isMadeOnHost reports whether a task on localhost is sure to make a path on each host.
func (w *worker) isMadeOnHost(path string) bool {
	return slices.ContainsFunc(w.made, func(start string) bool { return start != "" && strings.HasPrefix(path, start) })
}

// mayMakePassword reports whether the file of a password exists, or may be made.
func (w *worker) mayMakePassword(q control.Query) bool {
	path := value.Text(get(q.Details, control.PasswordFile))
	if _, err := os.Stat(path); err == nil {
		return true
	}
	at := w.trial.call.Task.Origin
	switch {
	case !w.b.options.CreatePasswords:
		w.outcome.refusal = missingPassword(at, path)
	case w.b.options.DryRun:
		noter{w.b}.note(fmt.Sprintf("the password file %s would be made", path), at)
	default:
		return true
	}
	return false
}

// label says what a query is for. Any text but the name of a variable may hold a secret,
// so the task stands for it.
func (w *worker) label(q control.Query) string {
	if q.Kind == control.Variable {
		return "env " + q.Text
	}
	return fmt.Sprintf("%s in %q", cmp.Or(w.trial.call.Name, string(q.Kind)), title(w.trial.call.Task))
}

// answer returns the answer to a query, which it performs unless that has been done.
func (w *worker) answer(q control.Query, here control.Perform) *control.Answer {
	j := w.job(q)
	if j.runner == w {
		return control.Withheld("the lookup reads a variable that makes the same lookup")
	}
	for j.runner != nil {
		w.changed.Wait()
	}
	if fitting := q.Fitting(j.answers); len(fitting) > 0 {
		return fitting[0]
	}
	j.runner = w
	answer := control.ForAnother(q, w.perform(q, here))
	j.runner = nil
	j.answers = append(j.answers, answer)
	w.changed.Broadcast()
	return answer
}

// job returns the job that a query of the current trial belongs to.
func (w *worker) job(q control.Query) *job {
	key := jobKey{query: q.Key()}
	call := w.trial.call
	if q.Kind.Acts() && !call.Task.May(play.RunOnce) {
		key.host = w.trial.host
	}
	first := w.jobFor(key)
	if !q.Kind.Acts() || !w.isAtCall || q.Text == control.PasswordLookup {
		return first
	}
	key.repeat = repeat{site: call.Site()}
	if !call.InVariable() {
		key.repeat.count = w.repeats[key.query]
		w.repeats[key.query]++
	}
	// What rests on a query takes its first answer, so one call must have that too.
	if first.first == nil {
		first.first = &key.repeat
	}
	if *first.first == key.repeat {
		return first
	}
	return w.jobFor(key)
}

func (w *worker) jobFor(key jobKey) *job {
	if w.jobs[key] == nil {
		w.jobs[key] = &job{}
	}
	return w.jobs[key]
}

func (w *worker) perform(q control.Query, here control.Perform) *control.Answer {
	outer := w.machine.Deadline
	ctx, cancel := context.WithTimeoutCause(outer(), queryTimeout, diag.Errorf(diag.Pos{}, "it did not end within %v", queryTimeout))
	defer cancel()
	w.machine.Deadline = func() context.Context { return ctx }
	defer func() { w.machine.Deadline = outer }()
	// A lookup in Python calls back for variables, so its helper lets go of the lock itself.
	if q.Kind == control.Command || q.Kind == control.URL {
		defer w.unlocked()()
	}
	return here(ctx)
}
