package shares

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/controller/publish/needs"
	"krikri/internal/control"
	"krikri/internal/jinja"
	"krikri/internal/py/ospath"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// maxWrittenPaths bounds the paths that a release lists as written on the control machine.
// What they have in common stands for more.
const maxWrittenPaths = 64

// controlPlan says how the hosts of a release reach their control machine.
type controlPlan struct {
	// key signs the answers of a live control machine. It is nil if there is none.
	key ed25519.PrivateKey
	// written holds the paths that tasks on localhost can write.
	written play.Paths
	// tasksWrite is set if any of them is there for a task, and not only for a lookup's command.
	tasksWrite bool
	// answers holds what the publisher has answered, by host and then by the key of the query.
	answers map[string]map[string][]*control.Answer
	// used holds the hosts that have anything to ask. usedByAll is set if any host may.
	used      map[string]bool
	usedByAll bool
}

// planControl works out what the hosts want from the control machine, and answers what
// the publisher can.
func (b *Builder) planControl(ctx context.Context) error { return controlPlanner{b}.plan(ctx) }

// A controlPlanner fills in a builder's controlPlan.
type controlPlanner struct{ *Builder }

func (b controlPlanner) plan(ctx context.Context) error {
	plan := &b.controlPlan
	if b.control == "" && b.finder.NoHostAsks {
		b.stampTaskFiles()
		return nil
	}
	plan.answers = map[string]map[string][]*control.Answer{}
	plan.used = map[string]bool{}
	isLive := b.control != ""
	q := newQuerier(b.Builder)
	q.onlyEnvironment = isLive

	if err := b.findWritten(ctx, q); err != nil {
		return err
	}
	plan.tasksWrite = len(plan.written) > 0
	// A lookup's command can write any file too.
	if isLive && slices.ContainsFunc(b.plays, (*plannedPlay).RunsCommands) {
		plan.written = play.Paths{""}
	}
	if isLive {
		b.serveOnControl()
		if len(plan.written) > 0 {
			b.stampTaskFiles()
		}
	} else {
		q.made = plan.written.Expanded()
	}

	readers := b.trials(func(call *needs.ControlCall) bool {
		return call.Purpose == needs.ForEnvironment || (!isLive && call.Purpose != needs.ForWriting) || b.mayReadRepository(call)
	})
	if err := q.runAll(ctx, readers); err != nil {
		return err
	}
	if err := q.changes.check(); err != nil {
		return err
	}
	for _, t := range readers {
		// What the publisher cannot answer of a command is left to a live control machine.
		isOptional := isLive && t.call.Purpose == needs.ForAction
		if isOptional && !t.outcome.Complete {
			continue
		}
		if err := b.checkOutcome(t); err != nil {
			return err
		}
		b.give(t)
	}
	b.dropAnsweredPython(readers)
	return nil
}

// findWritten fills in the paths that tasks on localhost can write.
func (b controlPlanner) findWritten(ctx context.Context, q *querier) error {
	isLive := b.control != ""
	writers := b.trials(func(call *needs.ControlCall) bool {
		// A folder that each host makes may hold files of the publisher's, as ~/.ssh does.
		return call.Purpose == needs.ForWriting && (isLive || call.Task.Module != catalog.Builtin+"file")
	})
	if isLive && slices.ContainsFunc(writers, func(t trial) bool { return t.call.Anywhere }) {
		b.controlPlan.written = play.Paths{""}
		return nil
	}
	if err := q.runAll(ctx, writers); err != nil {
		return err
	}
	b.controlPlan.written = b.writtenPaths(writers)
	return nil
}

// answersItself reports whether a host is the control machine of all its own lookups.
func (b *Builder) answersItself(host string) bool {
	return b.control == "" && b.isOwnControlMachine(host)
}

// writtenPaths returns the paths that some trials have found to be written.
func (b controlPlanner) writtenPaths(writers []trial) play.Paths {
	starts := map[string]bool{}
	for _, t := range writers {
		for _, path := range t.outcome.Paths {
			start, _, isPattern := strings.Cut(path, string(jinja.Wildcard))
			switch {
			case start == "" || ospath.IsRooted(start) && isPattern:
			case ospath.IsRooted(start):
				start = filepath.Clean(start)
			default:
				start = filepath.Join(t.planned.Play.Dir, start)
			}
			starts[start] = true
		}
	}
	// What a play has written stays on HOST, though --limit now leaves that play out.
	isLeftOut := func(planned *plannedPlay) bool { return len(b.requesters(planned)) == 0 }
	if b.control != "" && !b.live && slices.ContainsFunc(b.plays, isLeftOut) {
		starts[""] = true
	}
	paths := play.Paths(slices.Sorted(maps.Keys(starts)))
	if len(paths) <= maxWrittenPaths {
		return paths
	}
	common := paths[0]
	for !strings.HasPrefix(paths[len(paths)-1], common) {
		common = common[:len(common)-1]
	}
	return play.Paths{common}
}

// serveOnControl lets the tasks that need it turn to the live control machine.
func (b controlPlanner) serveOnControl() {
	plan := &b.controlPlan
	b.makeControlKey()
	for _, planned := range b.plays {
		if planned.ServeOnControl(plan.written, b.live) {
			planned.delegates[play.Localhost] = true
		}
		plan.usedByAll = plan.usedByAll || planned.NeedsLiveAnswers(plan.written)
	}
}

// stampTaskFiles lets an agent tell whether the run has changed a file of tasks since it was compiled.
func (b controlPlanner) stampTaskFiles() {
	for _, planned := range b.plays {
		for _, file := range planned.Play.Units.TaskFiles {
			if text, vaulted, err := b.project.Loader.Read(file.Path); err == nil && !vaulted {
				digest := sha256.Sum256(text)
				file.Digest = digest[:]
			}
		}
	}
}

func (b *Builder) makeControlKey() {
	if b.controlPlan.key == nil {
		_, b.controlPlan.key, _ = ed25519.GenerateKey(nil) // the system's source of chance does not fail
	}
}

// controlFor returns how a host reaches its control machine, and whether it needs to.
func (b *Builder) controlFor(host string) (settings *play.Control, isUsed bool) {
	if b.answersItself(host) {
		return nil, false
	}
	plan := &b.controlPlan
	settings = &play.Control{Name: b.control, Answers: withoutSecretDigests(plan.answers[host])}
	if b.control == "" || b.live {
		settings.Name, _ = os.Hostname() // empty if the system has none
	}
	if b.control == "" {
		settings.Made = plan.written
		return settings, plan.used[host]
	}
	settings.PublicKey, _ = plan.key.Public().(ed25519.PublicKey)
	settings.Changing = plan.written
	settings.Root = b.controlCopy.root
	settings.Move = b.controlCopy.move
	settings.LocalConnection = b.hasLocalConnection(host)
	if host == b.control {
		settings.PrivateKey = plan.key
	}
	return settings, plan.used[host] || plan.usedByAll || b.controlCopy.isMoved()
}

// operatorsControl returns the settings of a temporary agent, which is on the control machine.
func (b *Builder) operatorsControl() *play.Control {
	b.makeControlKey()
	key := b.controlPlan.key
	public, _ := key.Public().(ed25519.PublicKey)
	return &play.Control{PublicKey: public, PrivateKey: key, Passwords: b.project.Keyring.Files()}
}
