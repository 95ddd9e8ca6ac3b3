package spool

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/system/durable"
	"krikri/protocol/release"
	"krikri/protocol/report"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

// MaxLogged is how many runs that changed something or did not complete a Log keeps.
const MaxLogged = 20

// quietPrefix begins the name of the file that holds an assignment's latest run with nothing to tell.
const quietPrefix = "quiet-"

// Log is a folder of the host's latest runs, with nothing masked. They are sealed, and never leave the host.
type Log struct {
	Dir string
	Key seal.Key
}

// A LoggedRun is one run in a Log.
type LoggedRun struct {
	Slot   release.Slot   `cbor:"1,keyasint,omitempty"`
	Report *report.Report `cbor:"2,keyasint,omitempty"`
}

// Format frames a logged run.
func (*LoggedRun) Format() wire.Format { return wire.Format{Name: "logged-run", Version: 1} }

// Keep adds a run that has been reported, with the events that whole has recorded.
func (l Log) Keep(slot release.Slot, reported report.Report, whole *Recorder) error {
	reported.Body = nil
	whole.Fill(&reported)
	if err := l.put(&LoggedRun{Slot: slot, Report: &reported}); err != nil {
		return fmt.Errorf("cannot keep the run for krikri-agent log: %w", err)
	}
	return nil
}

// put adds a run, and drops those that it outdates. Nothing is flushed, since no run depends on the log.
func (l Log) put(run *LoggedRun) error {
	data, err := wire.Encode(run)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(l.Dir, 0o700); err != nil {
		return err
	}
	r := run.Report
	content := durable.Bytes(l.Key.Seal(data))
	if r.State == report.Completed && r.Stats.Changed+r.Stats.Ignored+r.Stats.Rescued == 0 {
		return durable.Write(filepath.Join(l.Dir, quietPrefix+string(run.Slot)), false, content)
	}
	if err := durable.Write(filepath.Join(l.Dir, fmt.Sprintf("%020d", r.Number)), false, content); err != nil {
		return err
	}
	numbered := slices.DeleteFunc(l.names(), func(name string) bool { return strings.HasPrefix(name, quietPrefix) })
	for _, name := range numbered[:max(0, len(numbered)-MaxLogged)] {
		err = errors.Join(err, os.Remove(filepath.Join(l.Dir, name)))
	}
	return err
}

func (l Log) names() (names []string) {
	entries, _ := os.ReadDir(l.Dir) // A host that has never run has no folder.
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// Runs returns those that can be read, the oldest first.
func (l Log) Runs() (runs []*LoggedRun) {
	for _, name := range l.names() {
		var run LoggedRun
		data, err := os.ReadFile(filepath.Join(l.Dir, name))
		if err == nil {
			data, err = l.Key.Open(data)
		}
		if err == nil && wire.Decode(data, &run) == nil && run.Report != nil {
			runs = append(runs, &run)
		}
	}
	slices.SortFunc(runs, func(a, b *LoggedRun) int { return cmp.Compare(a.Report.Number, b.Report.Number) })
	return runs
}
