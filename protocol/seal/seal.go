// Package seal holds Krikri's use of encryption: digests, symmetric boxes,
// streams, and keys wrapped for the holder of a private key.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/hmac"
	"crypto/hpke"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
)

// Digest is a SHA-256 sum.
type Digest [sha256.Size]byte

// Sum returns the digest of data.
func Sum(data []byte) Digest { return sha256.Sum256(data) }

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// Key is an AES-256 key, or a secret from which such keys are derived.
type Key [32]byte

// NewKey returns a random key.
func NewKey() (key Key) {
	_, _ = rand.Read(key[:]) // it never fails
	return key
}

// Derive returns the key for one purpose and subject. It tells nothing about k.
func (k Key) Derive(purpose, subject string) Key {
	mac := hmac.New(sha256.New, k[:])
	mac.Write([]byte("krikri " + purpose + "\x00" + subject))
	return Key(mac.Sum(nil))
}

// ErrOpen means that sealed data is damaged, or was sealed under another key.
var ErrOpen = errors.New("it is damaged, or sealed under another key")

// gcm cannot fail, since the key's length is fixed by its type.
func (k Key) gcm() cipher.AEAD {
	block, _ := aes.NewCipher(k[:])
	aead, _ := cipher.NewGCM(block)
	return aead
}

const nonceSize = 12

// Seal encrypts plain under a random nonce.
func (k Key) Seal(plain []byte) []byte {
	nonce := make([]byte, nonceSize, nonceSize+len(plain)+tagSize)
	_, _ = rand.Read(nonce)
	return k.gcm().Seal(nonce, nonce, plain, nil)
}

// Open is the inverse of Seal. Its only error is ErrOpen.
func (k Key) Open(sealed []byte) ([]byte, error) {
	if len(sealed) < nonceSize {
		return nil, ErrOpen
	}
	plain, err := k.gcm().Open([]byte{}, sealed[:nonceSize], sealed[nonceSize:], nil)
	if err != nil {
		return nil, ErrOpen
	}
	return plain, nil
}

// PublicKey is an X25519 key to which keys are wrapped.
type PublicKey [32]byte

// PrivateKey unwraps what was wrapped to its Public key. Any 32 bytes are one.
type PrivateKey [32]byte

// NewPrivateKey returns a random key.
func NewPrivateKey() PrivateKey { return PrivateKey(NewKey()) }

func (k PrivateKey) ecdh() *ecdh.PrivateKey {
	key, _ := ecdh.X25519().NewPrivateKey(k[:]) // only the length is checked
	return key
}

// Public returns the other half of k.
func (k PrivateKey) Public() PublicKey { return PublicKey(k.ecdh().PublicKey().Bytes()) }

const wrapInfo = "krikri wrapped key"

// Wrap encrypts key, by HPKE, so that only the holder of the private half opens it.
func (p PublicKey) Wrap(key Key) ([]byte, error) {
	public, err := hpke.DHKEM(ecdh.X25519()).NewPublicKey(p[:])
	if err != nil {
		return nil, fmt.Errorf("cannot wrap a key: %w", err)
	}
	return hpke.Seal(public, hpke.HKDFSHA256(), hpke.AES256GCM(), []byte(wrapInfo), key[:])
}

// Unwrap is the inverse of Wrap. Its only error is ErrOpen.
func (k PrivateKey) Unwrap(wrapped []byte) (Key, error) {
	private, err := hpke.NewDHKEMPrivateKey(k.ecdh())
	if err != nil {
		return Key{}, ErrOpen
	}
	plain, err := hpke.Open(private, hpke.HKDFSHA256(), hpke.AES256GCM(), []byte(wrapInfo), wrapped)
	if err != nil || len(plain) != len(Key{}) {
		return Key{}, ErrOpen
	}
	return Key(plain), nil
}
