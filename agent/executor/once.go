package executor

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/play"
	"krikri/protocol/seal"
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
	// ShownNumber and SeenNumber are the numbers of those changes.
	ShownNumber uint64 `cbor:"7,keyasint,omitempty"`
	SeenNumber  uint64 `cbor:"8,keyasint,omitempty"`
	// Likeness is what stays of the key if the task's arguments are edited.
	Likeness string `cbor:"9,keyasint,omitempty"`
}

func (r *OnceRecord) noteShown() {
	r.Shown = r.Change.ID
	r.ShownNumber = r.Change.Number
}

func (r *OnceRecord) noteSeen() {
	r.Seen = r.Shown
	r.SeenNumber = r.ShownNumber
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
	// seenUntil is that of Config.
	seenUntil time.Time
	// shown holds the results that the run has been shown, by their variables.
	shown map[string]shownResult
	// unseen holds, by variable, the records whose changes it tells of, or is worked out from.
	unseen map[string][]*OnceRecord
	// reading holds those whose variables the current task has read, and actedOn those that a task has acted on.
	reading, actedOn []*OnceRecord
}

// A shownResult is the result of a run_once task in some play.
type shownResult struct {
	play   int
	result value.Value
}

func newOnceChanges(config Config) *onceChanges {
	return &onceChanges{
		store:     config.OnceStore,
		release:   config.Release.Sequence,
		seenUntil: config.SeenUntil,
		shown:     map[string]shownResult{},
		unseen:    map[string][]*OnceRecord{},
	}
}

// key returns the key of a task's record. A task is known by its text, since its place may
// differ in another release. Its moment only tells it from another with the same text.
func (o *onceChanges) key(eval *evaluation, at gate.Moment) string {
	key := digestOfTask(eval, value.Repr(eval.task.Args))
	if twin := o.store.Records()[key]; twin != nil && twin.Release == o.release && twin.At.Compare(at) != 0 {
		return fmt.Sprint(key, at)
	}
	return key
}

func digestOfTask(eval *evaluation, arguments string) string {
	text := fmt.Append(nil, eval.task.Module, arguments, value.Repr(eval.nearest(play.Register)))
	for s := eval.scope; s != nil; s = s.parent {
		if s.item != nil {
			text = fmt.Append(text, value.Repr(s.item))
		}
	}
	return fmt.Sprintf("%.16x", sha256.Sum256(text))
}

// find returns the record of a task, or nil. One whose arguments have been edited takes over
// the record that a former release has of its module and variable, if there is just one.
func (o *onceChanges) find(eval *evaluation, at gate.Moment) *OnceRecord {
	records := o.store.Records()
	key := o.key(eval, at)
	if records[key] != nil {
		return records[key]
	}
	likeness := digestOfTask(eval, "")
	alike := slices.DeleteFunc(slices.Collect(maps.Keys(records)), func(other string) bool { return records[other].Likeness != likeness })
	if len(alike) != 1 || records[alike[0]].Release == o.release {
		return nil
	}
	records[key] = records[alike[0]]
	delete(records, alike[0])
	return records[key]
}

// record returns the record of a task that the host has come to.
func (o *onceChanges) record(eval *evaluation, at gate.Moment) *OnceRecord {
	record := o.find(eval, at)
	if record == nil {
		record = &OnceRecord{Since: time.Now()}
		o.store.Records()[o.key(eval, at)] = record
	}
	record.Release = o.release
	record.At = at
	record.Likeness = digestOfTask(eval, "")
	return record
}

// lead notes a change that this host has made for a batch, and returns it as the others are to
// hear of it. name is empty if the task has no result that tells of it.
func (o *onceChanges) lead(record *OnceRecord, batch, name string, latest value.Value) (*gate.OnceChange, error) {
	told := &gate.OnceChange{ID: rand.Text(), Made: time.Now(), Release: o.release, In: name, Batch: batch, Number: 1}
	if record.Change != nil {
		told.Number = record.Change.Number + 1
		told.Earlier = earlierItems(record.Change, latest)
	}
	record.Change = told.Apart(&gate.Values{Set: value.NewDict().Set(name, latest)})
	return told, o.store.Flush()
}

