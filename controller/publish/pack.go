package publish

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

const (
	// Content of at least minDeflate bytes is compressed, unless it is a file over
	// maxInMemory, which is streamed.
	minDeflate  = 512
	maxInMemory = 1 << 20
	// maxHeld bounds the sealed bytes that are kept until the upload. Others are made again.
	maxHeld = 16 << 20
)

// packer turns content into blobs. A blob's key derives from its content and a
// secret of the fleet's, so equal content gives an equal blob in every release,
// and nobody without the secret can test a guess at it.
type packer struct {
	secret   seal.Key
	compress bool
	deflater wire.Deflater
	// held counts the sealed bytes that are kept in memory.
	held int
	// byPath and byData hold the blobs that have been made, so that none is made twice.
	byPath map[string]*release.Blob
	byData map[seal.Digest]*release.Blob
	// digests lists the blobs as they were made, and sources holds the source of each.
	digests  []seal.Digest
	sources  map[seal.Digest]source
	listings []operator.Listing
}

// A source writes the sealed bytes of one blob.
type source struct {
	size  int64
	write func(io.Writer) error
}

func newPacker(key release.SigningKey, compress bool) *packer {
	return &packer{
		secret:   seal.Key(seal.Sum(key)).Derive("blobs", ""),
		compress: compress,
		byPath:   map[string]*release.Blob{},
		byData:   map[seal.Digest]*release.Blob{},
		sources:  map[seal.Digest]source{},
	}
}

// key returns a blob's key. content must be the digest of the very bytes that the key will encrypt.
func (p *packer) key(content seal.Digest) seal.Key {
	return p.secret.Derive("blob", string(content[:]))
}

func (p *packer) add(ref release.Ref, write func(io.Writer) error) {
	if _, known := p.sources[ref.Digest]; !known {
		p.sources[ref.Digest] = source{ref.Size, write}
		p.digests = append(p.digests, ref.Digest)
	}
}

// seal compresses data if that helps, and encrypts it.
func (p *packer) seal(data []byte) (*release.Blob, []byte) {
	blob := &release.Blob{Length: int64(len(data))}
	if p.compress && len(data) >= minDeflate && len(data) <= release.MaxDocument {
		if packed := p.deflater.Deflate(data); len(packed) < len(data) {
			data = packed
			blob.Deflated = true
		}
	}
	size := int64(len(data))
	blob.Key = p.key(seal.Sum(data))
	sealed := bytes.NewBuffer(make([]byte, 0, seal.StreamSize(size)))
	_ = blob.Key.SealStream(sealed, bytes.NewReader(data), size) // from memory to memory
	blob.Ref = release.Ref{Digest: seal.Sum(sealed.Bytes()), Size: int64(sealed.Len())}
	return blob, sealed.Bytes()
}

// memory packs data that is in memory. If reread is not nil and too much is held
// already, the sealed bytes are dropped, and made again from what reread gives.
func (p *packer) memory(data []byte, reread func() ([]byte, error)) *release.Blob {
	sum := seal.Sum(data)
	if blob := p.byData[sum]; blob != nil {
		return blob
	}
	blob, sealed := p.seal(data)
	p.byData[sum] = blob
	if reread == nil || p.held+len(sealed) <= maxHeld {
		p.held += len(sealed)
		p.add(blob.Ref, func(w io.Writer) error {
			_, err := w.Write(sealed)
			return err
		})
		return blob
	}
	p.add(blob.Ref, func(w io.Writer) error {
		data, err := reread()
		if err != nil {
			return err
		}
		_, sealed := p.seal(data)
		_, err = w.Write(sealed)
		return err
	})
	return blob
}

func errChanged(name string) error {
	return fmt.Errorf("cannot publish %q: it changed while it was read; publish again", name)
}

