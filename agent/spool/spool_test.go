package spool

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/report"
	"krikri/protocol/wire"
)

func result(status event.Status, msg string) event.Event {
	return event.Event{Result: &event.Result{Status: status, Fields: value.NewDict().Set("msg", value.Str(msg))}}
}

func task(name string) event.Event { return event.Event{Task: &event.Task{Name: name}} }

func filled(t *testing.T, r *Recorder) (*report.Report, []event.Event) {
	t.Helper()
	out := &report.Report{Run: "R", State: report.Failed}
	r.Fill(out)
	events, err := report.Events(out.Body)
	if err != nil || out.Validate() != nil {
		t.Fatal(err, out.Validate())
	}
	return out, events
}

func TestALongRunIsCutAndStillShowsItsFailure(t *testing.T) {
	r := Record(filepath.Join(t.TempDir(), "events"), false, nil)
	defer r.Close()
	for range 40 {
		r.Emit(task("noisy"))
		r.Emit(result(event.Changed, strings.Repeat("x", 200<<10)))
	}
	r.Emit(task("last"))
	r.Emit(result(event.Failed, strings.Repeat("é", 1<<20)))
	out, events := filled(t, r)
	if len(out.Changes) != 40 || len(out.Failures) != 1 || out.Failures[0].Name != "last" || !strings.HasSuffix(out.Failures[0].Message, "é...") {
		t.Errorf("%d changes, and %.100v", len(out.Changes), out.Failures)
	}
	tail := events[len(events)-3:]
	if tail[0].Notice == nil || tail[1].Task.Name != "last" || !tail[2].Result.Fields.Has("censored") {
		t.Errorf("the run ends with %+v", tail)
	}
}

func TestWhatIsKeptOfResults(t *testing.T) {
	r := Record(filepath.Join(t.TempDir(), "missing", "events"), false, nil)
	shown, rescued, item := result(event.OK, "debug"), result(event.Failed, "rescued"), result(event.Failed, "no such user")
	shown.Result.Verbose, rescued.Result.Rescued = true, true
	quiet := result(event.OK, "slurped")
	for _, e := range []event.Event{task("t"), quiet, shown, rescued, {Item: item.Result}, result(event.Failed, "One or more items failed")} {
		r.Emit(e)
	}
	out, events := filled(t, r)
	if events[1].Result.Fields.Len() != 0 || events[2].Result.Fields.Len() != 1 || quiet.Result.Fields == nil {
		t.Errorf("the fields: %v, %v", events[1].Result.Fields, events[2].Result.Fields)
	}
	if len(out.Failures) != 1 || out.Failures[0].Message != "no such user" {
		t.Errorf("the failures: %v", out.Failures)
	}
}

func TestARecorderGoesOnAfterATornWrite(t *testing.T) {
	path := filepath.Join(t.TempDir(), "events")
	for i, name := range []string{"before", "after"} {
		r := Record(path, i > 0, nil)
		r.Emit(task(name))
		r.Close()
		log, _ := os.ReadFile(path)
		if err := os.WriteFile(path, append(log, 90, 1, 2), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	r := Record(path, true, nil)
	defer r.Close()
	if _, events := filled(t, r); len(events) != 2 || events[1].Task.Name != "after" {
		t.Errorf("got %+v", events)
	}
}

func TestAFullSpoolDropsQuietRunsFirst(t *testing.T) {
	s := Spool{Dir: t.TempDir()}
	for n := range int64(MaxReports + 10) {
		r := &report.Report{Run: fmt.Sprint("R", n), Number: n, State: report.Completed}
		if n < 2 {
			r.Stats.Changed = 1
		}
		if err := s.Put(r); err != nil {
			t.Fatal(err)
		}
	}
	if err := s.Settle(); err != nil {
		t.Fatal(err)
	}
	var numbers []int64
	for _, document := range s.Reports() {
		var r report.Report
		_ = wire.Decode(document, &r)
		numbers = append(numbers, r.Number)
	}
	if len(numbers) != MaxReports || fmt.Sprint(numbers[:3], numbers[MaxReports-1]) != "[0 1 12] 509" {
		t.Errorf("kept %v", numbers)
	}
}
