// Package releases takes signed releases into the store, and assigns them to hosts.
//
// A publisher reserves a number, uploads the blobs that the store lacks, and then sends
// the manifests. That last step is one transaction: a release is stored with all of its
// content and all of its assignments, or not at all. Every manifest must be signed with
// the fleet's current key, which the controller does not hold, so a rollback too is a
// new release that the publisher signs.
package releases

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"krikri/controller/fleet/access"
	"krikri/controller/fleet/core"
	"krikri/controller/fleet/rollout"
	"krikri/controller/fleet/sessions"
	"krikri/controller/fleet/store"
	"krikri/controller/fleet/survey"
	"krikri/controller/fleet/targets"
	"krikri/controller/fleet/waves"
	"krikri/controller/fleet/wording"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/seal"
)

// Intake is the controller's side of a publish.
type Intake struct {
	Core     *core.Core
	Rollouts *rollout.Driver
	Sessions *sessions.Sessions
}

// Reserve returns a release number that no other publisher will be given.
func (in *Intake) Reserve() (number operator.Number, err error) {
	err = in.Core.Write(func(tx *core.Change) error {
		number.Number = uint64(tx.Counters().Advance(store.Sequence, 1))
		number.Oldest = tx.Assignments().Oldest()
		return nil
	})
	return number, err
}

// verified is a publication whose manifests have been checked against signer, and decoded.
type verified struct {
	*operator.Publication
	signer    release.VerifyKey
	manifests []release.Manifest
}

// Publish stores a release and assigns it. The hosts of a live one are invited to its session.
func (in *Intake) Publish(ctx context.Context, by access.Operator, publication *operator.Publication) (answer operator.Published, err error) {
	signer, err := core.Query(in.Core, in.Core.Keys.Signer)
	if err != nil {
		return answer, err
	}
	p, err := in.verify(publication, signer)
	if err != nil {
		return answer, api.Errorf(api.Invalid, "cannot take the release: %v", err)
	}
	first := p.manifests[0]
	r := store.Release{
		Sequence: first.Sequence, Assignment: first.Assignment, Mode: first.Mode, Playbook: p.Playbook, PublishedBy: by.Name,
		Restores: p.Restores, Rollout: waves.Rollout{Terms: first.Terms}, Gated: len(p.Plan) > 0, SkipGates: p.SkipGates, Secret: p.Secret,
	}
	var invitation sessions.Invitation
	err = in.Core.Act(by.Name, "publish", func(tx *core.Change) (string, error) {
		hosts := in.Core.Hosts(tx.Tx)
		withdrawn, err := makeWay(tx, p, &r, hosts)
		if err != nil {
			return "", err
		}
		rows, err := in.addRelease(tx, p, &r, hosts)
		if err != nil {
			return "", err
		}
		if r.Mode == release.Live {
			invitation = invitationTo(tx, r, rows, hosts)
		} else {
			in.startRollout(tx, &r, p.Replaces)
		}
		answer = operator.Published{
			Release:    survey.Summary(tx.Tx, r),
			Unenrolled: unenrolled(rows, hosts),
			Left:       leftInventory(tx.Tx, r.Slot(), p.Inventory),
			Withdrawn:  withdrawn,
		}
		subject := fmt.Sprintf("release %d of %s (%s), hosts: %d", r.Sequence, r.Assignment, r.Mode, len(rows))
		if len(withdrawn) > 0 {
			subject += ", withdrawn from " + wording.SomeOf(withdrawn)
		}
		return subject, nil
	})
	if err == nil && r.Mode == release.Live {
		err = in.Sessions.Invite(ctx, by, p.Session, invitation)
	}
	return answer, err
}

// verify checks what needs no transaction: that all manifests are signed, and are of
// one release of this fleet.
func (in *Intake) verify(publication *operator.Publication, signer release.VerifyKey) (*verified, error) {
	if len(publication.Shares) == 0 {
		return nil, errors.New("it is meant for no host")
	}
	ring := in.Core.Keys.Ring()
	if _, err := ring.SealKey.Unwrap(publication.Secret); err != nil {
		return nil, fmt.Errorf("its secret cannot be opened: %w", err)
	}
	p := &verified{Publication: publication, signer: signer, manifests: make([]release.Manifest, len(publication.Shares))}
	first := &p.manifests[0]
	named := map[string]bool{}
	for i, share := range p.Shares {
		m := &p.manifests[i]
		if err := signer.Verify(share.Manifest, m); err != nil {
			return nil, err
		}
		switch {
		case m.Fleet != ring.Fleet:
			return nil, errors.New("it is meant for another fleet")
		case m.Sequence != first.Sequence || m.Assignment != first.Assignment || m.Mode != first.Mode:
			return nil, errors.New("its manifests are of different releases")
		case named[m.Host]:
			return nil, fmt.Errorf("it names %q twice", m.Host)
		}
		named[m.Host] = true
	}
	switch first.Mode {
	case release.Live:
		return p, nil
	case release.Enforce, release.Audit:
		return p, release.CheckAssignment(first.Assignment)
	}
	return nil, fmt.Errorf("its mode %q is unknown", first.Mode)
}

