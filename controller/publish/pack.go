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
	held     int
	byPath   map[string]*release.Blob
	byData   map[seal.Digest]*release.Blob
	// sources writes the sealed bytes of each blob.
	sources  map[seal.Digest]source
	order    []seal.Digest
	listings []operator.Listing
}

type source struct {
	size  int64
	write func(io.Writer) error
}

func newPacker(key release.SigningKey, compress bool) *packer {
	return &packer{
		secret: seal.Key(seal.Sum(key)).Derive("blobs", ""), compress: compress,
		byPath: map[string]*release.Blob{}, byData: map[seal.Digest]*release.Blob{}, sources: map[seal.Digest]source{},
	}
}

// key is given the digest of the very bytes that it will encrypt.
func (p *packer) key(content seal.Digest) seal.Key {
	return p.secret.Derive("blob", string(content[:]))
}

func (p *packer) add(ref release.Ref, write func(io.Writer) error) {
	if _, known := p.sources[ref.Digest]; !known {
		p.sources[ref.Digest], p.order = source{ref.Size, write}, append(p.order, ref.Digest)
	}
}

func (p *packer) seal(data []byte) (*release.Blob, []byte) {
	blob := &release.Blob{Length: int64(len(data))}
	if p.compress && len(data) >= minDeflate && len(data) <= release.MaxDocument {
		if packed := p.deflater.Deflate(data); len(packed) < len(data) {
			data, blob.Deflated = packed, true
		}
	}
	size := int64(len(data))
	blob.Key = p.key(seal.Sum(data))
	sealed := bytes.NewBuffer(make([]byte, 0, seal.StreamSize(size)))
	_ = blob.Key.SealStream(sealed, bytes.NewReader(data), size) // from memory to memory
	blob.Ref = release.Ref{Digest: seal.Sum(sealed.Bytes()), Size: int64(sealed.Len())}
	return blob, sealed.Bytes()
}

// memory packs data, which again gives once more if it is not worth holding.
func (p *packer) memory(data []byte, again func() ([]byte, error)) *release.Blob {
	sum := seal.Sum(data)
	if blob := p.byData[sum]; blob != nil {
		return blob
	}
	blob, sealed := p.seal(data)
	if p.byData[sum] = blob; again == nil || p.held+len(sealed) <= maxHeld {
		p.held += len(sealed)
		p.add(blob.Ref, func(w io.Writer) error { _, err := w.Write(sealed); return err })
		return blob
	}
	p.add(blob.Ref, func(w io.Writer) error {
		data, err := again()
		if err == nil {
			_, sealed := p.seal(data)
			_, err = w.Write(sealed)
		}
		return err
	})
	return blob
}

func errChanged(name string) error {
	return fmt.Errorf("cannot publish %q: it changed while it was read; publish again", name)
}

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
	content, err := read(func(r io.Reader) error { _, err := io.CopyN(io.Discard, r, size); return err })
	if err != nil {
		return nil, err
	}
	key, sealed := p.key(content), sha256.New()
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

func (p *packer) entry(file File) (entry release.File, err error) {
	entry = release.File{Path: path.Clean(file.Path), Mode: release.UnixMode(file.Mode)}
	if !file.ModTime.IsZero() {
		entry.ModTime = file.ModTime.Unix()
	}
	switch {
	case file.Mode.IsDir():
	case file.Link != "" || file.Mode&fs.ModeSymlink != 0:
		if entry.Link = file.Link; file.Link == "" {
			return entry, fmt.Errorf("cannot publish the link %q: it has no target", file.Path)
		}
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

// listing packs files, with a play unless that is nil.
func (p *packer) listing(play *release.Blob, files []File) (release.Blob, error) {
	listing := release.Listing{Play: play}
	for _, file := range files {
		entry, err := p.entry(file)
		if err != nil {
			return release.Blob{}, err
		}
		listing.Files = append(listing.Files, entry)
	}
	data, err := wire.Encode(&listing)
	if err != nil {
		return release.Blob{}, err
	}
	if len(data) > release.MaxDocument || play != nil && play.Length > release.MaxDocument {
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
