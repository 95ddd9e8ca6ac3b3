package server

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"krikri/controller/operator"
	"krikri/controller/store"
	"krikri/protocol/api"
	"krikri/protocol/release"
)

// contents opens a host's newest releases as the host would, and lists what is in them.
func (s *Server) contents(c *call) error {
	contents := operator.Contents{Host: c.PathValue("host"), Assignments: []operator.Received{}}
	grants := map[release.Slot]*grant{}
	err := s.store.Read(func(tx *store.Tx) (err error) {
		rows := tx.AssignmentsOf(contents.Host)
		if _, enrolled := tx.Host(contents.Host); !enrolled && len(rows) == 0 {
			return api.Errorf(api.NotFound, "cannot find host %q; see krikri-controller hosts", contents.Host)
		}
		for _, row := range rows {
			if grants[row.Slot] == nil && err == nil {
				grants[row.Slot], err = grantOf(tx, row)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, slot := range slices.Sorted(maps.Keys(grants)) {
		received, err := s.received(grants[slot])
		if err != nil {
			return err
		}
		contents.Assignments = append(contents.Assignments, *received)
	}
	return c.sendJSON(contents)
}

func (s *Server) received(g *grant) (*operator.Received, error) {
	m := &g.manifest
	received := &operator.Received{
		Assignment: m.Assignment, Mode: m.Mode, Release: m.Sequence, Groups: append([]string{}, g.stored.Groups...),
		Variables: []string{}, Plays: []string{}, Files: []operator.File{},
	}
	if m.Pool {
		received.Pool = m.Host
	}
	share, plays, files, err := s.open(g)
	if err != nil {
		return nil, err
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		file := files[path]
		entry := operator.File{Path: path, Type: "directory", Mode: fmt.Sprintf("%04o", file.Mode), Link: file.Link}
		if file.Content != nil {
			entry.Type, entry.Size = "file", file.Content.Length
		} else if file.Link != "" {
			entry.Type = "link"
		}
		received.Files = append(received.Files, entry)
	}
	if s.Describe != nil {
		variables, names, err := s.Describe(share, plays)
		if err != nil {
			return nil, err
		}
		received.Variables, received.Plays = append(received.Variables, variables...), append(received.Plays, names...)
	}
	return received, nil
}

func (s *Server) open(g *grant) (share []byte, plays [][]byte, files map[string]release.File, err error) {
	secret, err := s.secretOf(g.release)
	if err != nil {
		return nil, nil, nil, err
	}
	envelope, err := g.manifest.Open(release.HostKey(secret, g.stored.Target))
	if err != nil {
		return nil, nil, nil, err
	}
	files = map[string]release.File{}
	for _, blob := range envelope.Listings {
		sealed, err := s.blobBytes(blob.Ref.Digest)
		if err != nil {
			return nil, nil, nil, err
		}
		listing, err := blob.ReadListing(bytes.NewReader(sealed))
		if err != nil {
			return nil, nil, nil, err
		}
		for _, file := range listing.Files {
			files[file.Path] = file
		}
		if listing.Play == nil {
			continue
		}
		if sealed, err = s.blobBytes(listing.Play.Ref.Digest); err != nil {
			return nil, nil, nil, err
		}
		play, err := listing.Play.Read(bytes.NewReader(sealed))
		if err != nil {
			return nil, nil, nil, err
		}
		plays = append(plays, play)
	}
	return envelope.Share, plays, files, nil
}
