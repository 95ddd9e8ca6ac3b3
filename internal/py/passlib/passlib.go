// Package passlib makes and checks crypt(3) hashes, with the defaults and messages of Python's passlib.
package passlib

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-crypt/x/bcrypt"
	"github.com/go-crypt/x/crypt"
)

const (
	saltChars = "./ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	// The most rounds and cost that still end within a minute or so.
	maxRounds = 50_000_000
	maxCost   = 18
	minRounds = 1000
	// implicitRounds is the number of rounds of a hash that names none.
	implicitRounds = 5000
)

// Settings are the optional inputs of a hash. A zero field takes its default.
type Settings struct {
	Salt, Ident      string
	SaltSize, Rounds int
}

// SaltSize returns the length of a scheme's salt, or zero if the scheme is unknown.
func SaltSize(scheme string) int {
	return map[string]int{"md5_crypt": 8, "sha256_crypt": 16, "sha512_crypt": 16, "bcrypt": 22}[scheme]
}

// NewSalt returns a random salt.
func NewSalt(size int) string {
	salt := make([]byte, size)
	_, _ = rand.Read(salt) // it never fails
	for i, b := range salt {
		salt[i] = saltChars[int(b)%len(saltChars)]
	}
	return string(salt)
}

// Hash hashes a password by md5_crypt, sha256_crypt, sha512_crypt or bcrypt.
func Hash(scheme, password string, s Settings) (string, error) {
	longest := SaltSize(scheme)
	if longest == 0 {
		return "", fmt.Errorf("cannot hash by %q: choose md5_crypt, sha256_crypt, sha512_crypt or bcrypt", scheme)
	}
	if s.Salt == "" {
		s.Salt = NewSalt(min(max(cmp.Or(s.SaltSize, longest), 0), longest+1))
	}
	var hash string
	var err error
	switch {
	case strings.Trim(s.Salt, saltChars) != "":
		err = fmt.Errorf("invalid characters in %s salt", scheme)
	case len(s.Salt) > longest:
		err = fmt.Errorf("salt too large (%s requires <= %d chars)", scheme, longest)
	case strings.Contains(password, "\x00"):
		err = fmt.Errorf("%s does not allow NULL bytes in password", scheme)
	case len(password) > 4096:
		err = errors.New("password exceeds maximum allowed size")
	case scheme == "md5_crypt":
		hash = fmt.Sprintf("$1$%s$%s", s.Salt, crypt.KeyMD5Crypt([]byte(password), []byte(s.Salt)))
	case scheme == "bcrypt":
		hash, err = blowfish(password, s)
	default:
		hash, err = sha(scheme, password, s)
	}
	if err != nil {
		return "", fmt.Errorf("Could not hash the secret: %w", err)
	}
	return hash, nil
}

func sha(scheme, password string, s Settings) (string, error) {
	prefix, digest, rounds := "$6$", sha512.New, cmp.Or(s.Rounds, 656000)
	if scheme == "sha256_crypt" {
		prefix, digest, rounds = "$5$", sha256.New, cmp.Or(s.Rounds, 535000)
	}
	switch {
	case rounds < minRounds:
		return "", fmt.Errorf("%s: min_desired_rounds (%d) is too low, must be at least 1000", scheme, rounds)
	case rounds > maxRounds:
		return "", fmt.Errorf("%s: rounds (%d) is too high, must be at most %d", scheme, rounds, maxRounds)
	case rounds != implicitRounds:
		prefix += fmt.Sprintf("rounds=%d$", rounds)
	}
	return prefix + s.Salt + "$" + string(crypt.KeySHACrypt(digest, []byte(password), []byte(s.Salt), rounds)), nil
}

// bcryptInput returns as much of a password as bcrypt reads.
func bcryptInput(password string) []byte { return []byte(password[:min(len(password), 72)]) }

func blowfish(password string, s Settings) (string, error) {
	ident, cost := cmp.Or(strings.Trim(s.Ident, "$"), "2b"), cmp.Or(s.Rounds, 12)
	switch {
	case !slices.Contains([]string{"2a", "2b", "2y"}, ident):
		return "", fmt.Errorf("invalid ident: '%s'; choose 2a, 2b or 2y", ident)
	case len(s.Salt) != 22:
		return "", errors.New("salt too small (bcrypt requires exactly 22 chars)")
	case cost < bcrypt.MinCost || cost > maxCost:
		return "", fmt.Errorf("bcrypt: rounds (%d) must be from %d to %d", cost, bcrypt.MinCost, maxCost)
	}
	salt, err := bcrypt.Base64Decode([]byte(s.Salt))
	if err != nil {
		return "", err
	}
	key, err := bcrypt.Key(bcryptInput(password), salt, cost)
	return fmt.Sprintf("$%s$%02d$%s%s", ident, cost, bcrypt.Base64Encode(salt), key), err
}
