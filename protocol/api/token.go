package api

import (
	"bytes"
	"encoding/base64"
	"errors"
	"strings"

	"krikri/protocol/release"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

// TokenKind is what a token is for. It is the token's visible beginning.
type TokenKind string

// The kinds of token.
const (
	EnrolToken    TokenKind = "krikri-enroll"
	OfflineToken  TokenKind = "krikri-offline-private-key"
	OperatorToken TokenKind = "krikri-operator"
)

// Token is one line that tells where a controller is, how to know it, and a
// secret to show to it.
type Token struct {
	Kind   TokenKind         `cbor:"1,keyasint"`
	URL    string            `cbor:"2,keyasint,omitempty"`
	Pin    Pin               `cbor:"3,keyasint,omitzero"`
	Signer release.VerifyKey `cbor:"4,keyasint,omitzero"`
	Secret seal.Key          `cbor:"5,keyasint,omitzero"`
	// Identity is all of an offline token.
	Identity *Identity `cbor:"6,keyasint,omitempty"`
}

// Format frames a token.
func (*Token) Format() wire.Format { return wire.Format{Name: "token", Version: 1} }

const checksumSize = 4

// Text returns the token as one line, with a checksum that catches typing mistakes.
func (t *Token) Text() (string, error) {
	data, err := wire.Encode(t)
	if err != nil {
		return "", err
	}
	sum := seal.Sum(data)
	return string(t.Kind) + "." + base64.RawURLEncoding.EncodeToString(append(data, sum[:checksumSize]...)), nil
}

// ParseToken is the inverse of Text.
func ParseToken(text string) (*Token, error) {
	kind, body, _ := strings.Cut(strings.TrimSpace(text), ".")
	if !strings.HasPrefix(kind, "krikri-") {
		return nil, errors.New("cannot read the token: it does not begin with \"krikri-\"; give the whole line that krikri-controller printed, " +
			"and not the name of a file that holds it")
	}
	mistyped := errors.New("cannot read the token: it is mistyped or cut short; copy the whole line again")
	data, err := base64.RawURLEncoding.Strict().DecodeString(body)
	if err != nil || len(data) < checksumSize {
		return nil, mistyped
	}
	check := data[len(data)-checksumSize:]
	data = data[:len(data)-checksumSize]
	if sum := seal.Sum(data); !bytes.Equal(sum[:checksumSize], check) {
		return nil, mistyped
	}
	var token Token
	if err := wire.Decode(data, &token); err != nil {
		return nil, err
	}
	lacksIdentity := token.Kind == OfflineToken && token.Identity == nil
	if string(token.Kind) != kind || lacksIdentity {
		return nil, mistyped
	}
	return &token, nil
}
