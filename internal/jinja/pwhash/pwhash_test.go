package pwhash

import (
	"testing"

	"golang.org/x/crypto/bcrypt"
)

// The other schemes are checked against Ansible's hashes in the recorded template cases.
func TestBcryptKeepsItsSaltAndVerifies(t *testing.T) {
	hash, err := Hash("bcrypt", "tin whistle", Settings{Salt: "123456789012345678901u", Rounds: 4, Ident: "2a"})
	if err != nil || hash[:29] != "$2a$04$123456789012345678901u" {
		t.Fatalf("got %s, %v", hash, err)
	}
	if err := bcrypt.CompareHashAndPassword([]byte(hash), []byte("tin whistle")); err != nil {
		t.Errorf("%s: %v", hash, err)
	}
}
