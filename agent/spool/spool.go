// Package spool records runs, and keeps their reports on disk until the
// controller has acknowledged them.
package spool

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/system/durable"
	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/report"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

// The bounds of a spool. Past them the oldest reports go, first those of runs that
// changed nothing and did not fail.
const (
	MaxReports = 500
	MaxBytes   = 64 << 20
)

const (
	reportSuffix = ".report"
	quietSuffix  = ".quiet" + reportSuffix
	sharedSuffix = ".shared"
)

// Spool is a folder of documents that are yet to be sent.
type Spool struct {
	Dir string
	// Key seals the values that are for peers.
	Key seal.Key
}

// Sender posts one document to a route.
type Sender func(ctx context.Context, route string, document []byte) error

func (s Spool) put(name string, data []byte) error {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	return durable.Write(filepath.Join(s.Dir, name), false, durable.Bytes(data))
}

// Put adds a report. It is on disk once Settle has returned.
func (s Spool) Put(r *report.Report) error {
	data, err := wire.Encode(r)
	if err != nil {
		return err
	}
	suffix := reportSuffix
	if r.State == report.Completed && r.Stats.Changed == 0 {
		suffix = quietSuffix
	}
	return s.put(fmt.Sprintf("%019d-%s%s", r.Number, r.Run, suffix), data)
}

// PutShared adds a slot's values for peers, in the place of any that are unsent.
func (s Spool) PutShared(slot release.Slot, shared *api.Shared) error {
	data, err := wire.Encode(shared)
	if err != nil {
		return err
	}
	return s.put(string(slot)+sharedSuffix, s.Key.Seal(data))
}

// names returns the files with a suffix, oldest first.
func (s Spool) names(suffix string) (names []string) {
	entries, _ := os.ReadDir(s.Dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), suffix) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// Len counts the reports.
func (s Spool) Len() int { return len(s.names(reportSuffix)) }

// Deliver sends what is spooled, and removes what is acknowledged. A document that
// is damaged, or that the controller will never take, is dropped and told to warn.
//
// Values go first, so that peers have them when they hear that a run has ended.
func (s Spool) Deliver(ctx context.Context, send Sender, warn func(error)) (reports int, err error) {
	for _, name := range slices.Concat(s.names(sharedSuffix), s.names(reportSuffix)) {
		path := filepath.Join(s.Dir, name)
		route := api.RouteReports
		data, err := os.ReadFile(path)
		if err == nil && strings.HasSuffix(name, sharedSuffix) {
			route = api.RouteShared
			data, err = s.Key.Open(data)
		}
		if err == nil {
			err = send(ctx, route, data)
			if err != nil && !isFinal(err, route) {
				return reports, err
			}
		}
		if err != nil {
			warn(fmt.Errorf("cannot deliver %q, which is dropped: %w", name, err))
		} else if route == api.RouteReports {
			reports++
		}
		if err := os.Remove(path); err != nil {
			return reports, err
		}
	}
	return reports, nil
}

// isFinal reports whether the controller's refusal of a document means that it will never take it.
func isFinal(refusal error, route string) bool {
	code := api.CodeOf(refusal)
	return code == api.Invalid || code == api.TooLarge || (code == api.NotFound && route == api.RouteShared)
}

// Settle bounds what is left, and flushes it. A report that was delivered at once
// thus never costs a flush.
func (s Spool) Settle() error {
	entries, _ := os.ReadDir(s.Dir)
	// A quiet report is that of a run which completed and changed nothing.
	var quiet, loud []fs.FileInfo
	var size int64
	var failure error
	for _, entry := range entries {
		info, err := entry.Info()
		switch {
		case err != nil:
		case durable.IsPartial(entry.Name()):
			failure = errors.Join(failure, os.Remove(filepath.Join(s.Dir, entry.Name())))
		case strings.HasSuffix(entry.Name(), quietSuffix):
			quiet = append(quiet, info)
			size += info.Size()
		case strings.HasSuffix(entry.Name(), reportSuffix):
			loud = append(loud, info)
			size += info.Size()
		}
	}
	// The newest quiet report tells that the host has converged, so it goes last.
	older := max(0, len(quiet)-1)
	reports := slices.Concat(quiet[:older], loud, quiet[older:])
	for ; len(reports) > MaxReports || size > MaxBytes; reports = reports[1:] {
		size -= reports[0].Size()
		failure = errors.Join(failure, os.Remove(filepath.Join(s.Dir, reports[0].Name())))
	}
	for _, info := range reports {
		failure = errors.Join(failure, durable.Sync(filepath.Join(s.Dir, info.Name())))
	}
	if len(reports) > 0 {
		failure = errors.Join(failure, durable.Sync(s.Dir))
	}
	return failure
}

// Reports returns the encoded reports that can be read, oldest first, and leaves
// them in place.
func (s Spool) Reports() (documents [][]byte) {
	for _, name := range s.names(reportSuffix) {
		if data, err := os.ReadFile(filepath.Join(s.Dir, name)); err == nil && wire.Decode(data, &report.Report{}) == nil {
			documents = append(documents, data)
		}
	}
	return documents
}

// Latest returns the newest spooled report of a run, or nil.
func (s Spool) Latest(run string) *report.Report {
	for _, name := range slices.Backward(s.names(reportSuffix)) {
		if strings.Contains(name, "-"+run+".") {
			var r report.Report
			if data, err := os.ReadFile(filepath.Join(s.Dir, name)); err == nil && wire.Decode(data, &r) == nil {
				return &r
			}
		}
	}
	return nil
}

// Forget removes the reports that the controller has. known gives, for each run, the
// number of the newest of them.
func (s Spool) Forget(known map[string]int64) (err error) {
	for _, name := range s.names(reportSuffix) {
		number, rest, _ := strings.Cut(name, "-")
		run, _, _ := strings.Cut(rest, ".")
		if upTo, ok := known[run]; ok && number <= fmt.Sprintf("%019d", upTo) {
			err = errors.Join(err, os.Remove(filepath.Join(s.Dir, name)))
		}
	}
	return err
}
