package server

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"net/url"
	"strings"

	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/seal"
)

// knowHost finds the host whose certificate the caller showed. The handshake has
// checked its issuer; the store says whether its key still stands for that name.
func (s *Server) knowHost(c *call, route string) error {
	if c.TLS == nil || len(c.TLS.PeerCertificates) == 0 {
		return api.Errorf(api.Unauthorized, "this route needs a host's certificate; enrol with krikri-agent enroll")
	}
	if err := s.store.Read(func(tx *store.Tx) error { return recognise(tx, c) }); err != nil {
		return err
	}
	// Renewal is asked for between runs, unless it cannot wait.
	certificate, now := c.TLS.PeerCertificates[0], s.now()
	if route != api.RouteRenew && now.After(certificate.NotAfter) || route == api.RouteOrders && s.ring.Load().Due(certificate, now) {
		return api.Errorf(api.Renew, "the certificate of %q must be renewed", c.host.Name)
	}
	s.seen.add(c.host.Name, now)
	return nil
}

// recognise sets c.host. A long poll calls it each time that it wakes, so that a
// revocation ends it.
func recognise(tx *store.Tx, c *call) error {
	certificate := c.TLS.PeerCertificates[0]
	name := certificate.Subject.CommonName
	key, _ := certificate.PublicKey.(ed25519.PublicKey)
	host, found := tx.Host(name)
	switch {
	case !found:
		return api.Errorf(api.Unauthorized, "the controller does not know host %q; enrol it again with a new token", name)
	case host.Revoked:
		return api.Errorf(api.Revoked, "host %q has been revoked; enrol it again with a new token", name)
	case !bytes.Equal(key, host.Key[:]):
		return api.Errorf(api.Revoked, "another machine has been enrolled as %q, which revoked this one", name)
	}
	c.host = host
	return nil
}

func (s *Server) knowOperator(c *call, needed operator.Role, local bool) error {
	bearer, _ := strings.CutPrefix(c.Header.Get("Authorization"), "Bearer ")
	if local {
		name, _ := url.QueryUnescape(bearer)
		c.operator = name + " (local)"
		return nil
	}
	c.token = tokenDigest(bearer)
	var account operator.Account
	var found bool
	err := s.store.Read(func(tx *store.Tx) error {
		account, found = tx.Account(c.token)
		return nil
	})
	switch {
	case err != nil:
		return err
	case !found:
		return api.Errorf(api.Unauthorized, "the operator token is missing, unknown or revoked; make one with krikri-controller operator add")
	case !account.Role.Includes(needed):
		return api.Errorf(api.Forbidden, "operator %q has the role %s, and this needs %s", account.Name, account.Role, needed)
	}
	c.operator = account.Name
	return nil
}

// tokenDigest returns that by which the store knows an operator token, given its secret
// in hexadecimal or the whole line.
func tokenDigest(text string) seal.Digest {
	if token, err := api.ParseToken(text); err == nil && token.Kind == api.OperatorToken {
		text = hex.EncodeToString(token.Secret[:])
	}
	return seal.Sum([]byte(text))
}
