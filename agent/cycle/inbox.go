package cycle

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/wire"
)

// inbox is a folder of deliveries from parcels. They wait there, with their blobs
// in the cache, until the host may switch to them.
type inbox string

func (b inbox) path(sequence uint64) string {
	return filepath.Join(string(b), strconv.FormatUint(sequence, 10))
}

func (b inbox) has(sequence uint64) bool {
	_, err := os.Stat(b.path(sequence))
	return err == nil
}

func (b inbox) isEmpty() bool {
	entries, _ := os.ReadDir(string(b))
	return len(entries) == 0
}

func (b inbox) Delivery(_ context.Context, sequence uint64) (*api.Delivery, error) {
	var delivery api.Delivery
	_, err := load(b.path(sequence), &delivery)
	return &delivery, err
}

func (inbox) Fetch(context.Context, uint64, []release.Ref, int64, func(release.Ref, io.Reader) error) error {
	return errors.New("some of its files are no longer in the cache; apply the parcel again")
}

// tidyInbox removes all but the deliveries that are offered and not yet installed.
func (c *cycle) tidyInbox() (err error) {
	entries, _ := os.ReadDir(string(c.inbox))
	for _, entry := range entries {
		path := filepath.Join(string(c.inbox), entry.Name())
		waiting := func(offer api.Offer) bool {
			return c.inbox.path(offer.Sequence) == path && c.slot(offer.Slot).sequence() != offer.Sequence
		}
		if !slices.ContainsFunc(c.offers(), waiting) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

// early reports whether a release in the inbox is still before its window, in which
// case the installed one keeps running.
func (c *cycle) early(ctx context.Context, s *slot, sequence uint64) bool {
	var manifest release.Manifest
	delivery, err := c.inbox.Delivery(ctx, sequence)
	if s.release == nil || err != nil {
		return false
	}
	err = wire.Decode(delivery.Manifest.Document, &manifest)
	return err == nil && c.now().Before(manifest.Terms.NotBefore)
}
