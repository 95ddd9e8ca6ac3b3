package keyring

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"

	"krikri/internal/system/durable"
	"krikri/protocol/release"
	"krikri/protocol/seal"
)

// NewSigningKey returns a random key.
func NewSigningKey() release.SigningKey {
	seed := seal.NewKey()
	return release.SigningKey(ed25519.NewKeyFromSeed(seed[:]))
}

// SaveSigningKey writes a key as PEM.
func SaveSigningKey(path string, key release.SigningKey) error {
	der, err := x509.MarshalPKCS8PrivateKey(ed25519.PrivateKey(key))
	if err != nil {
		return err
	}
	return durable.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

// LoadSigningKey is the inverse of SaveSigningKey.
func LoadSigningKey(path string) (release.SigningKey, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the signing key: %w; name it with --signing-key", err)
	}
	if block, _ := pem.Decode(data); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(ed25519.PrivateKey); ok {
			return release.SigningKey(key), nil
		}
	}
	return nil, fmt.Errorf("cannot use %q as the signing key: it is not an Ed25519 private key in PEM form", path)
}
