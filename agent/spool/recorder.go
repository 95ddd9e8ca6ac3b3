package spool

import (
	"cmp"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"krikri/internal/diag"
	"krikri/internal/masking"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/report"
	"krikri/protocol/wire"
)

const (
	// maxEvent bounds one event. A larger one loses its fields, diff or output.
	maxEvent = 256 << 10
	// Past softLimit only failures are kept, so that a long run still shows how it ended.
	softLimit = report.MaxEvents - 2<<20
	// writeDelay lets the events of quick tasks share a write.
	writeDelay = 25 * time.Millisecond
)

// Recorder turns a run's events, masked and bounded, into a report. It also keeps
// them in a file, from which a run that was killed or suspended is read back.
type Recorder struct {
	mu sync.Mutex
	// masker is nil if the events are kept as they are.
	masker *masker
	// file is nil if it cannot be written, which does not stop a run.
	file *os.File
	// log holds the encoded events, and written counts those of its bytes that are in the file.
	log     []byte
	written int
	// pending is the timer of the next write, or nil.
	pending *time.Timer
	// cut is set once the log has passed softLimit.
	cut bool

	// The rest is the run's summary. failedItem is the current task's first failed item, or nil.
	task       event.Task
	failedItem *event.Result
	stats      event.Stats
	failures   []report.Task
	changes    []report.Task
}

// RecordWhole returns a recorder that masks nothing, and has no file.
func RecordWhole() *Recorder { return &Recorder{} }

// Record opens a recorder on path. With resume it starts from the events there. known may be nil.
func Record(path string, resume bool, known *masking.Known) *Recorder {
	r := &Recorder{masker: &masker{known: known}}
	if resume {
		log, _ := os.ReadFile(path)
		for e, end := range report.ReadEvents(log) {
			r.note(e)
			r.log = log[:end]
			r.written = end
		}
	}
	if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		r.file = file
		if err := file.Truncate(int64(r.written)); err != nil {
			r.closeFile()
		}
	}
	return r
}

func (r *Recorder) closeFile() {
	if r.file != nil {
		r.file.Close()
		r.file = nil
	}
}

// Emit records one event.
func (r *Recorder) Emit(e event.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.masker == nil {
		r.record(e)
		return
	}
	for _, masked := range r.masker.masked(e) {
		r.record(masked)
	}
}

func (r *Recorder) record(e event.Event) {
	r.note(e)
	failed := e.Result != nil && e.Result.Status >= event.Failed
	switch {
	case len(r.log) < softLimit:
		r.add(e)
	case !r.cut:
		r.cut = true
		r.add(event.Event{Notice: &event.Notice{Level: event.Warning, Message: &diag.Error{Msg: "The run is too long to keep whole. Only failures follow."}}})
		fallthrough
	default:
		if failed {
			r.add(event.Event{Task: &r.task})
			r.add(e)
		}
	}
	if r.pending == nil && r.file != nil {
		r.pending = time.AfterFunc(writeDelay, r.Write)
	}
}

// Write puts the events so far in the file, so that they outlive a killed agent.
func (r *Recorder) Write() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.write()
}

// add appends an event to the log, in the fullest form that fits.
func (r *Recorder) add(e event.Event) {
	for _, form := range []func(event.Event) event.Event{slim, stripped} {
		log, err := report.AppendEvent(r.log, form(e))
		if err == nil && len(log)-len(r.log) <= maxEvent && len(log) <= report.MaxEvents {
			r.log = log
			return
		}
	}
}

// withResult returns an event with a changed copy of its result, if it has one.
func withResult(e event.Event, change func(*event.Result)) event.Event {
	for _, slot := range []**event.Result{&e.Item, &e.Result} {
		if *slot != nil {
			result := **slot
			change(&result)
			*slot = &result
		}
	}
	return e
}

// slim drops the fields of a result that changed nothing, unless they are shown.
// They are most of a quiet run, and may hold whatever a task read.
func slim(e event.Event) event.Event {
	return withResult(e, func(r *event.Result) {
		if (r.Status == event.OK || r.Status == event.Skipped) && !r.Verbose {
			r.Fields = nil
		}
	})
}

