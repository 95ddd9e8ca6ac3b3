package gate

import (
	"crypto/ed25519"
	"fmt"

	"krikri/internal/control"
	"krikri/protocol/wire"
)

var answerFormat = wire.Format{Name: "answer", Version: 1}

// SignedAnswer is a live control machine's answer to a query of one host. The signature
// lets that host show the answer to another, which need not take its word.
type SignedAnswer struct {
	// Key is that of the query.
	Key       string `cbor:"1,keyasint,omitempty"`
	Body      []byte `cbor:"2,keyasint,omitempty"`
	Signature []byte `cbor:"3,keyasint,omitempty"`
}

// SignAnswer returns an answer as it is sent to a host.
func SignAnswer(key ed25519.PrivateKey, host, queryKey string, answer *control.Answer) (*SignedAnswer, error) {
	body, err := answerFormat.Marshal(answer)
	if err != nil {
		return nil, err
	}
	return &SignedAnswer{Key: queryKey, Body: body, Signature: ed25519.Sign(key, signedText("answer", host, queryKey, body))}, nil
}

// Open returns the answer, if the control machine has given it to that host.
func (s *SignedAnswer) Open(key ed25519.PublicKey, host string) (*control.Answer, error) {
	if s == nil || !verify(key, signedText("answer", host, s.Key, s.Body), s.Signature) {
		return nil, fmt.Errorf("an answer for %s does not bear the control machine's signature", host)
	}
	answer := &control.Answer{}
	return answer, answerFormat.Unmarshal(s.Body, answer)
}

// SignSource returns the signature under the archive of a source, given the archive's digest.
func SignSource(key ed25519.PrivateKey, host, path string, digest []byte) []byte {
	return ed25519.Sign(key, signedText("source", host, path, digest))
}

// VerifySource reports whether a signature is one that SignSource has made.
func VerifySource(key ed25519.PublicKey, host, path string, digest, signature []byte) bool {
	return verify(key, signedText("source", host, path, digest), signature)
}

func verify(key ed25519.PublicKey, text, signature []byte) bool {
	return len(key) == ed25519.PublicKeySize && ed25519.Verify(key, text, signature)
}

func signedText(purpose, host, subject string, body []byte) []byte {
	return append(fmt.Appendf(nil, "krikri %s %q %q\n", purpose, host, subject), body...)
}
