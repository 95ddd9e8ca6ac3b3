// Package pwhash makes crypt(3) hashes with the defaults that Ansible has with passlib.
package pwhash

import (
	"cmp"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-crypt/x/bcrypt"
	"github.com/go-crypt/x/crypt"

	"krikri/internal/jinja/py"
)

const (
	saltChars = "./ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	// The most rounds and cost that still end within a minute or so.
	maxRounds = 50_000_000
	maxCost   = 18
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
func NewSalt(size int) string { return new(py.Random).Text(saltChars, size) }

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
	case rounds < 1000:
		return "", fmt.Errorf("%s: min_desired_rounds (%d) is too low, must be at least 1000", scheme, rounds)
	case rounds > maxRounds:
		return "", fmt.Errorf("%s: rounds (%d) is too high, must be at most %d", scheme, rounds, maxRounds)
	case rounds != 5000:
		prefix += fmt.Sprintf("rounds=%d$", rounds)
	}
	return prefix + s.Salt + "$" + string(crypt.KeySHACrypt(digest, []byte(password), []byte(s.Salt), rounds)), nil
}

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
	key, err := bcrypt.Key([]byte(password[:min(len(password), 72)]), salt, cost)
	return fmt.Sprintf("$%s$%02d$%s%s", ident, cost, bcrypt.Base64Encode(salt), key), err
}
