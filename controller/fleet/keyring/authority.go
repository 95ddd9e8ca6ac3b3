package keyring

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"net"
	"slices"
	"time"

	"krikri/protocol/api"
)

const (
	day = 24 * time.Hour
	// HostValidity is the life of a host's certificate. It is renewed in its last third.
	HostValidity      = 90 * day
	authorityValidity = 50 * 365 * day
)

// Rotated returns a ring with a new authority, for which the former one vouches.
func (r *Ring) Rotated() (*Ring, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: fmt.Sprintf("Krikri fleet %s, authority %d", r.Fleet, len(r.Authorities)+1)},
		NotBefore: now.Add(-day), NotAfter: now.Add(authorityValidity),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	parent := template
	parentKey := key
	if len(r.Authorities) > 0 {
		parent = r.Authorities[0]
		parentKey = r.authorityKey
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	if err != nil {
		return nil, err
	}
	authority, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	next := *r
	next.Authorities = append([]*x509.Certificate{authority}, r.Authorities...)
	next.authorityKey = key
	return &next, nil
}

// Pin is what new tokens pin.
func (r *Ring) Pin() api.Pin { return api.PinOf(r.Authorities[0]) }

// Chain returns the authorities' certificates, newest first.
func (r *Ring) Chain() (chain [][]byte) {
	for _, authority := range r.Authorities {
		chain = append(chain, authority.Raw)
	}
	return chain
}

// ServerCertificate returns a fresh certificate, whose key is never stored.
func (r *Ring) ServerCertificate(names ...string) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "krikri-controller"}, NotBefore: now.Add(-day), NotAfter: now.Add(365 * day),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, name := range names {
		if address := net.ParseIP(name); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, r.Authorities[0], key.Public(), r.authorityKey)
	if err != nil {
		return nil, fmt.Errorf("cannot make a certificate for %q: %w", names, err)
	}
	return &tls.Certificate{Certificate: append([][]byte{der}, r.Chain()...), PrivateKey: key}, nil
}

// HostCertificate returns a certificate that binds a host's name to its key.
func (r *Ring) HostCertificate(host string, key api.HostKey, now time.Time) ([]byte, error) {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: host}, NotBefore: now.Add(-day), NotAfter: now.Add(HostValidity),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	return x509.CreateCertificate(rand.Reader, template, r.Authorities[0], ed25519.PublicKey(key[:]), r.authorityKey)
}

// Issued reports whether one of the fleet's authorities signed a certificate.
func (r *Ring) Issued(certificate *x509.Certificate) bool {
	return slices.ContainsFunc(r.Authorities, func(authority *x509.Certificate) bool {
		return bytes.Equal(certificate.RawIssuer, authority.RawSubject) && certificate.CheckSignatureFrom(authority) == nil
	})
}

// Due reports whether a host's certificate should be renewed.
func (r *Ring) Due(certificate *x509.Certificate, now time.Time) bool {
	return certificate.NotAfter.Sub(now) < HostValidity/3 || !bytes.Equal(certificate.RawIssuer, r.Authorities[0].RawSubject)
}

// Sign signs a digest in the name of the newest authority.
func (r *Ring) Sign(digest []byte) ([]byte, error) {
	return ecdsa.SignASN1(rand.Reader, r.authorityKey, digest)
}

const authorityRow = "authority"

// SealedAuthority returns the ring's authority, for the store. Only a holder of the
// seal key can open it, or make one.
func (r *Ring) SealedAuthority() (string, error) {
	data, err := r.Marshal()
	return base64.StdEncoding.EncodeToString(r.StoreKey(authorityRow).Seal(data)), err
}

// Following returns a ring with the authority that SealedAuthority gave, or r itself
// if there is none, or it is no newer.
func (r *Ring) Following(sealed string) (*Ring, error) {
	if sealed == "" {
		return r, nil
	}
	data, err := base64.StdEncoding.DecodeString(sealed)
	if err == nil {
		data, err = r.StoreKey(authorityRow).Open(data)
	}
	var newer *Ring
	if err == nil {
		newer, err = Parse(data)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the authority in the store: %w", err)
	}
	if len(newer.Authorities) <= len(r.Authorities) {
		return r, nil
	}
	next := *r
	next.Authorities = newer.Authorities
	next.authorityKey = newer.authorityKey
	return &next, nil
}
