package wire

import (
	"bytes"
	"compress/flate"
	"fmt"
	"io"
)

// Deflater compresses one buffer after another. Its zero value is ready, and
// holds about a megabyte once used.
type Deflater struct{ writer *flate.Writer }

// Deflate returns data in raw DEFLATE form.
func (d *Deflater) Deflate(data []byte) []byte {
	// Neither a valid level nor a write to memory can fail.
	var out bytes.Buffer
	if d.writer == nil {
		d.writer, _ = flate.NewWriter(&out, flate.BestSpeed)
	} else {
		d.writer.Reset(&out)
	}
	_, _ = d.writer.Write(data)
	_ = d.writer.Close()
	return out.Bytes()
}

// Inflate is the inverse of Deflate. It refuses to give more than limit bytes.
func Inflate(data []byte, limit int64) ([]byte, error) {
	plain, err := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(data)), limit+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot decompress: %w", err)
	case int64(len(plain)) > limit:
		return nil, fmt.Errorf("cannot decompress: the result is over %d bytes", limit)
	}
	return plain, nil
}
