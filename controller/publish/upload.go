package publish

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"krikri/protocol/operator"
	"krikri/protocol/seal"
)

// upload streams the blobs that the controller lacks.
func (p *Publisher) upload(ctx context.Context, packer *packer, progress func(sent, total int64)) error {
	missing, err := p.client.Missing(ctx, &operator.Digests{Blobs: packer.digests})
	if err != nil || len(missing.Blobs) == 0 {
		return err
	}
	reader, writer := io.Pipe()
	meter := &meter{Writer: writer, progress: progress}
	for _, digest := range missing.Blobs {
		if packer.sources[digest].write == nil {
			return fmt.Errorf("cannot publish: the controller asks for blob %s, which it was not offered", digest)
		}
		meter.total += packer.sources[digest].size + int64(binary.Size(operator.BlobHeader{}))
	}
	written := make(chan error, 1)
	go func() {
		err := writeBlobs(bufio.NewWriterSize(meter, 64<<10), packer, missing.Blobs)
		writer.CloseWithError(err)
		written <- err
	}()
	err = p.client.Upload(ctx, reader)
	reader.Close()
	if cause := <-written; cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
		return cause
	}
	return err
}

func writeBlobs(out *bufio.Writer, packer *packer, digests []seal.Digest) error {
	for _, digest := range digests {
		source := packer.sources[digest]
		if err := binary.Write(out, binary.BigEndian, operator.BlobHeader{Digest: digest, Size: source.size}); err != nil {
			return err
		}
		if err := source.write(out); err != nil {
			return err
		}
	}
	return out.Flush()
}

// A meter reports how much has been written through it.
type meter struct {
	io.Writer
	sent, total int64
	progress    func(sent, total int64)
}

func (m *meter) Write(p []byte) (int, error) {
	n, err := m.Writer.Write(p)
	m.sent += int64(n)
	if m.progress != nil {
		m.progress(m.sent, m.total)
	}
	return n, err
}
