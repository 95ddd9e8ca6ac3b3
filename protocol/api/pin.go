package api

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"

	"krikri/protocol/seal"
)

// Pin is the digest of the public key of a fleet's certificate authority.
type Pin seal.Digest

// PinOf returns the pin of an authority.
func PinOf(authority *x509.Certificate) Pin { return Pin(seal.Sum(authority.RawSubjectPublicKeyInfo)) }

// ErrStranger means that the other end is not this fleet's controller.
var ErrStranger = errors.New("what answers there is not this fleet's controller")

// Vouch checks that each certificate of a chain is signed by the next, up to the
// pinned authority. It returns the pin of the first, which is the newest.
//
// Dates are not looked at, so that a host with a wrong clock can connect.
func (p Pin) Vouch(authorities []*x509.Certificate) (Pin, error) {
	for i, authority := range authorities {
		if !authority.IsCA {
			break
		}
		if PinOf(authority) == p {
			return PinOf(authorities[0]), nil
		}
		if i+1 == len(authorities) || authority.CheckSignatureFrom(authorities[i+1]) != nil {
			break
		}
	}
	return p, ErrStranger
}

// TLS returns the settings for a connection to the controller that has this pin.
// The pin stands in for the usual checks of name and root.
func (p Pin) TLS() *tls.Config {
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			// The authority signs hosts' certificates too, but never for serving.
			chain := state.PeerCertificates
			if len(chain) < 2 || !slices.Contains(chain[0].ExtKeyUsage, x509.ExtKeyUsageServerAuth) ||
				chain[0].CheckSignatureFrom(chain[1]) != nil {
				return ErrStranger
			}
			_, err := p.Vouch(chain[1:])
			return err
		},
	}
}
