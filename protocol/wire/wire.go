// Package wire frames the documents that Krikri stores or sends: a CBOR array of
// the format's name, its version and the body.
//
// Bodies are structs with numbered fields. A reader skips fields that it does
// not know, so a field that an old reader may ignore needs no new version.
package wire

import (
	"bytes"
	"fmt"
	"math"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// Format names a kind of document, and the newest version that this build knows.
type Format struct {
	Name    string
	Version int
}

// TooNewError reports a document that a later Krikri wrote.
type TooNewError struct {
	Known Format
	Found int
}

func (e *TooNewError) Error() string {
	return fmt.Sprintf("cannot read version %d of the %s format: this program knows versions up to %d; upgrade it",
		e.Found, e.Known.Name, e.Known.Version)
}

type frame struct {
	_       struct{} `cbor:",toarray"`
	Name    string
	Version int
	Body    cbor.RawMessage
}

// maxNesting leaves room for the deepest blocks that the compiler accepts.
const maxNesting = 8192

var encoder = sync.OnceValues(func() (cbor.UserBufferEncMode, error) {
	return cbor.EncOptions{Sort: cbor.SortCoreDeterministic, Time: cbor.TimeRFC3339Nano}.UserBufferEncMode()
})

var decoder = sync.OnceValues(func() (cbor.DecMode, error) {
	return cbor.DecOptions{
		MaxNestedLevels: maxNesting, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32,
		UTF8: cbor.UTF8DecodeInvalid,
	}.DecMode()
})

// Marshal returns body as a document of format f. Equal bodies give equal bytes.
func (f Format) Marshal(body any) ([]byte, error) {
	mode, err := encoder()
	if err != nil {
		return nil, err
	}
	out := bytes.NewBuffer(f.appendHead(make([]byte, 0, 128)))
	if err := mode.MarshalToBuffer(body, out); err != nil {
		return nil, fmt.Errorf("cannot write a %s: %w", f.Name, err)
	}
	return out.Bytes(), nil
}

// appendHead writes what precedes the body in a frame. Writing and comparing it as
// bytes spares every document a second pass.
func (f Format) appendHead(out []byte) []byte {
	const arrayOfThree, text, unsigned = 0x83, 0x60, 0x00
	out = append(appendSmall(append(out, arrayOfThree), text, len(f.Name)), f.Name...)
	return appendSmall(out, unsigned, f.Version)
}

// appendSmall writes a CBOR head whose number is under 256.
func appendSmall(out []byte, major byte, n int) []byte {
	const oneByteFollows = 24
	if n < oneByteFollows {
		return append(out, major|byte(n))
	}
	return append(out, major|oneByteFollows, byte(n))
}

// Unmarshal reads a document of format f into body. It returns a *TooNewError
// for a later version.
func (f Format) Unmarshal(data []byte, body any) error {
	mode, err := decoder()
	if err != nil {
		return err
	}
	return f.unmarshal(mode, data, body)
}

func (f Format) unmarshal(mode cbor.DecMode, data []byte, body any) error {
	encoded, current := bytes.CutPrefix(data, f.appendHead(make([]byte, 0, 32)))
	if !current {
		var doc frame
		switch err := mode.Unmarshal(data, &doc); {
		case err != nil:
			return fmt.Errorf("cannot read a %s: %w", f.Name, err)
		case doc.Name != f.Name:
			return fmt.Errorf("cannot read a %s: found a %q", f.Name, doc.Name)
		case doc.Version > f.Version:
			return &TooNewError{Known: f, Found: doc.Version}
		}
		encoded = doc.Body
	}
	if err := mode.Unmarshal(encoded, body); err != nil {
		return fmt.Errorf("cannot read a %s: %w", f.Name, err)
	}
	return nil
}

// MarshalPart encodes a part of a body, for a type that has a MarshalCBOR of its own.
func MarshalPart(part any) ([]byte, error) {
	mode, err := encoder()
	if err != nil {
		return nil, err
	}
	return mode.Marshal(part)
}

// UnmarshalPart reads what MarshalPart wrote.
func UnmarshalPart(data []byte, part any) error {
	mode, err := decoder()
	if err != nil {
		return err
	}
	return mode.Unmarshal(data, part)
}
