package shares

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"krikri/controller/publish/needs"
	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/protocol/play"
)

// A changeWatch refuses a playbook that reads a file which one of its lookups then changes.
// A release has each file, and each answer about one, as it was at a single moment.
type changeWatch struct {
	// hasActed is set once a lookup has run a command.
	hasActed bool
	// asked holds who has asked each query about a path.
	asked map[reading]bool
	// passed holds the tasks whose files are being watched, and acting those that have run a command.
	passed, acting map[*needs.ReachedTask]bool
	// watched holds, by a path or a glob, the files that go into the release.
	watched map[string]watchedFiles
	doubts  []doubt
}

// A doubt is an answer that did not hold when it was asked for again. Another host's command
// may just have been writing the file, so it is tried once more when all have ended.
type doubt struct {
	path  string
	at    diag.Pos
	holds func() bool
}

// A reading is a query about a path, as a task or one place in it makes it.
type reading struct {
	query string
	task  *play.Task
	site  needs.Site
}

type watchedFiles struct {
	reader *needs.ReachedTask
	state  [sha256.Size]byte
}

func newChangeWatch() *changeWatch {
	return &changeWatch{
		asked:   map[reading]bool{},
		passed:  map[*needs.ReachedTask]bool{},
		acting:  map[*needs.ReachedTask]bool{},
		watched: map[string]watchedFiles{},
	}
}

// watchChanges is called with each query before it is answered.
func (w *worker) watchChanges(q control.Query, here control.Perform) {
	switch {
	case w.onlyEnvironment:
	case q.Kind.NamesPath():
		w.checkAskedAgain(q, here)
	case q.Kind == control.Command || (q.Kind == control.Lookup && q.Text != control.PasswordLookup):
		w.changes.hasActed = true
		w.watchEarlierFiles()
	}
}

// checkAskedAgain notes a query whose answer is no longer the one that another task or place has had.
func (w *worker) checkAskedAgain(q control.Query, here control.Perform) {
	watch := w.changes
	ofTask := reading{query: q.Key(), task: w.task}
	own := ofTask
	if w.isAtCall {
		own.site = w.trial.call.Site()
	}
	isNew := !watch.asked[own]
	watch.asked[own] = true
	watch.asked[ofTask] = true
	answers := w.job(q).answers
	if !isNew || !watch.hasActed || len(answers) == 0 {
		return
	}
	ctx := w.machine.Context()
	holds := func() bool { return tellsTheSame(answers[0], control.ForAnother(q, here(ctx))) }
	if !holds() {
		watch.doubts = append(watch.doubts, doubt{q.Text, w.task.Origin, holds})
	}
}

// tellsTheSame reports whether two answers about a path agree, but for times and sizes.
func tellsTheSame(a, b *control.Answer) bool {
	kindOf := func(answer *control.Answer) string {
		if answer.Entry == nil {
			return ""
		}
		return fmt.Sprint(answer.Entry.Mode, answer.Entry.Link, answer.Target != nil)
	}
	return a.Missing == b.Missing && bytes.Equal(a.Data, b.Data) && slices.Equal(a.Names, b.Names) && kindOf(a) == kindOf(b)
}

// watchEarlierFiles starts to watch the files of the current task, and of all before it.
func (w *worker) watchEarlierFiles() {
	watch := w.changes
	current := w.trial
	if watch.acting[current.call.Task] {
		return
	}
	watch.acting[current.call.Task] = true
	for _, planned := range w.b.plays[:current.planned.Play.Index+1] {
		tasks := planned.Tasks
		if planned == current.planned {
			tasks = planned.TasksUpTo(current.call.Task)
		}
		for _, task := range tasks {
			if !watch.passed[task] && w.b.selects(planned, task.Task) {
				watch.passed[task] = true
				watch.watch(task, task.LooksAt())
			}
		}
	}
}

// watchSources starts to watch the sources that the current trial has found.
func (w *worker) watchSources() {
	if w.trial.call.Purpose == needs.ForSource && slices.ContainsFunc(w.b.plays, (*plannedPlay).RunsCommands) {
		w.changes.watch(w.trial.call.Task, w.outcome.Paths)
	}
}

// watch notes how some files are when a task has read them.
func (c *changeWatch) watch(reader *needs.ReachedTask, globs []string) {
	for _, glob := range globs {
		if _, isWatched := c.watched[glob]; !isWatched {
			c.watched[glob] = watchedFiles{reader, stateOf(glob, reader)}
		}
	}
}

// check refuses the playbook if any watched file has changed.
func (c *changeWatch) check() error {
	if !c.hasActed {
		return nil
	}
	for _, answer := range c.doubts {
		if !answer.holds() {
			return changedByLookup(answer.path, answer.at)
		}
	}
	for _, glob := range slices.Sorted(maps.Keys(c.watched)) {
		if files := c.watched[glob]; stateOf(glob, files.reader) != files.state {
			return changedByLookup(glob, files.reader.Origin)
		}
	}
	return nil
}

// stateOf returns a digest of what a task finds at a path or a glob. Only one that sends a source goes into folders.
func stateOf(glob string, reader *needs.ReachedTask) [sha256.Size]byte {
	digest := sha256.New()
	add := func(path string, entry fs.DirEntry, _ error) error {
		info, _ := os.Stat(path) // nil for a link that leads nowhere
		switch {
		case info == nil:
		case entry.IsDir() && (reader.Traits().Source == "" || entry.Name() == ".git"):
			fmt.Fprintf(digest, "%q", path)
			return fs.SkipDir
		case !info.Mode().IsRegular():
			fmt.Fprintf(digest, "%q", path)
		case info.Size() > control.MaxAnswer:
			fmt.Fprintf(digest, "%q %d %d", path, info.Size(), info.ModTime().UnixNano())
		default:
			data, _ := os.ReadFile(path) // a file that cannot be read fails when it is packed
			fmt.Fprintf(digest, "%q %x", path, sha256.Sum256(data))
		}
		return nil
	}
	paths, _ := filepath.Glob(glob)
	if _, err := os.Lstat(glob); err == nil {
		paths = []string{glob}
	}
	for _, path := range paths {
		_ = filepath.WalkDir(path, add) // add returns no error
	}
	return [sha256.Size]byte(digest.Sum(nil))
}

func changedByLookup(path string, at diag.Pos) error {
	return diag.Errorf(at, "cannot publish this task: a lookup changes %s after it has been read, and a release has only one state of a file", path).
		WithHelp("If the lookup has made the file once and for all, publish again. Otherwise read the file only in a later task,\n" +
			"or publish with --localhost HOST or --localhost each, so that lookups are answered in each run.")
}
