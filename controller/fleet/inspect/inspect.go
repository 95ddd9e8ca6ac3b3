// Package inspect opens stored releases as their hosts would, to tell an operator what
// a host has, what a publish would change, and how a host will fare with no network.
//
// It is the only part of the fleet that reads compiled plays, and it does so with the
// code of the publisher that wrote them. Only names leave it, never a value or a digest
// of one, from which a weak secret could be guessed.
package inspect

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"krikri/controller/fleet/core"
	"krikri/controller/fleet/delivery"
	"krikri/controller/fleet/store"
	"krikri/controller/fleet/survey"
	"krikri/controller/publish/shares"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

// Inspector looks into stored releases.
type Inspector struct {
	Core      *core.Core
	Deliverer *delivery.Deliverer
}

// Contents lists what is in a host's newest release of each slot.
func (i *Inspector) Contents(host string) (operator.Contents, error) {
	contents := operator.Contents{Host: host, Assignments: []operator.Received{}}
	parts, err := core.Query(i.Core, func(tx *store.Tx) (map[release.Slot]*delivery.HostRelease, error) { return newestParts(tx, host) })
	if err != nil {
		return contents, err
	}
	for _, slot := range slices.Sorted(maps.Keys(parts)) {
		received, err := i.newOpener().received(parts[slot])
		if err != nil {
			return contents, err
		}
		contents.Assignments = append(contents.Assignments, *received)
	}
	contents.Served, err = i.served(host)
	return contents, err
}

// served lists what is in the releases that a host gets only as a delegate.
func (i *Inspector) served(host string) (served []operator.Received, err error) {
	parts, err := core.Query(i.Core, func(tx *store.Tx) (parts []*delivery.HostRelease, err error) {
		for _, row := range tx.Assignments().ServedOnly() {
			if row.Host != host {
				continue
			}
			part, err := delivery.Load(tx, row)
			if err != nil {
				return nil, err
			}
			parts = append(parts, part)
		}
		return parts, nil
	})
	for _, part := range parts {
		received, err := i.newOpener().received(part)
		if err != nil {
			return nil, err
		}
		served = append(served, *received)
	}
	return served, err
}

func newestParts(tx *store.Tx, host string) (map[release.Slot]*delivery.HostRelease, error) {
	rows := tx.Assignments().Of(host)
	_, enrolled := tx.Hosts().Get(host)
	if !enrolled && len(rows) == 0 {
		return nil, survey.NoHost(host)
	}
	parts := map[release.Slot]*delivery.HostRelease{}
	for _, row := range rows {
		if parts[row.Slot] != nil {
			continue
		}
		part, err := delivery.Load(tx, row)
		if err != nil {
			return nil, err
		}
		parts[row.Slot] = part
	}
	return parts, nil
}

func (o *opener) received(part *delivery.HostRelease) (*operator.Received, error) {
	m := &part.Manifest
	received := &operator.Received{
		Assignment: m.Assignment, Mode: m.Mode, Release: m.Sequence, Groups: append([]string{}, part.Stored.Groups...),
		Variables: []string{}, Plays: []string{}, Files: []operator.File{},
	}
	if m.Pool {
		received.Pool = m.Host
	}
	prints, listings, err := o.describe(part)
	if err != nil {
		return nil, err
	}
	files := map[string]release.File{}
	for _, listing := range listings {
		prints = append(prints, listing.prints...)
		for _, file := range listing.Files {
			if file.Replaces(files[file.Path]) {
				files[file.Path] = file
			}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		received.Files = append(received.Files, describeFile(files[path]))
	}
	for _, one := range prints {
		switch one.Part.Kind {
		case operator.PlayPart:
			received.Plays = append(received.Plays, one.Part.Name)
		case operator.VariablePart:
			received.Variables = append(received.Variables, one.Part.Name)
		}
	}
	received.Secrets, err = o.secrets(part)
	for _, secret := range received.Secrets {
		if !secret.IsFile {
			received.Variables = append(received.Variables, secret.Label)
		}
	}
	isTwin := func(label string) bool {
		own, isLocalhosts := strings.CutPrefix(label, "localhost: ")
		return isLocalhosts && slices.ContainsFunc(received.Secrets, func(secret operator.Secret) bool { return secret.Label == own })
	}
	received.Variables = slices.DeleteFunc(received.Variables, isTwin)
	slices.Sort(received.Variables)
	received.Variables = slices.Compact(received.Variables)
	return received, err
}

func describeFile(file release.File) operator.File {
	entry := operator.File{Path: file.Path, Type: "directory", Mode: fmt.Sprintf("%04o", file.Mode), Link: file.Link}
	switch {
	case file.Content != nil:
		entry.Type = "file"
		entry.Size = file.Content.Length
	case file.Link != "":
		entry.Type = "link"
	}
	return entry
}

// AirGap tells how a host's plays will behave with no network. It refuses, as
// api.Conflict, a release with a task that cannot run so.
func (i *Inspector) AirGap(part *delivery.HostRelease, host string) ([]operator.Note, error) {
	share, listings, err := i.newOpener().open(part)
	if err != nil {
		return nil, err
	}
	var bundles [][]byte
	for _, listing := range listings {
		if listing.Play != nil {
			bundles = append(bundles, listing.document)
		}
	}
	notes, err := shares.AirGap(host, share, bundles)
	if err != nil {
		return nil, api.Errorf(api.Conflict, "cannot export release %d of %s to %q: %v", part.Manifest.Sequence, part.Manifest.Assignment, host, err)
	}
	return notes, nil
}
