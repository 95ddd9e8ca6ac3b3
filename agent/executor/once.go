package executor

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// Hosts of a standing release run at their own times, so one may come to a run_once task
// twice between two runs of its leader, or not at all. Each host therefore keeps a record of
// the task's latest change. The task's result reads as changed until the host has seen that
// change, and not afterwards. Changes that a host has missed count as one.

// OnceRecords holds a host's record of each run_once task that registers its result.
type OnceRecords map[string]*OnceRecord

// OnceRecord is what a host knows of one run_once task.
type OnceRecord struct {
	// Release and At say where the host last came to the task.
	Release uint64           `cbor:"1,keyasint,omitempty"`
	At      gate.Moment      `cbor:"2,keyasint,omitzero"`
	Change  *gate.OnceChange `cbor:"3,keyasint,omitempty"`
	// Since is when the host first came to it.
	Since time.Time `cbor:"6,keyasint,omitzero"`
	// Shown is the ID of the last change that a run was shown, and Seen that of the last that counts as seen.
	Shown string `cbor:"4,keyasint,omitempty"`
	Seen  string `cbor:"5,keyasint,omitempty"`
}

// OnceStore keeps the records between runs.
type OnceStore interface {
	// Records returns the records, which the caller may change.
	Records() OnceRecords
	// Flush makes them durable.
	Flush() error
}

// onceChanges keeps a run's records. It does nothing if store is nil.
type onceChanges struct {
	store   OnceStore
	release uint64
	// unread holds the records whose change is shown in a variable that no task has read yet, by that variable.
	unread map[string]*OnceRecord
	// read holds those whose variable has been read.
	read []*OnceRecord
}

// key returns the key of a task's record. A task is known by its text, since its place may
// differ in another release. Its moment only tells it from another with the same text.
func (o *onceChanges) key(eval *evaluation, at gate.Moment) string {
	task := eval.task
	text := fmt.Append(nil, task.Module, value.Repr(task.Args), value.Repr(eval.nearest(play.Register)))
	for s := eval.scope; s != nil; s = s.parent {
		if s.item != nil {
			text = fmt.Append(text, value.Repr(s.item))
		}
	}
	key := fmt.Sprintf("%.16x", sha256.Sum256(text))
	if twin := o.store.Records()[key]; twin != nil && twin.Release == o.release && twin.At.Compare(at) != 0 {
		return fmt.Sprint(key, at)
	}
	return key
}

// record returns the record of a task that the host has come to.
func (o *onceChanges) record(eval *evaluation, at gate.Moment) *OnceRecord {
	records := o.store.Records()
	key := o.key(eval, at)
	if records[key] == nil {
		records[key] = &OnceRecord{Since: time.Now()}
	}
	record := records[key]
	record.Release = o.release
	record.At = at
	return record
}

// lead notes a change that this host has made for all, and returns it as they are to hear of it.
// name is empty if the task has no result that tells of it.
func (o *onceChanges) lead(record *OnceRecord, name string, latest value.Value) (*gate.OnceChange, error) {
	told := &gate.OnceChange{ID: rand.Text(), Made: time.Now(), Release: o.release, In: name}
	record.Change = told.Apart(&gate.Values{Set: value.NewDict().Set(name, latest)})
	return told, o.store.Flush()
}

// follow takes in a change that another host has made, if it is news. own holds this host's values.
// mayCarryOver is set if a change in a former release can concern this host.
func (o *onceChanges) follow(record *OnceRecord, told *gate.OnceChange, own *gate.Values, mayCarryOver bool) {
	if !told.Follows(record.Change) {
		return
	}
	change := *told.Apart(own)
	record.Change = &change
	if change.Result.Value != nil {
		change.Result.Value = value.AsData(change.Result.Value)
	}
	if change.Release != o.release && (!mayCarryOver || change.Made.Before(record.Since)) {
		record.Shown = change.ID
		record.Seen = change.ID
	}
}

// show returns what a task's variable is to hold in this run.
func (o *onceChanges) show(record *OnceRecord, name string, latest value.Value) (value.Value, error) {
	change := record.Change
	isChanged := hasFlag(latest, "changed")
	switch {
	case change == nil || (hasFlag(latest, "failed") && !isChanged):
		return latest, nil
	case change.ID == record.Seen && isChanged:
		return asUnchanged(latest), nil
	case change.ID == record.Seen:
		return latest, nil
	}
	record.Shown = change.ID
	o.unread[name] = record
	shown := latest
	if !isChanged && change.Result.Value != nil {
		shown = change.Result.Value
	} else if !isChanged {
		// The latest result's other fields are not those of the change, so reading them is to fail.
		shown = value.NewDict().Set("changed", value.Bool(true)).Set("failed", value.Bool(false))
	}
	// The run may go on in another process, as after a reboot.
	return shown, o.store.Flush()
}

// asUnchanged returns a result that says that nothing has changed, for each item too.
func asUnchanged(result value.Value) value.Value {
	fields, isSecret := asResult(result)
	fields = fields.Clone().Set("changed", value.Bool(false))
	if items, isLoop := get(fields, "results").(*value.List); isLoop {
		unchanged := value.NewList()
		for _, item := range items.Items() {
			if hasFlag(item, "changed") {
				item = asUnchanged(item)
			}
			unchanged.Append(item)
		}
		fields.Set("results", unchanged)
	}
	if isSecret {
		return value.MarkSecret(fields)
	}
	return fields
}

