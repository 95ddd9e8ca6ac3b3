package server

import (
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"slices"

	"krikri/controller/fleet/store"
	"krikri/controller/fleet/survey"
	"krikri/controller/fleet/waves"
	"krikri/controller/gates/standing"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/seal"
)

func (s *Server) fleet(c *call) error {
	ring := s.ring.Load()
	sealKey := ring.SealKey.Public()
	fleet := operator.Fleet{ID: ring.Fleet, SealKey: sealKey[:], Serving: s.serving.Load()}
	fleet.Authority = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ring.Authorities[0].Raw}))
	err := s.store.Read(func(tx *store.Tx) error {
		signer, err := s.signer(tx)
		fleet.URL, fleet.Signer = tx.Setting(store.URL), signer[:]
		return err
	})
	if err != nil {
		return err
	}
	return c.sendJSON(fleet)
}

func (s *Server) reserve(c *call) error {
	var number operator.Number
	err := s.write(func(tx *change) error {
		number.Number = uint64(tx.Advance(store.Sequence, 1))
		return nil
	})
	if err != nil {
		return err
	}
	return c.sendJSON(number)
}

// publication is a Publication whose manifests have been verified.
type publication struct {
	operator.Publication
	signer    release.VerifyKey
	manifests []release.Manifest
}

// verify checks what needs no transaction: that all manifests are signed, and of
// one release of this fleet.
func (s *Server) verify(p *publication) error {
	if len(p.Shares) == 0 {
		return errors.New("it is meant for no host")
	}
	if _, err := s.ring.Load().SealKey.Unwrap(p.Secret); err != nil {
		return fmt.Errorf("its secret cannot be opened: %w", err)
	}
	p.manifests = make([]release.Manifest, len(p.Shares))
	first, targets := &p.manifests[0], map[string]bool{}
	for i, share := range p.Shares {
		m := &p.manifests[i]
		if err := p.signer.Verify(share.Manifest, m); err != nil {
			return err
		}
		switch {
		case m.Fleet != s.ring.Load().Fleet:
			return errors.New("it is meant for another fleet")
		case m.Sequence != first.Sequence || m.Assignment != first.Assignment || m.Mode != first.Mode:
			return errors.New("its manifests are of different releases")
		case targets[m.Host]:
			return fmt.Errorf("it names %q twice", m.Host)
		}
		targets[m.Host] = true
	}
	switch first.Mode {
	case release.Live:
		return nil
	case release.Enforce, release.Audit:
		return release.CheckAssignment(first.Assignment)
	}
	return fmt.Errorf("its mode %q is unknown", first.Mode)
}

func (s *Server) publish(c *call) error {
	var p publication
	if err := c.readDocument(&p.Publication); err != nil {
		return err
	}
	if err := s.store.Read(func(tx *store.Tx) (err error) { p.signer, err = s.signer(tx); return err }); err != nil {
		return err
	}
	if err := s.verify(&p); err != nil {
		return api.Errorf(api.Invalid, "cannot take the release: %v", err)
	}
	first := p.manifests[0]
	r := store.Release{
		Sequence: first.Sequence, Assignment: first.Assignment, Mode: first.Mode, Playbook: p.Playbook, PublishedBy: c.operator,
		Restores: p.Restores, Rollout: waves.Rollout{Terms: first.Terms}, Gated: len(p.Plan) > 0, SkipGates: p.SkipGates, Secret: p.Secret,
	}
	var answer operator.Published
	var invited []string
	excuses := map[string]string{}
	err := s.act(c, "publish", func(tx *change) (string, error) {
		hosts := s.hosts(tx.Tx)
		rows, err := s.addRelease(tx, &p, &r, hosts)
		if err != nil {
			return "", err
		}
		answer = operator.Published{Release: survey.Summary(tx.Tx, r), Unenrolled: []string{}, Left: left(tx.Tx, r.Slot(), p.Inventory)}
		for _, row := range rows {
			if host := hosts[row.Host]; host == nil || host.Revoked {
				answer.Unenrolled = append(answer.Unenrolled, row.Host)
			}
			if r.Mode == release.Live {
				invited, excuses[row.Host] = append(invited, row.Host), excuse(tx, row.Host, hosts[row.Host])
			}
		}
		return fmt.Sprintf("release %d of %s (%s), hosts: %d", r.Sequence, r.Assignment, r.Mode, len(rows)), nil
	})
	if err == nil && r.Mode == release.Live {
		err = s.invite(c, p.Session, r, invited, excuses)
	}
	if err != nil {
		return err
	}
	return c.sendJSON(answer)
}

// excuse says why a host cannot join a live run, if it cannot.
func excuse(tx *change, name string, host *store.Host) string {
	switch disabled := tx.Disabled(name).At(tx.now); {
	case host == nil || host.Revoked:
		return "it is not enrolled"
	case host.Offline:
		return "it is air-gapped"
	case disabled != nil:
		return "it is " + disabled.String()
	}
	return ""
}

