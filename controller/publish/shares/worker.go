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
	trial   *trial
	outcome *outcome
	// task is the one for which the trial evaluates just now.
	task     *play.Task
	isAtCall bool
	// repeats counts how often the call itself has made each query.
	repeats map[string]int
	// asked holds those of the call's queries that act.
	asked []control.Query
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
	w.machine.Deadline = context.Background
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
		plugins := &helper.Helper{Library: library, Control: w.machine, Warn: w.b.project.Console.Warn, Config: w.b.project.Config.Values, WhileWaiting: w.unlocked}
		native := lookups.Table(lookups.Env{Control: w.machine, Config: w.b.project.Settings.Config.Get})
		w.helpers = append(w.helpers, plugins)
		w.engines[planned] = jinja.New(jinja.Config{Control: w.machine, Lookups: plugins.Lookups(native)})
	}
	return w.engines[planned]
}

func (w *worker) runChain(ctx context.Context, chain []*trial, noteDone func()) {
	for _, t := range chain {
		if ctx.Err() != nil {
			return
		}
		t.outcome = w.run(ctx, t)
		noteDone()
	}
}

func (w *worker) run(ctx context.Context, t *trial) *outcome {
	if known := w.shared[classKey{t.call, t.planned.Signature(t.call, t.host)}]; known != nil {
		return known
	}
	w.trial = t
	w.outcome = &outcome{}
	w.repeats = map[string]int{}
	w.asked = nil
	w.task = t.call.Task.Task
	w.isAtCall = false
	w.machine.Deadline = func() context.Context { return ctx }
	w.outcome.Tried = t.planned.Try(t.call, t.host, w.means(t.planned))
	w.repeatCall(ctx)
	w.watchSources()
	if !w.outcome.acted {
		w.shared[classKey{t.call, t.planned.Signature(t.call, t.host)}] = w.outcome
	}
	return w.outcome
}

// setElsewhere returns a test of whether a task of another play, or another host, can set a variable.
func setElsewhere(b *Builder, planned *plannedPlay) func(name string) bool {
	return func(name string) bool {
		// Through run_once, the value may be another host's.
		return planned.Grants.OnPeers.Has(name) || slices.ContainsFunc(b.plays, func(other *plannedPlay) bool { return other != planned && other.Grants.Own.Has(name) })
	}
}

// means returns what a trial in a play needs.
func (w *worker) means(planned *plannedPlay) needs.Trial {
	return needs.Trial{
		Engine:       w.engine(planned),
		Machine:      w.machine,
		SetElsewhere: setElsewhere(w.b, planned),
		Selects:      func(task *play.Task) bool { return w.b.selects(planned, task) },
		At: func(task *play.Task, isAtCall bool) {
			w.task = task
			w.isAtCall = isAtCall
		},
	}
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
	case w.onlyEnvironment && q.Kind != control.Variable && !w.readsOnlyRepository(q):
		return unknown
	case q.Kind.NamesPath() && w.isMadeOnHost(q.Text):
		return unknown
	case !w.onlyEnvironment && w.needsWhatHostsMake(q):
		w.outcome.refusal = diag.Errorf(w.trial.call.Task.Origin, "cannot answer this %s at publish: it rests on what a task on localhost downloads or unpacks in the run", q.Kind).
			WithHelp("Publish with --localhost HOST or --localhost each, so that it is answered in each run.")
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
	w.watchChanges(q, here)
	isAtCall := w.isAtCall
	task := w.task
	answer := w.answer(q, here)
	// A lookup in Python may have read variables that other tasks set.
	w.isAtCall = isAtCall
	w.task = task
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
	}
	// An answer that is always the same serves every task, so a host gets it only once.
	if q.Kind.Acts() && answer != w.seriesOf(q).steady {
		sent.In = task.Origin
		if isAtCall {
			sent.At = w.trial.call.Origin
		}
	}
	if q.Kind.Acts() && isAtCall && q.Text != control.PasswordLookup {
		w.asked = append(w.asked, q)
	}
	w.outcome.answered = w.outcome.answered || (isAtCall && q.Kind != control.Home)
	w.outcome.answers = append(w.outcome.answers, keyedAnswer{q.Key(), &sent})
	return answer
}

// isMadeOnHost reports whether a task on localhost is sure to make a path on each host.
func (w *worker) isMadeOnHost(path string) bool {
	return slices.ContainsFunc(w.made, func(start string) bool { return start != "" && strings.HasPrefix(path, start) })
}

// needsWhatHostsMake reports whether a query is for what a folder holds, or is a command that
// names a path, in which a task on localhost makes something on each host.
func (w *worker) needsWhatHostsMake(q control.Query) bool {
	purpose := w.trial.call.Purpose
	looksWithin := q.Kind == control.Listing
	if q.Kind == control.Status && purpose != needs.ForLooking {
		_, missing := os.Stat(q.Text)
		looksWithin = purpose == needs.ForSource || missing != nil
	}
	return mayComeUpon(q, w.made) || slices.ContainsFunc(slices.Concat(w.made, w.b.controlPlan.written), func(start string) bool {
		isListed := looksWithin && strings.HasPrefix(start, q.Text+"/")
		// A command that names a folder such as /tmp hardly means all that is unpacked there.
		isNamed := q.Kind == control.Command && strings.Count(strings.Trim(start, "/"), "/") > 0 && strings.Contains(q.Text, start)
		return isListed || isNamed
	})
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