// follow takes in a change that another host has made, if it is news. own holds this host's values.
func (o *onceChanges) follow(record *OnceRecord, told *gate.OnceChange, own *gate.Values, batch string) {
	if !told.Follows(record.Change) {
		return
	}
	hasLostRecord := record.Change == nil && told.Made.Before(o.seenUntil) && record.Since.After(o.seenUntil)
	change := *told.Apart(own)
	record.Change = &change
	if change.Result.Value != nil {
		change.Result.Value = value.AsData(change.Result.Value)
	}
	isOthers := change.Release != o.release && (change.Batch != batch || change.Made.Before(record.Since))
	if isOthers || hasLostRecord {
		record.noteShown()
		record.noteSeen()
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
	record.noteShown()
	o.unseen[name] = []*OnceRecord{record}
	// The latest result may be that of an earlier change, or of none.
	var shown value.Value = value.NewDict().Set("changed", value.Bool(true)).Set("failed", value.Bool(false))
	if change.Result.Value != nil {
		shown = withMissedItems(change, record.SeenNumber)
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

// watch has an evaluation note when it reads a variable that tells of a change.
func (o *onceChanges) watch(eval *evaluation) {
	o.reading = nil
	if len(o.unseen) == 0 {
		return
	}
	watched := *eval.vars
	trace := watched.Trace
	watched.Trace = func(name string, layer *value.Dict) {
		for _, record := range o.unseen[name] {
			if !slices.Contains(o.reading, record) {
				o.reading = append(o.reading, record)
			}
		}
		if trace != nil {
			trace(name, layer)
		}
	}
	eval.vars = &watched
	eval.templates = eval.freshContext()
}

// noteActed notes that a task has ended. One that only sets variables or shows them
// has not acted on the changes that it has read, and hands them on.
func (o *onceChanges) noteActed(eval *evaluation, r *result) {
	if len(o.reading) == 0 {
		return
	}
	for _, u := range r.Updates {
		for name := range u.Values.Set.Named() {
			o.unseen[name] = o.reading
		}
	}
	onlyTells := eval.traits.Inside && eval.task.Include == nil && len(r.Notify) == 0
	if !onlyTells && !r.is("skipped") {
		o.actedOn = append(o.actedOn, o.reading...)
	}
}

// endRun marks what counts as seen: all that was shown if the run is whole, and otherwise what a task has acted on.
func (o *onceChanges) endRun(isWhole bool) {
	if o.store == nil {
		return
	}
	for _, record := range o.actedOn {
		record.noteSeen()
	}
	if !isWhole {
		return
	}
	records := o.store.Records()
	maps.DeleteFunc(records, func(_ string, record *OnceRecord) bool { return record.Release != o.release })
	for _, record := range records {
		record.noteSeen()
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

// batch stands for the host's batch under serial, and is otherwise empty. Each batch has changes
// of its own, and a release may make other batches.
func (t onceTask) batch() string {
	if !t.play.compiled.Gates.Leases {
		return ""
	}
	return seal.Sum(fmt.Append(nil, t.play.run.fleet.View.WrittenBatch())).String()[:16]
}

// knownChange returns the latest change that the host can tell the gates of, or nil.
func (t onceTask) knownChange() *gate.OnceChange {
	o := t.play.run.onceChanges
	record := o.find(t.eval, t.at)
	if record == nil || record.Change == nil || (record.Change.Release != o.release && record.Change.Batch != t.batch()) {
		return nil
	}
	return new(*record.Change)
}

// follow returns the task's record, with the change that the gates have told of.
func (t onceTask) follow(told *gate.OnceChange) *OnceRecord {
	o := t.play.run.onceChanges
	record := o.record(t.eval, t.at)
	o.follow(record, told, t.values(), t.batch())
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
	p.run.onceChanges.shown[t.name] = shownResult{p.compiled.Index, get(t.values().Set, t.name)}
	return err
}

// deriveFromOnce works out, with no output, the variables of a task that has FollowsOnce and that another host has run.
func (p *playRun) deriveFromOnce(ctx context.Context, s *step) error {
	p.run.out.isMuted = true
	defer func() { p.run.out.isMuted = false }()
	own := stepRun{run: p.run, play: p, step: s, attempt: newAttempt(p.run, s, p.evaluate(s))}
	r, err := own.result(ctx)
	if err != nil {
		return err
	}
	if r.hasFailed() && !r.Ignored {
		return abort(diag.Errorf(s.task.Origin, "cannot work out this run_once set_fact from the changes that this host has yet to see: %s", failureText(r)))
	}
	own.storeUpdates(r, &gate.Values{})
	p.run.onceChanges.noteActed(own.attempt.eval, r)
	return nil
}

func failureText(r *result) string {
	if r.Secret || r.NoLog {
		return event.Hidden
	}
	return value.Text(get(r.Fields, "msg"))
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
	hasFailed := (r.hasFailed() || r.is("unreachable")) && !r.Ignored
	var err error
	switch {
	case !hasFailed && r.is("changed"):
		effect.Change, err = s.run.onceChanges.lead(record, task.batch(), task.name, r.stored())
	case hasFailed && s.mayHaveChanged():
		effect.Change, err = s.run.onceChanges.lead(record, task.batch(), "", nil)
	default:
		effect.Change = record.Change
	}
	if err != nil || hasFailed {
		return err
	}
	return task.show(record)
}

// lacksOnceResult reports whether a task has failed for want of the result of an interrupted run_once task.
func (s *stepRun) lacksOnceResult(r *result) bool {
	hasNoResult := func(record *OnceRecord) bool { return record.Change.Result.Value == nil }
	return slices.ContainsFunc(s.run.onceChanges.reading, hasNoResult) && strings.Contains(value.Repr(r.Fields), "has no attribute")
}

// mayHaveChanged reports whether a task that has failed was interrupted, or has made the change of some item.
func (s *stepRun) mayHaveChanged() bool {
	isChange := func(item *result) bool { return item.is("changed") && !item.hasFailed() }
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
