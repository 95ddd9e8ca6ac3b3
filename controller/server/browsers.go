package server

import (
	"crypto/tls"
	"slices"
)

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
