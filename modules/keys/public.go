package keys

import (
	"crypto/dsa" //nolint:staticcheck // such keys are still described
	"crypto/rsa"
	"crypto/sha3"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"math/big"
	"strings"

	"golang.org/x/crypto/blake2b"
	"golang.org/x/crypto/blake2s"

	"krikri/internal/value"
	"krikri/modules/sdk"
)

// publicKey describes a SubjectPublicKeyInfo, also of a kind that Go cannot compute with.
type publicKey struct {
	der         []byte
	kind, curve string
	bits        int
	data        *sdk.Dict
}

type namedCurve struct {
	name, oid string
	bits      int
}

func curves() []namedCurve {
	const sec, brainpool = "1.3.132.0.", "1.3.36.3.3.2.8.1.1."
	return []namedCurve{
		{"secp192r1", "1.2.840.10045.3.1.1", 192}, {"secp224r1", sec + "33", 224}, {"secp256r1", "1.2.840.10045.3.1.7", 256},
		{"secp256k1", sec + "10", 256}, {"secp384r1", sec + "34", 384}, {"secp521r1", sec + "35", 521},
		{"brainpoolP256r1", brainpool + "7", 256}, {"brainpoolP384r1", brainpool + "11", 384}, {"brainpoolP512r1", brainpool + "13", 512},
		{"sect163k1", sec + "1", 163}, {"sect163r2", sec + "15", 163}, {"sect233k1", sec + "26", 233}, {"sect233r1", sec + "27", 233},
		{"sect283k1", sec + "16", 283}, {"sect283r1", sec + "17", 283}, {"sect409k1", sec + "36", 409}, {"sect409r1", sec + "37", 409},
		{"sect571k1", sec + "38", 571}, {"sect571r1", sec + "39", 571},
	}
}

func describePublic(der []byte) publicKey {
	var info struct {
		Algorithm pkix.AlgorithmIdentifier
		Key       asn1.BitString
	}
	_, _ = asn1.Unmarshal(der, &info) // what cannot be read stays unknown
	oid := info.Algorithm.Algorithm.String()
	k := publicKey{der: der, data: sdk.NewDict(), kind: map[string]string{
		"1.2.840.113549.1.1.1": "RSA", "1.2.840.10040.4.1": "DSA", "1.2.840.10045.2.1": "ECC",
		"1.3.101.110": "X25519", "1.3.101.111": "X448", "1.3.101.112": "Ed25519", "1.3.101.113": "Ed448",
	}[oid]}
	number := value.FromBig
	parsed, _ := x509.ParsePKIXPublicKey(der)
	switch key := parsed.(type) {
	case *rsa.PublicKey:
		k.bits = key.N.BitLen()
		k.data = sdk.DictOf("size", k.bits, "modulus", number(key.N), "exponent", key.E)
	case *dsa.PublicKey:
		k.bits = key.P.BitLen()
		k.data = sdk.DictOf("size", k.bits, "p", number(key.P), "q", number(key.Q), "g", number(key.G), "y", number(key.Y))
	}
	var curve asn1.ObjectIdentifier
	_, _ = asn1.Unmarshal(info.Algorithm.Parameters.FullBytes, &curve)
	for _, known := range curves() {
		if point := info.Key.Bytes; k.kind == "ECC" && known.oid == curve.String() && len(point) > 1 {
			half := (len(point) + 1) / 2
			k.curve, k.bits = known.name, known.bits
			k.data = sdk.DictOf("curve", k.curve, "x", number(new(big.Int).SetBytes(point[1:half])), "y", number(new(big.Int).SetBytes(point[half:])), "exponent_size", k.bits)
		}
	}
	if k.kind == "" {
		k.kind = "unknown (" + oid + ")"
	}
	return k
}

func (k publicKey) pem() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: k.der}))
}

func colonHex(data []byte) string { return strings.ReplaceAll(fmt.Sprintf("% x", data), " ", ":") }

func fingerprints(data []byte) map[string]string {
	b, s := blake2b.Sum512(data), blake2s.Sum256(data)
	sums := map[string]string{
		"blake2b": colonHex(b[:]), "blake2s": colonHex(s[:]),
		"shake_128": colonHex(sha3.SumSHAKE128(data, 32)), "shake_256": colonHex(sha3.SumSHAKE256(data, 32)),
	}
	for name := range strings.SplitSeq(sdk.HashNames, ", ") {
		digest := sdk.NewHash(name)
		digest.Write(data)
		sums[name] = colonHex(digest.Sum(nil))
	}
	return sums
}