// makeWay refuses a release that would replace what its publisher may not mean to. Otherwise it
// takes the assignment from the hosts that are in no play, and returns them. They keep their
// leases, since a run that is under way goes on.
func makeWay(tx *core.Change, p *verified, r *store.Release, hosts map[string]*store.Host) ([]string, error) {
	isRollback := p.Replaces != 0
	if r.Mode == release.Live || isRollback {
		return nil, nil
	}
	proposal := targets.Proposal{Intent: p.Intent, Slot: r.Slot(), Assigned: map[string]bool{}}
	for i, m := range p.manifests {
		proposal.Assigned[m.Host] = !p.Shares[i].OnlyServes
		// A publish that has overtaken this one has replaced it in advance.
		if m.Terms.Once && proposal.Assigned[m.Host] && tx.Assignments().HasNewer(m.Host, r) {
			return nil, api.Errorf(api.Conflict, "cannot take release %d: a newer one of %s has come in between, so it would never run; publish again", r.Sequence, r.Slot())
		}
	}
	effect := targets.Assess(tx.Tx, proposal, hosts, tx.Now)
	if effect.Refusal != nil {
		return nil, effect.Refusal
	}
	for _, name := range effect.Withdrawn {
		tx.Retirements().Withdraw(name, r)
	}
	return effect.Withdrawn, nil
}

// addRelease stores a release with its content and assignments, and returns the rows of its hosts.
func (in *Intake) addRelease(tx *core.Change, p *verified, r *store.Release, hosts map[string]*store.Host) ([]store.Assignment, error) {
	_, taken := tx.Releases().Get(r.Sequence)
	reserved := r.Sequence > 0 && r.Sequence <= uint64(tx.Counters().Get(store.Sequence))
	signer, _ := in.Core.Keys.Signer(tx.Tx)
	if taken || !reserved || signer != p.signer {
		return nil, api.Errorf(api.Conflict, "cannot take release %d: its number or its signing key is out of date; publish again", r.Sequence)
	}
	if err := addContent(tx, p); err != nil {
		return nil, err
	}
	var assigned []release.Manifest
	var serving []string
	shares := map[string]operator.Share{}
	for i, m := range p.manifests {
		shares[m.Host] = p.Shares[i]
		if m.Serves {
			serving = append(serving, m.Host)
		}
		if !p.Shares[i].OnlyServes {
			assigned = append(assigned, m)
		} else if err := checkTarget(&m, hosts[m.Host]); err != nil {
			return nil, err
		}
	}
	tx.Services().Add(r.Sequence, serving)
	rows, pools, err := expandPools(assigned, hosts)
	if err != nil {
		return nil, err
	}
	all := slices.Concat(rows, pools)
	r.Rollout.Waves, err = assignWaves(all, p.Waves, shares, hosts, tx.Now)
	if err != nil {
		return nil, err
	}
	promoteDelegates(all, p.Delegations)
	for i := range all {
		all[i].Sequence = r.Sequence
		all[i].Slot = r.Slot()
		all[i].Admitted = r.Mode == release.Live
	}
	tx.Assignments().Add(all...)
	r.Published = tx.Now
	r.Rollout.OpenedAt = tx.Now
	tx.Releases().Add(*r)
	if p.Intent.Source != nil {
		tx.Releases().AddSource(r.Sequence, p.Intent.Source)
	}
	return rows, nil
}

func addContent(tx *core.Change, p *verified) error {
	for _, listing := range p.Listings {
		tx.Blobs().AddListing(listing.Digest, listing.Blobs)
	}
	sequence := p.manifests[0].Sequence
	used := map[seal.Digest]bool{}
	stored := make([]store.Manifest, len(p.manifests))
	for i, m := range p.manifests {
		stored[i] = store.Manifest{Sequence: sequence, Target: m.Host, Groups: p.Shares[i].Groups, Signed: p.Shares[i].Manifest}
		for _, listing := range m.Listings {
			if used[listing.Digest] {
				continue
			}
			used[listing.Digest] = true
			if complete := tx.Blobs().UseListing(sequence, listing.Digest); !complete {
				return api.Errorf(api.Conflict, "cannot take release %d: some of its files are not in the store; publish again", sequence)
			}
		}
	}
	tx.Manifests().Add(stored)
	if len(p.Plan) > 0 {
		tx.Gates().AddPlan(sequence, p.Plan)
	}
	return nil
}

// startRollout offers a standing release to its first wave. A rollback first halts the release that it replaces.
func (in *Intake) startRollout(tx *core.Change, r *store.Release, replaces uint64) {
	replaced, found := tx.Releases().Get(replaces)
	if found && replaced.Slot() == r.Slot() {
		in.Rollouts.Halt(tx, &replaced, "rolled back by "+r.PublishedBy)
	}
	in.Rollouts.Begin(tx, r)
	tx.WakeAll()
}

func invitationTo(tx *core.Change, r store.Release, rows []store.Assignment, hosts map[string]*store.Host) sessions.Invitation {
	invitation := sessions.Invitation{Sequence: r.Sequence, WaitFor: r.Rollout.Terms.WaitFor, Unavailable: map[string]string{}}
	for _, row := range rows {
		invitation.Hosts = append(invitation.Hosts, row.Host)
		if reason := whyUnavailable(tx, hosts[row.Host]); reason != "" {
			invitation.Unavailable[row.Host] = reason
		}
	}
	return invitation
}

// whyUnavailable says why a host cannot join a live run, or returns "" if it can.
func whyUnavailable(tx *core.Change, host *store.Host) string {
	if !isEnrolled(host) {
		return "it is not enrolled"
	}
	if host.Offline {
		return "it is air-gapped"
	}
	if disabled := tx.Disables().Get(host.Name).At(tx.Now); disabled != nil {
		return "it is " + disabled.String()
	}
	return ""
}
