package passlib

import (
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"hash"
	"strconv"
	"strings"

	"github.com/go-crypt/x/bcrypt"
	"github.com/go-crypt/x/crypt"
)

// Verify reports whether a hash is that of a password. It knows the schemes of Hash and of ApacheMD5.
func Verify(hashed, password string) bool {
	// A hash is $ident$salt$digest, with rounds before the salt in some schemes.
	parts := strings.Split(hashed, "$")
	if len(parts) < 4 || parts[0] != "" {
		return false
	}
	var digest []byte
	switch ident, salt := parts[1], parts[2]; ident {
	case "1":
		digest = crypt.KeyMD5Crypt([]byte(password), []byte(salt))
	case "apr1":
		digest = md5Crypt(apachePrefix, password, salt)
	case "5":
		digest = shaDigest(sha256.New, password, parts[2:])
	case "6":
		digest = shaDigest(sha512.New, password, parts[2:])
	default:
		return bcrypt.CompareHashAndPassword([]byte(hashed), bcryptInput(password)) == nil
	}
	return len(digest) > 0 && subtle.ConstantTimeCompare(digest, []byte(parts[len(parts)-1])) == 1
}

// shaDigest hashes a password with the rounds and salt that fields begin with. It is nil
// if the rounds are out of range.
func shaDigest(newHash func() hash.Hash, password string, fields []string) []byte {
	rounds := implicitRounds
	if text, given := strings.CutPrefix(fields[0], "rounds="); given {
		rounds, _ = strconv.Atoi(text)
		fields = fields[1:]
	}
	if rounds < minRounds || rounds > maxRounds {
		return nil
	}
	return crypt.KeySHACrypt(newHash, []byte(password), []byte(fields[0]), rounds)
}
