package access

import (
	"crypto/sha1"
	"encoding/base64"
	"strings"

	"krikri/internal/py/passlib"
	"krikri/modules/sdk"
)

func hashPassword(scheme, password string) (string, error) {
	switch scheme {
	case "plaintext":
		return password, nil
	case "ldap_sha1":
		sum := sha1.Sum([]byte(password))
		return "{SHA}" + base64.StdEncoding.EncodeToString(sum[:]), nil
	case "des_crypt":
		return desCrypt(password, passlib.NewSalt(2)), nil
	case "apr_md5_crypt":
		return passlib.ApacheMD5(password, passlib.NewSalt(8)), nil
	case "bcrypt":
		return passlib.Hash(scheme, password, passlib.Settings{Ident: "2y"})
	case "md5_crypt", "sha256_crypt", "sha512_crypt":
		// A web server checks the password on every request, so the rounds are crypt(3)'s few.
		return passlib.Hash(scheme, password, passlib.Settings{Rounds: 5000})
	}
	return "", sdk.Failf("cannot hash a password as %q: use apr_md5_crypt, bcrypt, des_crypt, ldap_sha1, md5_crypt, plaintext, sha256_crypt or sha512_crypt", scheme)
}

func verifyPassword(hash, password string) bool {
	if len(hash) == 13 && strings.Trim(hash, cryptDigits) == "" && desCrypt(password, hash) == hash {
		return true
	}
	sha, _ := hashPassword("ldap_sha1", password)
	return hash == password || hash == sha || passlib.Verify(hash, password)
}
