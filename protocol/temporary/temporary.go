// Package temporary is what play and its temporary agent tell each other over their pipes.
//
// play writes the api.Identity of each host that the agent is to run, and closes the pipe
// when it has gone. The agent writes an Ending for each host whose run is over. Each
// document follows a line with its length.
package temporary

import (
	"fmt"
	"io"

	"krikri/protocol/wire"
)

// Ending says that a host's run is over.
type Ending struct {
	Host string `cbor:"1,keyasint,omitempty"`
	// Reason is empty unless something went wrong.
	Reason string `cbor:"2,keyasint,omitempty"`
}

// Format frames an ending.
func (*Ending) Format() wire.Format { return wire.Format{Name: "temporary-ending", Version: 1} }

// Write sends a document in one write, so that several goroutines can share a file.
func Write(to io.Writer, doc wire.Document) error {
	data, err := wire.Encode(doc)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(to, "%d\n%s", len(data), data)
	return err
}

// Read takes the next document. It returns io.EOF if the writer has closed the pipe.
func Read(from io.Reader, doc wire.Document) error {
	var size uint32
	if _, err := fmt.Fscanln(from, &size); err != nil {
		return err
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(from, data); err != nil {
		return err
	}
	return wire.Decode(data, doc)
}
