package inspect

import (
	"fmt"
	"slices"

	"krikri/controller/fleet/access"
	"krikri/controller/fleet/core"
	"krikri/controller/fleet/delivery"
	"krikri/controller/fleet/store"
	"krikri/controller/fleet/targets"
	"krikri/controller/publish/preview"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

// Preview compares a draft with the newest release of each of its hosts. Each answer
// tells whether one guess at a value is right, so it goes into the activity log.
func (i *Inspector) Preview(by access.Operator, draft *operator.Draft) (*operator.Preview, error) {
	if err := checkDraft(draft); err != nil {
		return nil, err
	}
	var comparison preview.Comparison
	opener := i.newOpener()
	for _, share := range draft.Shares {
		before, err := opener.held(share.Host, draft.Slot)
		if err != nil {
			return nil, err
		}
		comparison.Add(share.Host, before, drafted(draft, share))
	}
	answer := comparison.Preview()
	err := i.Core.Act(by.Name, "dry run", func(tx *core.Change) (string, error) {
		effect := targets.Assess(tx.Tx, proposalOf(draft), i.Core.Hosts(tx.Tx), tx.Now)
		answer.Withdrawn = effect.Withdrawn
		if effect.Refusal != nil {
			answer.Refusal = effect.Refusal.Error()
		}
		return fmt.Sprintf("%s, hosts: %d", draft.Slot, len(draft.Shares)), nil
	})
	if err != nil {
		return nil, err
	}
	return answer, nil
}

func proposalOf(draft *operator.Draft) targets.Proposal {
	proposal := targets.Proposal{Intent: draft.Intent, Slot: draft.Slot, Assigned: map[string]bool{}}
	for _, share := range draft.Shares {
		proposal.Assigned[share.Host] = !share.OnlyServes
	}
	return proposal
}

func checkDraft(draft *operator.Draft) error {
	if !draft.Slot.Valid() {
		return api.Errorf(api.Invalid, "cannot compare the draft: %.140q is not the name of an assignment", draft.Slot)
	}
	outOfRange := func(index int) bool { return index < 0 || index >= len(draft.Bundles) }
	named := map[string]bool{}
	for _, share := range draft.Shares {
		if named[share.Host] || slices.ContainsFunc(share.Bundles, outOfRange) {
			return api.Errorf(api.Invalid, "cannot compare the draft: it names %.300q twice, or gives it a play that it lacks", share.Host)
		}
		named[share.Host] = true
	}
	return nil
}

// drafted returns what a host would have if the draft were published.
func drafted(draft *operator.Draft, share operator.DraftShare) preview.Held {
	shared := func() (all []operator.Print) {
		for _, index := range share.Bundles {
			all = append(all, draft.Bundles[index]...)
		}
		return all
	}
	return preview.Held{Key: fmt.Sprint(share.Bundles), Own: share.Own, Shared: shared}
}

// held returns what a host has in a slot, or nil if it has no release there.
func (o *opener) held(host string, slot release.Slot) (*preview.Held, error) {
	part, err := core.Query(o.core, func(tx *store.Tx) (*delivery.HostRelease, error) {
		for _, row := range tx.Assignments().Of(host) {
			if row.Slot == slot {
				return delivery.Load(tx, row)
			}
		}
		return nil, nil
	})
	if err != nil || part == nil {
		return nil, err
	}
	own, listings, err := o.describe(part)
	if err != nil {
		return nil, err
	}
	held := &preview.Held{Own: own}
	var shared [][]operator.Print
	for _, listing := range listings {
		if err := o.readFiles(listing); err != nil {
			return nil, err
		}
		if listing.Play == nil {
			held.Own = append(held.Own, listing.prints...)
		} else {
			held.Key += string(listing.digest[:])
			shared = append(shared, listing.prints)
		}
	}
	held.Shared = func() []operator.Print { return slices.Concat(shared...) }
	return held, nil
}
