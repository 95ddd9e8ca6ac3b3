package filters

import (
	"cmp"
	"crypto"
	_ "crypto/md5" // each of these makes its hash available
	_ "crypto/sha1"
	_ "crypto/sha256"
	_ "crypto/sha3"
	_ "crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"
	_ "golang.org/x/crypto/blake2b"
	_ "golang.org/x/crypto/blake2s"

	"krikri/internal/ansible/vaultfmt"
	"krikri/internal/jinja/py"
	"krikri/internal/py/passlib"
	"krikri/internal/value"
)

func secretFilters() []*py.Def {
	return []*py.Def{
		digest("hash", "hashtype='sha1'", ""), digest("md5", "", "md5"), digest("sha1", "", "sha1"), digest("checksum", "", "sha1"),
		textual("to_uuid", "namespace='361E6D51-FAEC-444A-9079-341386DA8E2E'", func(c *py.Call, s string) string {
			namespace, err := uuid.Parse(c.Str("namespace"))
			if err != nil {
				c.Fail(fmt.Errorf("Invalid value '%s' for 'namespace': badly formed hexadecimal UUID string", c.Str("namespace")))
			}
			return uuid.NewSHA1(namespace, []byte(s)).String()
		}),
		py.Define("password_hash", "hashtype='sha512', salt=None, salt_size=None, rounds=None, ident=None", passwordHash, py.Impure),
		py.Define("vault", "secret, salt=None, vault_id='filter_default', wrap_object=False", vault, py.Impure),
		py.Define("unvault", "secret, vault_id='filter_default'", unvault, py.Impure),
	}
}

// digest makes a filter that hashes by an algorithm, or by its argument if that is empty.
func digest(name, params, algorithm string) *py.Def {
	return py.Define(name, params, func(c *py.Call) (value.Value, error) {
		name := algorithm
		if name == "" {
			name = c.Str("hashtype")
		}
		kind, ok := map[string]crypto.Hash{
			"md5": crypto.MD5, "sha1": crypto.SHA1, "sha224": crypto.SHA224, "sha256": crypto.SHA256, "sha384": crypto.SHA384,
			"sha512": crypto.SHA512, "sha512224": crypto.SHA512_224, "sha512256": crypto.SHA512_256, "sha3224": crypto.SHA3_224,
			"sha3256": crypto.SHA3_256, "sha3384": crypto.SHA3_384, "sha3512": crypto.SHA3_512,
			"blake2b": crypto.BLAKE2b_512, "blake2s": crypto.BLAKE2s_256,
		}[strings.ReplaceAll(strings.ReplaceAll(strings.ToLower(name), "_", ""), "-", "")]
		if !ok {
			return nil, fmt.Errorf("unsupported hash type %s", name)
		}
		h := kind.New()
		h.Write([]byte(bytesOf(c, c.In)))
		return value.Str(hex.EncodeToString(h.Sum(nil))), nil
	})
}

func passwordHash(c *py.Call) (value.Value, error) {
	name := c.Str("hashtype")
	scheme := cmp.Or(map[string]string{"md5": "md5_crypt", "blowfish": "bcrypt", "sha256": "sha256_crypt", "sha512": "sha512_crypt"}[name], name)
	if passlib.SaltSize(scheme) == 0 {
		return nil, fmt.Errorf("%s is not in the list of supported passlib algorithms: md5, blowfish, sha256, sha512", name)
	}
	password, ok := textOrBytes(c.In)
	if !ok {
		return nil, fmt.Errorf("secret must be unicode or bytes, not %s", c.In.Type())
	}
	text := func(name string) string {
		if !c.Bool(name) {
			return ""
		}
		return c.TextOf(c.Arg(name))
	}
	number := func(name string) int {
		n, err := py.ToInt(value.Str(cmp.Or(text(name), "0")))
		if c.Fail(err); err != nil {
			return 0
		}
		return c.IntOf(n)
	}
	settings := passlib.Settings{Salt: text("salt"), Ident: text("ident"), SaltSize: number("salt_size"), Rounds: number("rounds")}
	if c.Err() != nil {
		return nil, c.Err()
	}
	hash, err := passlib.Hash(scheme, password, settings)
	return value.Str(hash), err
}

func vaultPassword(c *py.Call) []byte {
	password, ok := textOrBytes(c.Arg("secret"))
	if !ok {
		c.Fail(fmt.Errorf("Secret passed is required to be a string, instead we got %s.", class(c.Arg("secret"))))
	}
	return []byte(password)
}

func vault(c *py.Call) (value.Value, error) {
	plain, ok := textOrBytes(c.In)
	if !ok {
		return nil, fmt.Errorf("Can only vault strings, instead we got %s.", class(c.In))
	}
	if c.Bool("wrap_object") {
		return nil, errors.New("cannot honour wrap_object: write the vaulted text after a !vault tag yourself")
	}
	var salt []byte
	if c.Given("salt") {
		salt = []byte(bytesOf(c, c.Arg("salt")))
		if len(salt) == 0 {
			return nil, errors.New("Unable to encrypt: Empty or invalid salt passed to encrypt()")
		}
	}
	vaulted, err := vaultfmt.Encrypt([]byte(plain), vaultPassword(c), c.Str("vault_id"), salt)
	return value.Str(string(vaulted)), err
}

func unvault(c *py.Call) (value.Value, error) {
	vaulted, ok := textOrBytes(c.In)
	if !ok {
		return nil, fmt.Errorf("Vault should be in the form of a string, instead we got %s.", class(c.In))
	} else if !vaultfmt.IsVaulted([]byte(vaulted)) {
		return c.In, nil
	}
	plain, err := vaultfmt.Decrypt([]byte(vaulted), vaultPassword(c))
	if errors.Is(err, vaultfmt.ErrWrongPassword) {
		return nil, fmt.Errorf("Unable to decrypt: %w", err)
	}
	c.MarkSecret()
	return value.Str(string(plain)), err
}
