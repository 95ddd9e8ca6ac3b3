package parcel

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"testing"

	"krikri/protocol/api"
	"krikri/protocol/release"
	"krikri/protocol/seal"
)

type authority struct {
	key *ecdsa.PrivateKey
	der []byte
}

func (a authority) Chain() [][]byte { return [][]byte{a.der} }

func (a authority) Sign(digest []byte) ([]byte, error) {
	return ecdsa.SignASN1(rand.Reader, a.key, digest)
}

func FuzzOpen(f *testing.F) {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{IsCA: true, BasicConstraintsValid: true}
	der, _ := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	certificate, _ := x509.ParseCertificate(der)
	blob := []byte("sealed bytes")
	head, _ := Head(&Contents{Fleet: "fleet", Blobs: []release.Ref{{Digest: seal.Sum(blob), Size: int64(len(blob))}}}, authority{key, der})
	sound := append(head, blob...)
	f.Add(sound)
	f.Add(bytes.Replace(sound, []byte("fleet"), []byte("flees"), 1))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := Open(bytes.NewReader(data), int64(len(data)), api.PinOf(certificate))
		if err == nil {
			err = p.Verify(t.Context(), func(int64, int64) {})
		}
		refusedSound := err != nil && bytes.Equal(data, sound)
		tookAltered := err == nil && (p.Fleet != "fleet" || !bytes.HasSuffix(data, blob))
		if refusedSound || tookAltered {
			t.Errorf("got %+v, %v", p, err)
		}
	})
}

func FuzzOpenReports(f *testing.F) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	sound, _ := (&Reports{Host: "web1", Reports: [][]byte{[]byte("report")}}).Pack(key)
	f.Add(sound)
	f.Add(bytes.Replace(sound, []byte("web1"), []byte("web2"), 1))
	f.Fuzz(func(t *testing.T, data []byte) {
		reports, err := OpenReports(data, func(*Reports) (api.HostKey, error) { return api.HostKey(key[ed25519.SeedSize:]), nil })
		refusedSound := err != nil && bytes.Equal(data, sound)
		tookAltered := err == nil && reports.Host != "web1"
		if refusedSound || tookAltered {
			t.Errorf("got %+v, %v", reports, err)
		}
	})
}
