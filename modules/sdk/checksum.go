package sdk

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"sync"
)

// HashNames lists the algorithms that NewHash knows.
const HashNames = "md5, sha1, sha224, sha256, sha384, sha512, sha3_224, sha3_256, sha3_384, sha3_512"

// NewHash returns the hash with one of Python's names, or nil if there is none such.
func NewHash(algorithm string) hash.Hash {
	switch algorithm {
	case "md5":
		return md5.New()
	case "sha1":
		return sha1.New()
	case "sha224":
		return sha256.New224()
	case "sha256":
		return sha256.New()
	case "sha384":
		return sha512.New384()
	case "sha512":
		return sha512.New()
	case "sha3_224":
		return sha3.New224()
	case "sha3_256":
		return sha3.New256()
	case "sha3_384":
		return sha3.New384()
	case "sha3_512":
		return sha3.New512()
	}
	return nil
}

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// Checksum returns the digest of a file, in hex.
func Checksum(path, algorithm string) (string, error) {
	digest := NewHash(algorithm)
	if digest == nil {
		return "", fmt.Errorf("cannot compute a %q checksum: there is no such algorithm", algorithm)
	}
	file, err := openPlain(path)
	if err != nil {
		return "", err
	}
	defer file.close()
	buf := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buf)
	if _, err := io.CopyBuffer(digest, file, buf[:]); err != nil {
		return "", err
	}
	return hex.EncodeToString(digest.Sum(nil)), nil
}
