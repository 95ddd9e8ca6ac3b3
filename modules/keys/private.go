package keys

import (
	"bytes"
	"crypto"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"strings"

	"github.com/youmark/pkcs8"

	"krikri/modules/sdk"
)

// privateKey is a key that Go holds, or else one that only the openssl program understands.
type privateKey struct {
	native crypto.PrivateKey
	plain  []byte // unencrypted PEM, for openssl
	public publicKey
}

func nativeKey(key crypto.PrivateKey, err error) (*privateKey, error) {
	holder, ok := key.(interface{ Public() crypto.PublicKey })
	if err != nil || !ok {
		return nil, errors.Join(err, errors.ErrUnsupported)
	}
	der, err := x509.MarshalPKIXPublicKey(holder.Public())
	return &privateKey{native: key, public: describePublic(der)}, err
}

// generateNative returns errors.ErrUnsupported for a kind of key that Go cannot make.
func generateNative(kind, curve string, bits int) (crypto.PrivateKey, error) {
	nist := map[string]elliptic.Curve{"secp224r1": elliptic.P224(), "secp256r1": elliptic.P256(), "secp384r1": elliptic.P384(), "secp521r1": elliptic.P521()}
	switch {
	case kind == "RSA":
		return rsa.GenerateKey(rand.Reader, bits)
	case kind == "ECC" && nist[curve] != nil:
		return ecdsa.GenerateKey(nist[curve], rand.Reader)
	case kind == "Ed25519":
		_, key, err := ed25519.GenerateKey(rand.Reader)
		return key, err
	case kind == "X25519":
		return ecdh.X25519().GenerateKey(rand.Reader)
	}
	return nil, errors.ErrUnsupported
}

// openssl hands the program a passphrase through its environment, which only the same user can read.
func openssl(t *sdk.Task, input []byte, passphrase string, args ...string) ([]byte, error) {
	program, err := t.FindProgram("openssl")
	if err != nil {
		return nil, sdk.Failf("cannot handle this kind of key without the openssl program: install it. %v", err)
	}
	out, err := t.Query(sdk.Cmd{Argv: append([]string{program}, args...), Stdin: bytes.NewReader(input), Env: []string{"PASSPHRASE=" + passphrase}})
	if err != nil {
		return nil, err
	} else if out.RC != 0 {
		return nil, sdk.Failf("cannot run openssl %s: %s", args[0], strings.TrimSpace(out.Stderr))
	}
	return []byte(out.Stdout), nil
}

func foreignKey(t *sdk.Task, content []byte, passphrase string) (*privateKey, error) {
	plain, err := openssl(t, content, passphrase, "pkey", "-passin", "env:PASSPHRASE")
	if err != nil {
		return nil, err
	}
	der, err := openssl(t, plain, "", "pkey", "-pubout", "-outform", "DER")
	return &privateKey{plain: plain, public: describePublic(der)}, err
}

func formatOf(content []byte) string {
	switch {
	case bytes.Contains(content, []byte("BEGIN OPENSSH PRIVATE KEY")):
		return "ssh"
	case bytes.Contains(content, []byte("BEGIN PRIVATE KEY")), bytes.Contains(content, []byte("BEGIN ENCRYPTED PRIVATE KEY")):
		return "pkcs8"
	case bytes.Contains(content, []byte("-----BEGIN ")):
		return "pkcs1"
	}
	return "raw"
}

var errPassphrase = errors.New("the key has another passphrase, or none")

// parseNative reads PEM. The key must be encrypted if, and only if, there is a passphrase.
//
//nolint:staticcheck // the traditional format has no other encryption
func parseNative(content []byte, passphrase string) (_ crypto.PrivateKey, err error) {
	block, rest := pem.Decode(content)
	for block != nil && !strings.HasSuffix(block.Type, "PRIVATE KEY") {
		block, rest = pem.Decode(rest)
	}
	if block == nil || (x509.IsEncryptedPEMBlock(block) || strings.HasPrefix(block.Type, "ENCRYPTED")) != (passphrase != "") {
		return nil, errPassphrase
	}
	der := block.Bytes
	if x509.IsEncryptedPEMBlock(block) {
		if der, err = x509.DecryptPEMBlock(block, []byte(passphrase)); err != nil {
			return nil, errPassphrase
		}
	}
	switch block.Type {
	case "RSA PRIVATE KEY":
		if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
			return key, nil
		}
		return nil, errPassphrase
	case "EC PRIVATE KEY":
		return x509.ParseECPrivateKey(der)
	}
	return pkcs8.ParsePKCS8PrivateKey(der, []byte(passphrase))
}

// encodeNative writes pkcs1, pkcs8 or raw.
func encodeNative(key crypto.PrivateKey, format, passphrase string) (_ []byte, err error) {
	block := &pem.Block{}
	switch key := key.(type) {
	case *rsa.PrivateKey:
		block.Type, block.Bytes = "RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key)
	case *ecdsa.PrivateKey:
		block.Type = "EC PRIVATE KEY"
		block.Bytes, err = x509.MarshalECPrivateKey(key)
	case ed25519.PrivateKey:
		block.Bytes = key.Seed()
	case *ecdh.PrivateKey:
		block.Bytes = key.Bytes()
	}
	switch {
	case format == "pkcs8":
		block.Type = sdk.Pick(passphrase != "", "ENCRYPTED ", "") + "PRIVATE KEY"
		block.Bytes, err = pkcs8.MarshalPrivateKey(key, []byte(passphrase), nil)
	case format == "raw" && block.Type == "" && passphrase == "":
		return block.Bytes, nil
	case format == "raw" || block.Type == "":
		return nil, errFormat(format)
	case passphrase != "" && err == nil:
		block, err = x509.EncryptPEMBlock(rand.Reader, block.Type, block.Bytes, []byte(passphrase), x509.PEMCipherAES256) //nolint:staticcheck // as above
	}
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(block), nil
}

func errFormat(format string) error {
	return sdk.Failf(`Cryptography backend cannot serialize the private key in the required format "%s"`, format)
}