// addRelease stores a release, and returns the rows of its hosts.
func (s *Server) addRelease(tx *change, p *publication, r *store.Release, hosts map[string]*store.Host) ([]store.Assignment, error) {
	_, taken := tx.Release(r.Sequence)
	if signer, _ := s.signer(tx.Tx); taken || r.Sequence == 0 || r.Sequence > uint64(tx.Count(store.Sequence)) || signer != p.signer {
		return nil, api.Errorf(api.Conflict, "cannot take release %d: its number or its signing key is out of date; publish again", r.Sequence)
	}
	if err := addContent(tx, p); err != nil {
		return nil, err
	}
	rows, pools, err := expand(p, hosts)
	if err != nil {
		return nil, err
	}
	// Hosts that are not expected to call would only hold up the early waves.
	late := func(row store.Assignment) bool {
		host := hosts[row.Host]
		return host != nil && (host.Offline || row.Target != row.Host && !survey.Present(host, tx.now))
	}
	waves, count, err := waves.Split(p.Waves, len(slices.DeleteFunc(slices.Clone(rows), late)))
	if err != nil {
		return nil, api.Errorf(api.Invalid, "%v", err)
	}
	all := slices.Concat(rows, pools)
	for i, row := range all {
		if row.Wave = count - 1; !row.Pool && !late(row) {
			row.Wave, waves = waves[0], waves[1:]
		}
		row.Sequence, row.Slot, row.Admitted = r.Sequence, r.Slot(), r.Mode == release.Live
		all[i] = row
	}
	tx.Assign(all...)
	r.Published, r.Rollout.OpenedAt, r.Rollout.Waves = tx.now, tx.now, count
	tx.AddRelease(*r)
	if r.Mode == release.Live {
		return rows, nil
	}
	if replaced, found := tx.Release(p.Replaces); found && replaced.Slot() == r.Slot() {
		replaced.Rollout = replaced.Rollout.Halt(fmt.Sprintf("rolled back by %s", r.PublishedBy))
		s.saveRollout(tx, &replaced, standing.Input{})
	}
	s.advance(tx, r)
	tx.announce()
	return rows, nil
}

func addContent(tx *change, p *publication) error {
	for _, listing := range p.Listings {
		tx.AddListing(listing.Digest, listing.Blobs)
	}
	sequence, used := p.manifests[0].Sequence, map[seal.Digest]bool{}
	stored := make([]store.Manifest, len(p.manifests))
	for i, m := range p.manifests {
		stored[i] = store.Manifest{Sequence: sequence, Target: m.Host, Groups: p.Shares[i].Groups, Signed: p.Shares[i].Manifest}
		for _, listing := range m.Listings {
			if !used[listing.Digest] && !tx.UseListing(sequence, listing.Digest) {
				return api.Errorf(api.Conflict, "cannot take release %d: some of its files are not in the store; publish again", sequence)
			}
			used[listing.Digest] = true
		}
	}
	if tx.AddManifests(stored); len(p.Plan) > 0 {
		tx.AddPlan(sequence, p.Plan)
	}
	return nil
}

// expand returns a row for each host of a publication, with a pool's members in
// its place, and a row for each pool.
func expand(p *publication, hosts map[string]*store.Host) (rows, pools []store.Assignment, err error) {
	named, names := map[string]bool{}, slices.Sorted(maps.Keys(hosts))
	for _, m := range p.manifests {
		named[m.Host] = true
	}
	for position, m := range p.manifests {
		row := store.Assignment{Host: m.Host, Target: m.Host, Pool: m.Pool, Position: position}
		switch host := hosts[m.Host]; {
		case host == nil:
		case m.Pool && !host.Revoked:
			return nil, nil, api.Errorf(api.Conflict, "cannot publish to pool %q: a host of that name is enrolled; revoke it, or rename the pool", m.Host)
		case !host.Revoked && !m.IsFor(host.Name, host.Pool):
			return nil, nil, api.Errorf(api.Conflict, "cannot publish to host %q: a machine took that name with the token of pool %q; "+
				"enrol it with a token of its own, from krikri-controller token %s --replace", m.Host, host.Pool, m.Host)
		}
		if !m.Pool {
			rows = append(rows, row)
			continue
		}
		pools = append(pools, row)
		for _, name := range names {
			if host := hosts[name]; !host.Revoked && !named[name] && m.IsFor(name, host.Pool) {
				rows, named[name] = append(rows, store.Assignment{Host: name, Target: m.Host, Position: position}), true
			}
		}
	}
	return rows, pools, nil
}

// left returns the hosts and pools that hold a slot, and that inventory does not name.
func left(tx *store.Tx, slot release.Slot, inventory []string) []string {
	gone := []string{}
	if len(inventory) == 0 || slot == release.LiveSlot {
		return gone
	}
	inventory = slices.Sorted(slices.Values(inventory))
	for _, row := range tx.Newest(store.Everybody) {
		if _, named := slices.BinarySearch(inventory, row.Target); row.Slot == slot && row.Host == row.Target && !named {
			gone = append(gone, row.Host)
		}
	}
	return gone
}
