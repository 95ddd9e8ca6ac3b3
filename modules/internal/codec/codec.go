// Package codec packs and unpacks streams. A format is named by its usual
// extension: gz, bz2, xz or zst. Any other name leaves the bytes as they are.
package codec

import (
	"compress/bzip2"
	"io"

	bzip2writer "github.com/dsnet/compress/bzip2"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

type plainWriter struct{ io.Writer }

func (plainWriter) Close() error { return nil }

// Pack returns a writer whose Close ends the stream and leaves to open.
func Pack(format string, to io.Writer) (io.WriteCloser, error) {
	switch format {
	case "gz":
		return gzip.NewWriter(to), nil
	case "bz2":
		return bzip2writer.NewWriter(to, nil)
	case "xz":
		return xz.NewWriter(to)
	case "zst":
		return zstd.NewWriter(to)
	}
	return plainWriter{to}, nil
}

// Unpack returns a reader whose Close leaves from open.
func Unpack(format string, from io.Reader) (io.ReadCloser, error) {
	switch format {
	case "gz":
		return gzip.NewReader(from)
	case "bz2":
		return io.NopCloser(bzip2.NewReader(from)), nil
	case "xz":
		reader, err := xz.NewReader(from)
		return io.NopCloser(reader), err
	case "zst":
		reader, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return reader.IOReadCloser(), nil
	}
	return io.NopCloser(from), nil
}
