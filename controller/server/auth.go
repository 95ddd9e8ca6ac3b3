package server

import (
	"crypto/ed25519"
	"net/url"
	"strings"

	"krikri/controller/fleet/access"
	"krikri/protocol/api"
	"krikri/protocol/operator"
)

// identifyHost sets c.host from the certificate that the caller showed. The handshake has
// checked its issuer; the fleet says whether its key still stands for that name.
func (s *Server) identifyHost(c *call, route string) error {
	if c.TLS == nil || len(c.TLS.PeerCertificates) == 0 {
		return api.Errorf(api.Unauthorized, "this route needs a host's certificate; enrol with krikri-agent enroll")
	}
	certificate := c.TLS.PeerCertificates[0]
	key, _ := certificate.PublicKey.(ed25519.PublicKey)
	host, err := s.Fleet.Access.Host(certificate.Subject.CommonName, key)
	if err != nil {
		return err
	}
	c.host = host
	// An expired certificate is good only for renewing it. Before that, renewal is asked
	// for at a check-in, which comes between runs.
	now := s.Fleet.Core.Now()
	expired := route != api.RouteRenew && now.After(certificate.NotAfter)
	due := route == api.RouteOrders && s.Fleet.Core.Keys.Ring().Due(certificate, now)
	if expired || due {
		return api.Errorf(api.Renew, "the certificate of %q must be renewed", host.Name)
	}
	s.Fleet.Core.MarkSeen(host.Name, now)
	return nil
}

// identifyOperator sets c.operator. A local caller shows no token, and gives its user's name in that place.
func (s *Server) identifyOperator(c *call, needed operator.Role, local bool) (err error) {
	bearer, _ := strings.CutPrefix(c.Header.Get("Authorization"), "Bearer ")
	if local {
		name, _ := url.QueryUnescape(bearer)
		c.operator = access.Operator{Name: name + " (local)"}
		return nil
	}
	c.operator, err = s.Fleet.Access.Operator(bearer, needed)
	return err
}
