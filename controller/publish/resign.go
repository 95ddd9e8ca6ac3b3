package publish

import (
	"context"
	"fmt"
	"time"

	"krikri/protocol/operator"
	"krikri/protocol/release"
)

// Rollback publishes old content under a new number: one release for each that
// former holds. It returns those that it has published, also with an error.
//
// The old window and expiry do not carry over. With skipGates no host waits for another.
func (p *Publisher) Rollback(ctx context.Context, former *operator.Former, skipGates bool) (done []*operator.Published, err error) {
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
		publication.SkipGates = skipGates
		published, err := p.client.Publish(ctx, &publication)
		if err != nil {
			return done, err
		}
		done = append(done, published)
	}
	return done, nil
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
