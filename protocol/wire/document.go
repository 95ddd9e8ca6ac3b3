package wire

import (
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// Document is a body that knows its own format.
type Document interface {
	Format() Format
}

// Encode returns doc in its format.
func Encode(doc Document) ([]byte, error) {
	format := doc.Format()
	if graded, ok := doc.(Graded); ok {
		format.Version = graded.OldestVersion()
	}
	return format.Marshal(doc)
}

// Graded is a document that is marked with a newer version only if it uses something
// new, so that older programs go on reading the others.
type Graded interface {
	// OldestVersion returns the oldest version of the format that has all that the document uses.
	OldestVersion() int
}

// Decode reads data, which must be of doc's format, into doc.
func Decode(data []byte, doc Document) error { return doc.Format().Unmarshal(data, doc) }

var flatDecoder = sync.OnceValues(func() (cbor.DecMode, error) {
	return cbor.DecOptions{MaxNestedLevels: 16, MaxArrayElements: 4096, MaxMapPairs: 256, UTF8: cbor.UTF8DecodeInvalid}.DecMode()
})

// DecodeFlat is Decode for a sender that is not trusted. It refuses deep nesting
// and long lists, with which a small document could fill much memory.
func DecodeFlat(data []byte, doc Document) error {
	mode, err := flatDecoder()
	if err != nil {
		return err
	}
	return doc.Format().unmarshal(mode, data, doc)
}
