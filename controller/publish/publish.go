package publish

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"krikri/controller/fleet/waves"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

// Publisher signs releases for one controller.
type Publisher struct {
	client  *operator.Client
	key     release.SigningKey
	fleet   string
	sealKey seal.PublicKey
}

// New returns a publisher, if key is the controller's current signing key.
func New(ctx context.Context, client *operator.Client, key release.SigningKey) (*Publisher, error) {
	fleet, err := client.Fleet(ctx)
	if err != nil {
		return nil, err
	}
	public := key.Public()
	if !bytes.Equal(public[:], fleet.Signer) || len(fleet.SealKey) != len(seal.PublicKey{}) {
		return nil, fmt.Errorf("cannot sign for fleet %s: that is not its current signing key; name the right one with --signing-key", fleet.ID)
	}
	return &Publisher{client: client, key: key, fleet: fleet.ID, sealKey: seal.PublicKey(fleet.SealKey)}, nil
}

// Options says how a release is to run.
type Options struct {
	Terms release.Terms
	Waves string
	// Session makes the release a live one, led by that session.
	Session string
	// Uncompressed saves time when the release goes no further than this machine.
	Uncompressed bool
	// Progress, if set, is told how many bytes of the upload have been sent.
	Progress func(sent, total int64)
}

// Publish signs content and assigns it. If it fails, no host's assignment changes.
func (p *Publisher) Publish(ctx context.Context, content *Content, options Options) (*operator.Published, error) {
	template := release.Manifest{Fleet: p.fleet, Assignment: content.Name, Mode: release.Enforce, Terms: options.Terms}
	template.Terms.WaitFor = cmp.Or(template.Terms.WaitFor, release.DefaultWaitFor)
	if options.Session != "" {
		template.Mode = release.Live
		template.Check = content.Check
	} else if content.Check {
		template.Mode = release.Audit
	}
	shares, err := sharesOf(content, options)
	if err != nil {
		return nil, err
	}
	packer := newPacker(p.key, !options.Uncompressed)
	envelopes, err := pack(packer, content.Bundles, shares)
	if err != nil {
		return nil, err
	}
	if err := p.upload(ctx, packer, options.Progress); err != nil {
		return nil, err
	}
	number, err := p.client.Reserve(ctx)
	if err != nil {
		return nil, err
	}
	secret := seal.NewKey()
	publication := &operator.Publication{
		Playbook:    content.Playbook,
		Listings:    packer.listings,
		Inventory:   content.Inventory,
		Waves:       options.Waves,
		Session:     options.Session,
		Delegations: content.Delegations,
		Intent:      content.Intent,
	}
	if publication.Secret, err = p.sealKey.Wrap(secret); err != nil {
		return nil, err
	}
	if content.Plan != nil && options.Session == "" {
		publication.Plan = release.PlanKey(secret).Seal(content.Plan)
	}
	template.Sequence = number.Number
	template.OldestServed = number.Oldest[template.Slot()]
	for i, share := range shares {
		signed, err := p.sign(template, share, &envelopes[i], secret)
		if err != nil {
			return nil, err
		}
		publication.Shares = append(publication.Shares, operator.Share{
			Manifest: signed, Groups: share.Groups, OnlyServes: share.OnlyServes, GoesAhead: share.Builds, WaveRank: share.WaveRank,
		})
	}
	return p.client.Publish(ctx, publication)
}

// sharesOf returns the shares to publish. It makes the checks that need no upload first.
func sharesOf(content *Content, options Options) ([]Share, error) {
	shares, err := content.Targets()
	if err != nil || options.Session != "" {
		return shares, err
	}
	if err := release.CheckAssignment(content.Name); err != nil {
		return nil, fmt.Errorf("%w; choose another with --name", err)
	}
	for _, share := range content.Shares {
		if err := release.CheckHost(share.Host); err != nil {
			return nil, err
		}
	}
	_, _, err = waves.Split(options.Waves, 0)
	return shares, err
}

// pack returns each share's envelope. A bundle that no share uses is left out.
func pack(packer *packer, bundles []Bundle, shares []Share) ([]release.Envelope, error) {
	packed := map[int]release.Blob{}
	envelopes := make([]release.Envelope, len(shares))
	for i, share := range shares {
		envelope := &envelopes[i]
		envelope.Share = share.Document
		for _, index := range share.Bundles {
			if index < 0 || index >= len(bundles) {
				return nil, fmt.Errorf("cannot publish: host %q is given play %d of %d", share.Host, index, len(bundles))
			}
			if _, done := packed[index]; !done {
				listing, err := packer.listing(packer.memory(bundles[index].Document, nil), bundles[index])
				if err != nil {
					return nil, err
				}
				packed[index] = listing
			}
			envelope.Listings = append(envelope.Listings, packed[index])
		}
		if len(share.Files) > 0 {
			own, err := packer.listing(nil, Bundle{Files: share.Files})
			if err != nil {
				return nil, err
			}
			envelope.Listings = append(envelope.Listings, own)
		}
	}
	return envelopes, nil
}

// sign returns the manifest of one share, with its envelope sealed for that host.
func (p *Publisher) sign(manifest release.Manifest, share Share, envelope *release.Envelope, secret seal.Key) (release.Signed, error) {
	manifest.UsesControl = share.UsesControl
	manifest.UsesPeers = share.UsesPeers
	manifest.Serves = share.Serves
	manifest.StandsForLocalhost = share.StandsForLocalhost
	manifest.Builds = share.Builds
	plain, err := wire.Encode(envelope)
	if err != nil {
		return release.Signed{}, err
	}
	manifest.Host = share.Host
	manifest.Pool = share.Pool
	manifest.Envelope = release.HostKey(secret, share.Host).Seal(plain)
	size := int64(len(plain))
	for _, listing := range envelope.Listings {
		manifest.Listings = append(manifest.Listings, listing.Ref)
		size = size + listing.Ref.Size
	}
	if size > release.MaxDocument/2 {
		return release.Signed{}, fmt.Errorf("cannot publish to %q: its variables and lists of files are over %d MiB", share.Host, release.MaxDocument>>21)
	}
	return p.key.Sign(&manifest)
}
