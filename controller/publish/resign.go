package publish

import (
	"context"
	"fmt"
	"time"

	"krikri/protocol/operator"
	"krikri/protocol/release"
)

// RollbackOptions says how former releases are to run.
type RollbackOptions struct {
	// SkipGates makes no host wait for another.
	SkipGates bool
	// RerunOnce lets hosts go back to a release for one run, which they then run again.
	RerunOnce bool
}

// Rollback publishes old content under a new number: one release for each that
// former holds. It returns those that it has published, also with an error.
//
// The old window and expiry do not carry over.
func (p *Publisher) Rollback(ctx context.Context, former *operator.Former, options RollbackOptions) (done []*operator.Published, err error) {
	if !options.RerunOnce {
		if err := p.checkNoJob(former); err != nil {
			return nil, err
		}
	}
	for _, publication := range former.Publications {
		number, err := p.client.Reserve(ctx)
		if err != nil {
			return done, err
		}
		for i := range publication.Shares {
			manifest, err := p.own(publication.Shares[i].Manifest)
			if err != nil {
				return done, err
			}
			manifest.Sequence = number.Number
			manifest.Terms.NotBefore = time.Time{}
			manifest.Terms.NotAfter = time.Time{}
			manifest.Terms.Expires = time.Time{}
			if publication.Shares[i].Manifest, err = p.key.Sign(manifest); err != nil {
				return done, err
			}
		}
		publication.SkipGates = options.SkipGates
		published, err := p.client.Publish(ctx, &publication)
		if err != nil {
			return done, err
		}
		done = append(done, published)
	}
	return done, nil
}

// checkNoJob refuses a rollback to a release for one run, unless that is an audit.
func (p *Publisher) checkNoJob(former *operator.Former) error {
	for _, publication := range former.Publications {
		for _, share := range publication.Shares {
			manifest, err := p.own(share.Manifest)
			if err != nil {
				return err
			}
			if manifest.Terms.Once && manifest.Mode == release.Enforce {
				return fmt.Errorf("cannot roll back to release %d: it was published with --once, and its hosts would run it again; "+
					"add --rerun-once for that, choose another with --to, or stop release %d with halt", manifest.Sequence, publication.Replaces)
			}
		}
	}
	return nil
}

// own opens a manifest that the controller hands back. Only what this key signed
// as a standing release is signed again, so a server cannot slip anything in.
func (p *Publisher) own(signed release.Signed) (*release.Manifest, error) {
	var manifest release.Manifest
	if err := p.key.Public().Verify(signed, &manifest); err != nil {
		return nil, fmt.Errorf("cannot sign a stored release again: %w", err)
	}
	if manifest.Fleet != p.fleet || manifest.Mode == release.Live {
		return nil, fmt.Errorf("cannot sign release %d again: it is no standing release of this fleet", manifest.Sequence)
	}
	return &manifest, nil
}

// Rotate makes next the fleet's signing key, and signs the stored releases with it.
func (p *Publisher) Rotate(ctx context.Context, next release.SigningKey) error {
	rotation, err := p.client.Manifests(ctx)
	if err != nil {
		return err
	}
	for i, signed := range rotation.Manifests {
		if _, err := p.own(signed); err != nil {
			return err
		}
		rotation.Manifests[i] = next.SignBytes(signed.Document)
	}
	succession := &release.Succession{Fleet: p.fleet, From: p.key.Public(), To: next.Public()}
	if rotation.Succession, err = p.key.Sign(succession); err != nil {
		return err
	}
	return p.client.RotateSigningKey(ctx, rotation)
}
