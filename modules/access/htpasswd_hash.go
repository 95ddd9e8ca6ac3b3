package access

import (
	"crypto/rand"
	"crypto/sha1"
	"encoding/base64"
	"strings"

	"github.com/GehirnInc/crypt"
	"github.com/GehirnInc/crypt/apr1_crypt"
	"github.com/GehirnInc/crypt/md5_crypt"
	"github.com/GehirnInc/crypt/sha256_crypt"
	"github.com/GehirnInc/crypt/sha512_crypt"
	"golang.org/x/crypto/bcrypt"

	"krikri/modules/sdk"
)

// cryptScheme is one of the salted schemes of crypt(3).
type cryptScheme struct {
	name, prefix string
	crypter      func() crypt.Crypter
}

func cryptSchemes() []cryptScheme {
	return []cryptScheme{
		{"apr_md5_crypt", "$apr1$", apr1_crypt.New}, {"md5_crypt", "$1$", md5_crypt.New},
		{"sha256_crypt", "$5$", sha256_crypt.New}, {"sha512_crypt", "$6$", sha512_crypt.New},
	}
}

func hashPassword(scheme, password string) (string, error) {
	switch scheme {
	case "plaintext":
		return password, nil
	case "ldap_sha1":
		sum := sha1.Sum([]byte(password))
		return "{SHA}" + base64.StdEncoding.EncodeToString(sum[:]), nil
	case "des_crypt":
		return desCrypt(password, rand.Text()[:2]), nil
	case "bcrypt":
		hash, err := bcrypt.GenerateFromPassword([]byte(password[:min(len(password), 72)]), 12)
		return strings.Replace(string(hash), "$2a$", "$2y$", 1), err
	}
	for _, known := range cryptSchemes() {
		if known.name == scheme {
			return known.crypter().Generate([]byte(password), []byte(known.prefix+rand.Text()[:8]))
		}
	}
	return "", sdk.Failf("cannot hash a password as %q: use apr_md5_crypt, bcrypt, des_crypt, ldap_sha1, md5_crypt, plaintext, sha256_crypt or sha512_crypt", scheme)
}

func verifyPassword(hash, password string) bool {
	for _, known := range cryptSchemes() {
		if strings.HasPrefix(hash, known.prefix) {
			return known.crypter().Verify(hash, []byte(password)) == nil
		}
	}
	if len(hash) == 13 && strings.Trim(hash, cryptDigits) == "" && desCrypt(password, hash) == hash {
		return true
	}
	sha, _ := hashPassword("ldap_sha1", password)
	return hash == password || hash == sha || bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) == nil
}