// file packs the content of a file on disk.
func (p *packer) file(name string) (*release.Blob, error) {
	info, err := os.Stat(name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("cannot publish %q: it is not a regular file", name)
	case info.Size() > release.MaxBlob:
		return nil, fmt.Errorf("cannot publish %q: a file may have %d GiB", name, release.MaxBlob>>30)
	case info.Size() > maxInMemory:
		return p.stream(name, info.Size())
	}
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	sum := seal.Sum(data)
	return p.memory(data, func() ([]byte, error) {
		data, err := os.ReadFile(name)
		if err == nil && seal.Sum(data) != sum {
			err = errChanged(name)
		}
		return data, err
	}), nil
}

// stream reads a large file for its key, again for its digest, and once more if
// the controller lacks it.
func (p *packer) stream(name string, size int64) (*release.Blob, error) {
	read := func(use func(io.Reader) error) (seal.Digest, error) {
		file, err := os.Open(name)
		if err != nil {
			return seal.Digest{}, err
		}
		defer file.Close()
		sum := sha256.New()
		if err = use(io.TeeReader(file, sum)); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = errChanged(name)
		}
		return seal.Digest(sum.Sum(nil)), err
	}
	content, err := read(func(r io.Reader) error {
		_, err := io.CopyN(io.Discard, r, size)
		return err
	})
	if err != nil {
		return nil, err
	}
	key := p.key(content)
	sealed := sha256.New()
	write := func(w io.Writer) error {
		found, err := read(func(r io.Reader) error { return key.SealStream(w, r, size) })
		if err == nil && found != content {
			err = errChanged(name)
		}
		return err
	}
	if err := write(sealed); err != nil {
		return nil, err
	}
	blob := &release.Blob{Key: key, Length: size, Ref: release.Ref{Digest: seal.Digest(sealed.Sum(nil)), Size: seal.StreamSize(size)}}
	p.add(blob.Ref, write)
	return blob, nil
}

// entry packs a file, folder or link, and returns its entry for a listing.
func (p *packer) entry(file File) (entry release.File, err error) {
	entry = release.File{Path: path.Clean(file.Path), Mode: release.UnixMode(file.Mode), Withheld: file.Withheld, Public: file.Public}
	if !file.ModTime.IsZero() {
		entry.ModTime = file.ModTime.Unix()
	}
	switch {
	case file.Mode.IsDir() || file.Withheld:
	case file.Link != "" || file.Mode&fs.ModeSymlink != 0:
		if file.Link == "" {
			return entry, fmt.Errorf("cannot publish the link %q: it has no target", file.Path)
		}
		entry.Link = file.Link
	case file.From == "":
		entry.Content = p.memory(file.Data, nil)
	case p.byPath[file.From] != nil:
		entry.Content = p.byPath[file.From]
	default:
		if entry.Content, err = p.file(file.From); err != nil {
			return entry, err
		}
		p.byPath[file.From] = entry.Content
	}
	return entry, entry.Validate()
}

func (p *packer) entries(files []File) ([]release.File, error) {
	var entries []release.File
	for _, file := range files {
		entry, err := p.entry(file)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// listing packs a bundle's files, and the list of them. That also names the blob of a play, unless play is nil.
func (p *packer) listing(play *release.Blob, bundle Bundle) (_ release.Blob, err error) {
	listing := release.Listing{Play: play, Checkout: bundle.Checkout}
	for _, annex := range bundle.Annexes {
		listing.Annexes = append(listing.Annexes, *p.memory(annex, nil))
	}
	if listing.Files, err = p.entries(bundle.Files); err != nil {
		return release.Blob{}, err
	}
	if listing.Outline, err = p.entries(bundle.Outline); err != nil {
		return release.Blob{}, err
	}
	data, err := wire.Encode(&listing)
	if err != nil {
		return release.Blob{}, err
	}
	playTooLong := play != nil && play.Length > release.MaxDocument
	if playTooLong || len(data) > release.MaxDocument {
		return release.Blob{}, fmt.Errorf("cannot publish a play, or a list of its files, of over %d MiB; split the play", release.MaxDocument>>20)
	}
	blob := p.memory(data, nil)
	named := operator.Listing{Digest: blob.Ref.Digest}
	for _, ref := range listing.Refs() {
		named.Blobs = append(named.Blobs, ref.Digest)
	}
	p.listings = append(p.listings, named)
	return *blob, nil
}
