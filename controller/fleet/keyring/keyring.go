// Package keyring holds a controller's keys, which are kept outside its database.
//
// keys/server.key has the certificate authority and the key that unwraps each
// release's secret. keys/signing.key signs releases; a server never reads it, so
// it may be moved elsewhere.
package keyring

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"krikri/internal/system/durable"
	"krikri/protocol/release"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

// ServerPath returns where a state folder keeps its Ring.
func ServerPath(stateDir string) string { return filepath.Join(stateDir, "keys", "server.key") }

// NextPath returns where a Ring with a new seal key waits until the store is sealed under it.
func NextPath(stateDir string) string { return ServerPath(stateDir) + ".next" }

// SigningPath returns where a state folder keeps its signing key, if it has it.
func SigningPath(stateDir string) string { return filepath.Join(stateDir, "keys", "signing.key") }

// Ring is the keys that a server needs. It is not changed once made.
type Ring struct {
	Fleet   string
	SealKey seal.PrivateKey
	// Signer is the fleet's first signing key. Successions lead on from it.
	Signer release.VerifyKey
	// Authorities is newest first, each signed by the next.
	Authorities  []*x509.Certificate
	authorityKey *ecdsa.PrivateKey
}

type stored struct {
	Fleet        string            `cbor:"1,keyasint"`
	SealKey      seal.PrivateKey   `cbor:"2,keyasint"`
	Signer       release.VerifyKey `cbor:"3,keyasint"`
	Authorities  [][]byte          `cbor:"4,keyasint"`
	AuthorityKey []byte            `cbor:"5,keyasint"` // PKCS #8
}

func (*stored) Format() wire.Format { return wire.Format{Name: "keyring", Version: 1} }

// New returns the keys of a new fleet.
func New() (*Ring, release.SigningKey, error) {
	signing := NewSigningKey()
	ring := &Ring{Fleet: strings.ToLower(rand.Text()[:16]), SealKey: seal.NewPrivateKey(), Signer: signing.Public()}
	ring, err := ring.Rotated()
	return ring, signing, err
}

// Create makes the keys of a new fleet in a state folder. A signing key that is
// there already is kept.
func Create(stateDir string) (*Ring, error) {
	ring, signing, err := New()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(ServerPath(stateDir)), 0o700); err != nil {
		return nil, err
	}
	// The ring comes last: its presence says that the set-up is complete.
	if _, err = os.Lstat(SigningPath(stateDir)); err == nil {
		signing, err = LoadSigningKey(SigningPath(stateDir))
	} else {
		err = SaveSigningKey(SigningPath(stateDir), signing)
	}
	if err != nil {
		return nil, err
	}
	ring.Signer = signing.Public()
	return ring, ring.Save(stateDir)
}

// Load reads the ring of a state folder. It wraps fs.ErrNotExist if there is none.
func Load(stateDir string) (*Ring, error) { return LoadFile(ServerPath(stateDir)) }

// LoadFile is the inverse of SaveFile.
func LoadFile(path string) (*Ring, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("cannot read the controller's keys: %w; run as their owner, or give an operator token with --token-file", err)
	}
	if err != nil {
		return nil, err
	}
	ring, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("cannot use %q: %w; restore it from a backup", path, err)
	}
	return ring, nil
}

// Parse is the inverse of Marshal.
func Parse(data []byte) (*Ring, error) {
	var doc stored
	if err := wire.Decode(data, &doc); err != nil {
		return nil, err
	}
	ring := &Ring{Fleet: doc.Fleet, SealKey: doc.SealKey, Signer: doc.Signer}
	for _, der := range doc.Authorities {
		authority, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, err
		}
		ring.Authorities = append(ring.Authorities, authority)
	}
	key, err := x509.ParsePKCS8PrivateKey(doc.AuthorityKey)
	if err != nil {
		return nil, err
	}
	ring.authorityKey, _ = key.(*ecdsa.PrivateKey)
	if ring.authorityKey == nil || len(ring.Authorities) == 0 {
		return nil, errors.New("it holds no certificate authority")
	}
	return ring, nil
}

// Marshal returns the ring as it is stored. The result is secret.
func (r *Ring) Marshal() ([]byte, error) {
	key, err := x509.MarshalPKCS8PrivateKey(r.authorityKey)
	if err != nil {
		return nil, err
	}
	doc := stored{Fleet: r.Fleet, SealKey: r.SealKey, Signer: r.Signer, AuthorityKey: key}
	for _, authority := range r.Authorities {
		doc.Authorities = append(doc.Authorities, authority.Raw)
	}
	return wire.Encode(&doc)
}

// Save writes the ring into a state folder.
func (r *Ring) Save(stateDir string) error { return r.SaveFile(ServerPath(stateDir)) }

// SaveFile writes the ring to a file.
func (r *Ring) SaveFile(path string) error {
	data, err := r.Marshal()
	if err != nil {
		return err
	}
	return durable.WriteFile(path, data)
}

// SealKeyID tells the seal key from others, and is no secret.
func (r *Ring) SealKeyID() string { return seal.Digest(r.SealKey.Public()).String() }

// StoreKey returns the key that seals one secret row of the database.
func (r *Ring) StoreKey(row string) seal.Key { return seal.Key(r.SealKey).Derive("store", row) }
