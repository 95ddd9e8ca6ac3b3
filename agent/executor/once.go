package executor

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"time"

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

// record returns the record of a task at a moment, and whether the host has come to that task before.
// A task is known by its text, since its place may differ in another release.
func (o *onceChanges) record(eval *evaluation, at gate.Moment) (record *OnceRecord, isKnown bool) {
	task := eval.task
	text := fmt.Append(nil, task.Module, value.Repr(task.Args), value.Repr(eval.nearest(play.Register)))
	for s := eval.scope; s != nil; s = s.parent {
		if s.item != nil {
			text = fmt.Append(text, value.Repr(s.item))
		}
	}
	records := o.store.Records()
	key := fmt.Sprintf("%.16x", sha256.Sum256(text))
	if twin := records[key]; twin != nil && twin.Release == o.release && twin.At.Compare(at) != 0 {
		key = fmt.Sprint(key, at)
	}
	record, isKnown = records[key]
	if !isKnown {
		record = &OnceRecord{}
		records[key] = record
	}
	record.Release = o.release
	record.At = at
	// The result of another release may name what this one no longer has.
	if record.Change != nil && record.Change.Release != o.release {
		record.Change.Result = value.Box{}
	}
	return record, isKnown
}

// lead notes the result of a task that this host has run for all, and returns what they are to hear of its changes.
func (o *onceChanges) lead(record *OnceRecord, latest value.Value, hasChanged bool) (*gate.OnceChange, error) {
	if !hasChanged {
		return record.Change, nil
	}
	told := gate.OnceChange{ID: rand.Text(), Made: time.Now(), Release: o.release}
	record.Change = new(told)
	record.Change.Result = value.Box{Value: latest}
	return &told, o.store.Flush()
}

// follow takes in what a leader has told. mayCarryOver is set if a change in a former release concerns this host.
func (o *onceChanges) follow(record *OnceRecord, latest value.Value, told gate.OnceChange, mayCarryOver bool) {
	known := record.Change
	isLatest := told.Result.Value == nil && told.Release == o.release
	switch {
	case known != nil && known.ID == told.ID:
		return
	case isLatest:
		told.Result = value.Box{Value: latest}
	case known != nil && !told.Made.After(known.Made):
		return
	case told.Release == o.release:
		told.Result = value.Box{Value: value.AsData(told.Result.Value)}
	case mayCarryOver:
		told.Result = value.Box{}
	default:
		told.Result = value.Box{}
		record.Shown = told.ID
		record.Seen = told.ID
	}
	record.Change = &told
}

// show returns what a task's variable is to hold in this run.
func (o *onceChanges) show(record *OnceRecord, name string, latest value.Value) (value.Value, error) {
	change := record.Change
	isChanged := hasFlag(latest, "changed")
	switch {
	case change == nil || (hasFlag(latest, "failed") && !isChanged):
		return latest, nil
	case change.ID == record.Seen && isChanged:
		return withChanged(latest, false), nil
	case change.ID == record.Seen:
		return latest, nil
	}
	record.Shown = change.ID
	o.unread[name] = record
	shown := latest
	if !isChanged && change.Result.Value != nil {
		shown = change.Result.Value
	} else if !isChanged {
		shown = withChanged(latest, true)
	}
	// The run may go on in another process, as after a reboot.
	return shown, o.store.Flush()
}

// withChanged returns a result that says so, for each item too if it says that nothing has changed.
func withChanged(result value.Value, isChanged bool) value.Value {
	fields, isSecret := asResult(result)
	fields = fields.Clone().Set("changed", value.Bool(isChanged))
	if items, isLoop := get(fields, "results").(*value.List); isLoop && !isChanged {
		unchanged := value.NewList()
		for _, item := range items.Items() {
			if hasFlag(item, "changed") {
				item = withChanged(item, false)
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

// onceRecord returns the record of a run_once task, with its variable and that variable's value.
// The record is nil if the run keeps none for the task.
func (p *playRun) onceRecord(eval *evaluation) (record *OnceRecord, isKnown bool, name string, latest value.Value) {
	register := eval.nearest(play.Register)
	if register == nil || p.run.onceChanges.store == nil {
		return nil, false, "", nil
	}
	name = value.Text(register)
	record, isKnown = p.run.onceChanges.record(eval, gate.Moment{Play: p.compiled.Index, At: p.position()})
	return record, isKnown, name, get(p.run.values.of(p.entry.Identity).Set, name)
}

func (p *playRun) showOnce(record *OnceRecord, name string, latest value.Value) error {
	shown, err := p.run.onceChanges.show(record, name, latest)
	if shown != latest {
		p.run.values.store(p.entry.Identity, &gate.Values{Set: value.NewDict().Set(name, shown)})
	}
	return err
}

// followOnce adjusts the result that another host's run of a task has given this one.
func (p *playRun) followOnce(s *step) error {
	if !s.once {
		return nil
	}
	record, isKnown, name, latest := p.onceRecord(p.evaluate(s))
	if record == nil || (s.leadersChange == nil && hasFlag(latest, "changed")) {
		return nil
	}
	if s.leadersChange != nil {
		// Under serial each batch has changes of its own, and a release may make other batches.
		mayCarryOver := isKnown && !p.compiled.Gates.Leases
		p.run.onceChanges.follow(record, latest, *s.leadersChange, mayCarryOver)
	}
	return p.showOnce(record, name, latest)
}

// leadOnce tells the other hosts of a task that this one has run for them.
func (s *stepRun) leadOnce(r *result, forAll *gate.Values) error {
	effect := &gate.Effect{Values: forAll}
	s.run.fleet.News.NoteForAll(effect)
	hasFailed := (r.is("failed") || r.is("unreachable")) && !r.Ignored
	if hasFailed || (!s.step.Awaited && !s.play.entry.Lockstep) {
		return nil
	}
	record, _, name, latest := s.play.onceRecord(s.attempt.eval)
	if record == nil {
		return nil
	}
	var err error
	if effect.Change, err = s.run.onceChanges.lead(record, latest, r.is("changed")); err != nil {
		return err
	}
	return s.play.showOnce(record, name, latest)
}
