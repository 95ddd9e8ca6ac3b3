package server

import (
	"crypto/tls"
	"errors"
	"slices"
	"sync"
	"time"

	"krikri/controller/fleet/core"
	"krikri/controller/fleet/keyring"
)

// reissueAfter is how long the server shows one certificate, unless the authority is rotated.
const reissueAfter = 30 * 24 * time.Hour

// tlsConfig shows a certificate for names, and accepts those of the fleet's hosts.
func tlsConfig(keys *core.Keys, names []string) *tls.Config {
	own := &ownCertificate{keys: keys, names: names}
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		ClientAuth:             tls.RequestClientCert,
		SessionTicketsDisabled: true,
		GetCertificate:         own.get,
		// Dates are judged by route, so that an expired certificate can be renewed.
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) > 0 && !keys.Ring().Issued(state.PeerCertificates[0]) {
				return errors.New("the client's certificate is not of this fleet")
			}
			return nil
		},
	}
}

// ownCertificate issues the server's certificate when it is first needed, and anew when it is due.
type ownCertificate struct {
	keys  *core.Keys
	names []string

	mu       sync.Mutex
	current  *tls.Certificate
	issuer   *keyring.Ring
	issuedAt time.Time
}

func (o *ownCertificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	ring := o.keys.Ring()
	if ring == o.issuer && time.Since(o.issuedAt) <= reissueAfter {
		return o.current, nil
	}
	fresh, err := ring.ServerCertificate(o.names...)
	if err != nil {
		return nil, err
	}
	o.current = fresh
	o.issuer = ring
	o.issuedAt = time.Now()
	return fresh, nil
}

// forBrowsers gives browsers a handshake of their own, on the port that agents use. They
// are not asked for a certificate, and are shown own, if that is set.
//
// A browser is known by offering HTTP/2, as curl and Prometheus also do. Krikri's own
// programs never offer it, and so always find the authority that they have pinned.
func forBrowsers(config *tls.Config, own func() *tls.Certificate) *tls.Config {
	web := config.Clone()
	web.ClientAuth = tls.NoClientCert
	if own != nil {
		web.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return own(), nil }
	}
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if slices.Contains(hello.SupportedProtos, "h2") {
			return web, nil
		}
		return nil, nil
	}
	return config
}
