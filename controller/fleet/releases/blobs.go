package releases

import (
	"errors"
	"io"

	"krikri/controller/fleet/core"
	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/seal"
)

// Missing returns those of the blobs that the store lacks. The others are kept from
// being pruned for a while, since the publish is going to name them.
func (in *Intake) Missing(blobs []seal.Digest) (missing []seal.Digest, err error) {
	err = in.Core.Write(func(tx *core.Change) error {
		for _, digest := range blobs {
			if stored := tx.Blobs().Touch(digest, tx.Now); !stored {
				missing = append(missing, digest)
			}
		}
		return nil
	})
	return missing, err
}

// Upload takes the blobs of a release into the store.
type Upload struct {
	stored *store.Upload
}

// StartUpload starts an upload, which ends with Finish.
func (in *Intake) StartUpload() Upload { return Upload{in.Core.Store.Upload(in.Core.Now())} }

// Add reads one blob from src, and refuses it unless it has the digest that ref gives.
func (u Upload) Add(ref release.Ref, src io.Reader) error {
	if ref.Size < 1 || ref.Size > seal.StreamSize(release.MaxBlob) {
		return api.Errorf(api.TooLarge, "cannot store a blob of %d bytes: the limit is %d GiB", ref.Size, release.MaxBlob>>30)
	}
	err := u.stored.Add(ref, src)
	if errors.Is(err, store.ErrDigest) {
		return api.Errorf(api.Invalid, "%v", err)
	}
	return err
}

// Finish stores what Add has not yet written.
func (u Upload) Finish() error { return u.stored.Flush() }
