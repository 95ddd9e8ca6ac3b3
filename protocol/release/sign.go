package release

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"

	"krikri/protocol/wire"
)

// VerifyKey is the public half of a fleet's signing key.
type VerifyKey [ed25519.PublicKeySize]byte

// SigningKey signs a fleet's releases. A server never needs it.
type SigningKey ed25519.PrivateKey

// Public returns the other half of k.
func (k SigningKey) Public() VerifyKey { return VerifyKey(k[ed25519.SeedSize:]) }

// Signed is a document and its signature. The document's frame names its format,
// so a signature for one kind is worthless for another.
type Signed struct {
	Document  []byte `cbor:"1,keyasint"`
	Signature []byte `cbor:"2,keyasint"`
}

// Sign returns doc, signed.
func (k SigningKey) Sign(doc wire.Document) (Signed, error) {
	data, err := wire.Encode(doc)
	if err != nil {
		return Signed{}, err
	}
	return k.SignBytes(data), nil
}

// SignBytes signs a document that is already encoded.
func (k SigningKey) SignBytes(document []byte) Signed {
	return Signed{Document: document, Signature: ed25519.Sign(ed25519.PrivateKey(k), document)}
}

// ErrSignature means that a document is unsigned, altered, or signed by a stranger.
var ErrSignature = errors.New("it is not signed with this fleet's key, or was altered")

// Verify decodes a signed document into doc, if the signature is k's.
func (k VerifyKey) Verify(signed Signed, doc wire.Document) error {
	if !ed25519.Verify(k[:], signed.Document, signed.Signature) {
		return ErrSignature
	}
	return wire.Decode(signed.Document, doc)
}

// Succession is signed by one signing key, and names the next.
type Succession struct {
	Fleet string    `cbor:"1,keyasint"`
	From  VerifyKey `cbor:"2,keyasint"`
	To    VerifyKey `cbor:"3,keyasint"`
}

// Format frames a succession.
func (*Succession) Format() wire.Format { return wire.Format{Name: "succession", Version: 1} }

// Follow returns the newest key that k vouches for through a chain of
// successions, oldest first. Those before k's own are passed over.
func (k VerifyKey) Follow(fleet string, chain []Signed) (VerifyKey, error) {
	for _, signed := range chain {
		var link Succession
		if err := wire.Decode(signed.Document, &link); err != nil {
			return k, err
		}
		if !bytes.Equal(link.From[:], k[:]) || link.Fleet != fleet {
			continue
		}
		if err := k.Verify(signed, &link); err != nil {
			return k, fmt.Errorf("cannot accept a new signing key: %w", err)
		}
		k = link.To
	}
	return k, nil
}
