package seal

import (
	"encoding/binary"
	"io"
)

// A stream is a row of AES-GCM chunks. Each but the last holds chunkSize bytes;
// the last holds fewer, possibly none. The nonce is the chunk's number and a
// mark for the last, so chunks cannot be dropped or moved.
const (
	chunkSize = 64 << 10
	tagSize   = 16
)

// StreamSize returns the sealed length of plain bytes.
func StreamSize(plain int64) int64 { return plain + (plain/chunkSize+1)*tagSize }

func chunkNonce(n int64, last bool) []byte {
	nonce := make([]byte, nonceSize)
	binary.BigEndian.PutUint64(nonce, uint64(n))
	if last {
		nonce[nonceSize-1] = 1
	}
	return nonce
}

// SealStream encrypts exactly size bytes of src. Equal input gives equal output,
// so k must never be used for other content.
func (k Key) SealStream(dst io.Writer, src io.Reader, size int64) error {
	aead := k.gcm()
	buffer := make([]byte, min(size, chunkSize)+tagSize)
	for n := int64(0); ; n++ {
		chunk := buffer[:min(size, chunkSize)]
		if _, err := io.ReadFull(src, chunk); err != nil {
			return err
		}
		size -= int64(len(chunk))
		last := len(chunk) < chunkSize
		if _, err := dst.Write(aead.Seal(chunk[:0], chunkNonce(n, last), chunk, nil)); err != nil || last {
			return err
		}
	}
}

// OpenStream decrypts a stream whose sealed length is size. It returns ErrOpen
// for one that is altered or cut short; dst may by then have part of it.
func (k Key) OpenStream(dst io.Writer, src io.Reader, size int64) error {
	if size < tagSize {
		return ErrOpen
	}
	aead := k.gcm()
	buffer := make([]byte, min(size, chunkSize+tagSize))
	for n := int64(0); ; n++ {
		chunk := buffer[:min(size, chunkSize+tagSize)]
		switch _, err := io.ReadFull(src, chunk); {
		case err == io.EOF || err == io.ErrUnexpectedEOF: //nolint:errorlint // ReadFull returns them bare
			return ErrOpen
		case err != nil:
			return err
		}
		size -= int64(len(chunk))
		last := len(chunk) < chunkSize+tagSize
		plain, err := aead.Open(chunk[:0], chunkNonce(n, last), chunk, nil)
		if err != nil {
			return ErrOpen
		}
		if _, err := dst.Write(plain); err != nil || last {
			return err
		}
	}
}