// stripped keeps only the message of a result, or the end of a terminal's output.
func stripped(e event.Event) event.Event {
	if e.Terminal != nil {
		output := e.Terminal.Output
		return event.Event{Terminal: &event.Terminal{Output: output[max(0, len(output)-maxEvent/2):]}}
	}
	return withResult(e, func(r *event.Result) {
		text := message(r)
		if r.Error != nil {
			r.Error = &diag.Error{Kind: r.Error.Kind, Msg: text, Origin: r.Error.Origin}
		}
		r.Fields = value.NewDict().Set("msg", value.Str(text)).Set("censored", value.Str("the result is too large to keep"))
		r.Diff = value.Box{}
		r.Label = Clip(r.Label)
	})
}

// Clip cuts a text down to what a report may hold.
func Clip(text string) string {
	if len(text) > report.MaxText {
		text = strings.ToValidUTF8(text[:report.MaxText-3], "") + "..."
	}
	return text
}

func message(r *event.Result) string {
	if r.Fields != nil {
		// An include that fails has a reason, and no message.
		for _, key := range []string{"msg", "reason"} {
			msg, _ := r.Fields.Get(key)
			if text, ok := msg.(value.String); ok && text.Text != "" {
				return Clip(text.Text)
			}
		}
	}
	if r.Error != nil {
		return Clip(r.Error.Error())
	}
	return ""
}

// faultOf returns the innermost line that a result's error points at, unless that is in the file of its task.
func faultOf(r *event.Result, task diag.Pos) diag.Pos {
	var at diag.Pos
	for cause := r.Error; cause != nil; cause = cause.Cause {
		if cause.Origin.Line > 0 {
			at = cause.Origin
		}
	}
	if at.File == task.File {
		return diag.Pos{}
	}
	at.File = Clip(at.File)
	return at
}

// note keeps the summary up to date.
func (r *Recorder) note(e event.Event) {
	switch {
	case e.Task != nil:
		r.task = *e.Task
		r.failedItem = nil
	case e.Item != nil && e.Item.Status == event.Failed && r.failedItem == nil && message(e.Item) != "":
		r.failedItem = e.Item
	case e.Result != nil:
		r.count(e.Result)
	}
}

func (r *Recorder) count(result *event.Result) {
	task := report.Task{Name: Clip(r.task.Name), Origin: r.task.Origin}
	task.Origin.File = Clip(task.Origin.File)
	switch {
	case result.Status == event.Skipped:
		r.stats.Skipped++
	case result.Status == event.OK:
		r.stats.OK++
	case result.Status == event.Changed:
		r.stats.OK++
		r.stats.Changed++
		if len(r.changes) < report.MaxChanges {
			r.changes = append(r.changes, task)
		}
	case result.Ignored:
		r.stats.OK++
		r.stats.Ignored++
	case result.Rescued:
		r.stats.Rescued++
	default:
		failed := cmp.Or(r.failedItem, result)
		task.Message = message(failed)
		task.Fault = faultOf(failed, r.task.Origin)
		r.stats.Failed++
		if len(r.failures) < report.MaxFailures {
			r.failures = append(r.failures, task)
		}
	}
}

func (r *Recorder) write() {
	if r.pending != nil {
		r.pending.Stop()
		r.pending = nil
	}
	if r.file == nil || r.written == len(r.log) {
		return
	}
	if _, err := r.file.Write(r.log[r.written:]); err != nil {
		r.closeFile()
	}
	r.written = len(r.log)
}

// Sync puts the events so far on disk.
func (r *Recorder) Sync() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.write()
	if r.file == nil {
		return errors.New("cannot keep the run's events on disk")
	}
	return r.file.Sync()
}

// Close stops the writing of the file.
func (r *Recorder) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.write()
	r.closeFile()
}

// Fill completes a report with the events so far.
func (r *Recorder) Fill(into *report.Report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	into.Failures = r.failures
	into.Changes = r.changes
	if len(r.log) > 0 {
		into.Body = new(wire.Deflater).Deflate(r.log)
	}
}

// Progress tells how far the run has come, for one that cannot say so itself.
func (r *Recorder) Progress() (stats event.Stats, task string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stats, r.task.Name
}
