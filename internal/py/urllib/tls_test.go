package urllib_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"testing"
	"time"

	"krikri/internal/py/urllib"
)

func TestWhenACommonNameCounts(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	issue := func(template, parent *x509.Certificate) *x509.Certificate {
		template.NotAfter = time.Now().Add(time.Hour)
		der, err := x509.CreateCertificate(rand.Reader, template, parent, public, private)
		if err != nil {
			t.Fatal(err)
		}
		certificate, _ := x509.ParseCertificate(der)
		return certificate
	}
	for _, c := range []struct {
		host                   string
		alternative, permitted []string
		counts                 bool
	}{
		{host: "db.test", counts: true},
		{host: "web.test"},
		{host: "db.test", alternative: []string{"web.test"}},
		{host: "db.test", permitted: []string{"other.test"}},
	} {
		template := &x509.Certificate{Subject: pkix.Name{CommonName: "authority"}, IsCA: true, BasicConstraintsValid: true, PermittedDNSDomains: c.permitted}
		authority := issue(template, template)
		roots := x509.NewCertPool()
		roots.AddCert(authority)
		leaf := issue(&x509.Certificate{Subject: pkix.Name{CommonName: "db.test"}, DNSNames: c.alternative}, authority)
		state := tls.ConnectionState{PeerCertificates: []*x509.Certificate{leaf}}
		if err := urllib.VerifyServer(state, roots, c.host); (err == nil) != c.counts {
			t.Errorf("%+v gives %v", c, err)
		}
		if urllib.VerifyServer(state, x509.NewCertPool(), c.host) == nil {
			t.Errorf("%+v is taken with no authority", c)
		}
	}
}
