// Package vaultfmt reads and writes the Ansible Vault format, versions 1.1 and
// 1.2: AES-256-CTR and HMAC-SHA256 under keys derived by PBKDF2.
package vaultfmt

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Magic starts every vaulted text.
const Magic = "$ANSIBLE_VAULT"

// DefaultID is the label of text that has none.
const DefaultID = "default"

const (
	rounds    = 10000
	keySize   = 32
	lineWidth = 80
)

// ErrWrongPassword means that the password does not fit, or the text was altered.
var ErrWrongPassword = errors.New("Decryption failed (no vault secrets were found that could decrypt).")

// ErrNoPassword means that no password was given at all.
var ErrNoPassword = errors.New("Attempting to decrypt but no vault secrets found.")

// IsVaulted reports whether data starts as vaulted text does.
func IsVaulted(data []byte) bool { return bytes.HasPrefix(trimBOM(data), []byte(Magic)) }

func trimBOM(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\ufeff")) }

// Envelope is vaulted text, parsed but not opened.
type Envelope struct {
	ID              string
	salt, mac, body []byte
}

// Parse checks the form of vaulted text.
func Parse(data []byte) (*Envelope, error) {
	if !IsVaulted(data) {
		return nil, errors.New("Input is not vault encrypted data.")
	}
	header, payload, _ := bytes.Cut(trimBOM(data), []byte("\n"))
	fields := strings.Split(strings.TrimSpace(string(header)), ";")
	if len(fields) < 3 {
		return nil, errors.New("Vault envelope format error: the first line must be $ANSIBLE_VAULT;VERSION;CIPHER")
	}
	if name := strings.TrimSpace(fields[2]); name != "AES256" {
		return nil, fmt.Errorf("Cipher %.40q could not be found. A vaulted value needs its line breaks: write it after \"!vault |\".", name)
	}
	e := &Envelope{ID: DefaultID}
	if len(fields) > 3 {
		e.ID = strings.TrimSpace(fields[3])
	}
	inner, err := hex.AppendDecode(nil, bytes.Join(bytes.Fields(payload), nil))
	parts := bytes.SplitN(inner, []byte("\n"), 3)
	if err == nil && len(parts) != 3 {
		err = errors.New("the text is cut short")
	}
	for i, field := range []*[]byte{&e.salt, &e.mac, &e.body} {
		if err == nil {
			*field, err = hex.AppendDecode(nil, parts[i])
		}
	}
	if err != nil {
		return nil, fmt.Errorf("Vault format unhexlify error: %w", err)
	}
	return e, nil
}

// Open returns the plain text, or ErrWrongPassword.
func (e *Envelope) Open(password []byte) ([]byte, error) {
	stream, macKey, err := derive(password, e.salt)
	if err != nil {
		return nil, err
	}
	if !hmac.Equal(sign(macKey, e.body), e.mac) {
		return nil, ErrWrongPassword
	}
	plain := make([]byte, len(e.body))
	stream.XORKeyStream(plain, e.body)
	if len(plain) == 0 || int(plain[len(plain)-1]) > min(len(plain), aes.BlockSize) {
		return nil, errors.New("Vault format error: invalid padding")
	}
	return plain[:len(plain)-int(plain[len(plain)-1])], nil
}

// Decrypt parses and opens vaulted text.
func Decrypt(data, password []byte) ([]byte, error) {
	e, err := Parse(data)
	if err != nil {
		return nil, err
	}
	return e.Open(password)
}

// Encrypt returns plain as vaulted text: version 1.2 if it has an id other than
// the default, and 1.1 otherwise. An empty salt is chosen at random.
func Encrypt(plain, password []byte, id string, salt []byte) ([]byte, error) {
	if len(salt) == 0 {
		salt = make([]byte, keySize)
		rand.Read(salt)
	}
	stream, macKey, err := derive(password, salt)
	if err != nil {
		return nil, err
	}
	pad := aes.BlockSize - len(plain)%aes.BlockSize
	body := slices.Concat(plain, bytes.Repeat([]byte{byte(pad)}, pad))
	stream.XORKeyStream(body, body)
	out := []byte(Magic + ";1.1;AES256\n")
	if id != "" && id != DefaultID {
		out = []byte(Magic + ";1.2;AES256;" + id + "\n")
	}
	for line := range slices.Chunk(hex.AppendEncode(nil, fmt.Appendf(nil, "%x\n%x\n%x", salt, sign(macKey, body), body)), lineWidth) {
		out = append(append(out, line...), '\n')
	}
	return out, nil
}

func derive(password, salt []byte) (stream cipher.Stream, macKey []byte, err error) {
	keys, err := pbkdf2.Key(sha256.New, string(password), salt, rounds, 2*keySize+aes.BlockSize)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot derive the vault key: %w", err)
	}
	block, err := aes.NewCipher(keys[:keySize])
	if err != nil {
		return nil, nil, err
	}
	return cipher.NewCTR(block, keys[2*keySize:]), keys[keySize : 2*keySize], nil
}

func sign(key, body []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(body)
	return mac.Sum(nil)
}
