package server

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/seal"
)

func (s *Server) missing(c *call) error {
	var digests operator.Digests
	if err := c.readDocument(&digests); err != nil {
		return err
	}
	err := s.write(func(tx *change) error {
		digests.Blobs = slices.DeleteFunc(digests.Blobs, func(digest seal.Digest) bool { return tx.Touch(digest, tx.now) })
		return nil
	})
	if err != nil {
		return err
	}
	return c.sendDocument(&digests)
}

func (s *Server) upload(c *call) error {
	body, upload := bufio.NewReader(c), s.store.Upload(s.now())
	for {
		var header operator.BlobHeader
		err := binary.Read(body, binary.BigEndian, &header)
		switch {
		case errors.Is(err, io.EOF):
			return upload.Flush()
		case err != nil:
			return api.Errorf(api.Invalid, "cannot read the upload: %v", err)
		case header.Size < 1 || header.Size > seal.StreamSize(release.MaxBlob):
			return api.Errorf(api.TooLarge, "cannot store a blob of %d bytes: the limit is %d GiB", header.Size, release.MaxBlob>>30)
		}
		if err := upload.Add(release.Ref{Digest: header.Digest, Size: header.Size}, body); errors.Is(err, store.ErrDigest) {
			return api.Errorf(api.Invalid, "%v", err)
		} else if err != nil {
			return err
		}
	}
}