// watch has an evaluation note when it reads a variable that shows a change.
func (o *onceChanges) watch(eval *evaluation) {
	if len(o.unread) == 0 {
		return
	}
	watched := *eval.vars
	trace := watched.Trace
	watched.Trace = func(name string, layer *value.Dict) {
		if record := o.unread[name]; record != nil {
			o.read = append(o.read, record)
			delete(o.unread, name)
		}
		if trace != nil {
			trace(name, layer)
		}
	}
	eval.vars = &watched
	eval.templates = eval.freshContext()
}

// endRun marks what counts as seen: all that was shown if the run is whole, and otherwise what a task has read.
func (o *onceChanges) endRun(isWhole bool) {
	if o.store == nil {
		return
	}
	for _, record := range o.read {
		record.Seen = record.Shown
	}
	if !isWhole {
		return
	}
	records := o.store.Records()
	maps.DeleteFunc(records, func(_ string, record *OnceRecord) bool { return record.Release != o.release })
	for _, record := range records {
		record.Seen = record.Shown
	}
}

// A onceTask is a run_once task whose changes a run keeps a record of.
type onceTask struct {
	play *playRun
	eval *evaluation
	// name is the variable that it registers.
	name string
	at   gate.Moment
}

// asOnceTask returns the task at which the host stands, or nil if that is no onceTask.
func (p *playRun) asOnceTask(s *step, eval *evaluation) *onceTask {
	if !s.once || p.run.onceChanges.store == nil {
		return nil
	}
	register := eval.nearest(play.Register)
	if register == nil {
		return nil
	}
	at := gate.Moment{Play: p.compiled.Index, At: p.position()}
	return &onceTask{play: p, eval: eval, name: value.Text(register), at: at}
}

func (t onceTask) values() *gate.Values { return t.play.run.values.of(t.play.entry.Identity) }

// mayCarryOver is false under serial, where each batch has changes of its own, and a release may make other batches.
func (t onceTask) mayCarryOver() bool { return !t.play.compiled.Gates.Leases }

// knownChange returns the latest change that the host can tell the gates of, or nil.
func (t onceTask) knownChange() *gate.OnceChange {
	o := t.play.run.onceChanges
	record := o.store.Records()[o.key(t.eval, t.at)]
	if record == nil || record.Change == nil || (record.Change.Release != o.release && !t.mayCarryOver()) {
		return nil
	}
	return new(*record.Change)
}

// follow returns the task's record, with the change that the gates have told of.
func (t onceTask) follow(told *gate.OnceChange) *OnceRecord {
	o := t.play.run.onceChanges
	record := o.record(t.eval, t.at)
	o.follow(record, told, t.values(), t.mayCarryOver())
	return record
}

// show has the task's variable say whether there is a change that the host has not seen.
func (t onceTask) show(record *OnceRecord) error {
	p := t.play
	latest := get(t.values().Set, t.name)
	shown, err := p.run.onceChanges.show(record, t.name, latest)
	if shown != latest {
		p.run.values.store(p.entry.Identity, &gate.Values{Set: value.NewDict().Set(t.name, shown)})
	}
	return err
}

// followOnce adjusts the result that another host's run of a task has given this one.
func (p *playRun) followOnce(s *step) error {
	task := p.asOnceTask(s, p.evaluate(s))
	// A leader that tells of no changes has an older agent, and its result counts as it is.
	if task == nil || (s.toldChange == nil && hasFlag(get(task.values().Set, task.name), "changed")) {
		return nil
	}
	return task.show(task.follow(s.toldChange))
}

// leadOnce tells the other hosts of a task that this one has run for them. task may be nil.
func (s *stepRun) leadOnce(task *onceTask, r *result, forAll *gate.Values) error {
	effect := &gate.Effect{Values: forAll}
	s.run.fleet.News.NoteForAll(effect)
	if task == nil {
		return nil
	}
	record := task.follow(s.step.toldChange)
	hasFailed := (r.is("failed") || r.is("unreachable")) && !r.Ignored
	var err error
	switch {
	case !hasFailed && r.is("changed"):
		effect.Change, err = s.run.onceChanges.lead(record, task.name, r.stored())
	case hasFailed && s.mayHaveChanged():
		effect.Change, err = s.run.onceChanges.lead(record, "", nil)
	default:
		effect.Change = record.Change
	}
	if err != nil || hasFailed {
		return err
	}
	return task.show(record)
}

// mayHaveChanged reports whether a task that has failed was interrupted, or has made the change of some item.
func (s *stepRun) mayHaveChanged() bool {
	isChange := func(item *result) bool { return item.is("changed") && !item.is("failed") }
	return s.step.restored || slices.ContainsFunc(s.step.items, isChange)
}

// explainFollowedFailure says why a standing run has failed with no failed task of its own.
func (p *playRun) explainFollowedFailure(s *step) {
	if p.run.onceChanges.store == nil {
		return
	}
	p.run.progress.FailedWith = fmt.Sprintf("the run_once task at %s failed on the host that ran it for all", s.task.Origin)
	p.run.out.warn(diag.Errorf(s.task.Origin, "This run_once task failed on the host that ran it for all, which fails this host too.").
		WithHelp("krikri-controller recap shows that host's failure."))
}
