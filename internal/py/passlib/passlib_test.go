package passlib

import (
	"strings"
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

// The hashes are from openssl passwd and crypt(3).
func TestVerify(t *testing.T) {
	const password = "a password of over sixteen bytes"
	for _, hashed := range []string{
		"$apr1$saltsalt$EgVwpCZprKCTSdd1SzGv1/",
		"$1$saltsalt$bq4Q1fSgAFCgN8ptuN5g/0",
		"$5$saltsalt$j3x8SfBUhaoXhjpYhs07UafGZ3/XWweZaWbAZOORTm0",
		"$6$saltsalt$VIniGet1whmknKtGddilB3EPDUxDeyWzrU5RDX5PM29u/Xb9orO.wHgv9hwCGHJtqiSJkUinSf7sK/s3C/EQm/",
		"$5$rounds=1200$saltsalt$e5MPlinA3HFxxKj2dgzp5TtAtnv8BQXKDeStFxgBnS2",
		"$2y$04$abcdefghijklmnopqrstuudMlcP2ZaJaxscBuBYaIa1WRtvcIXBzK",
	} {
		if !Verify(hashed, password) || Verify(hashed, password+"!") {
			t.Errorf("%s is misjudged", hashed)
		}
	}
	for _, malformed := range []string{"", "$", "$6$$", "$6$rounds=1$salt$", "$6$rounds=5000$", "$2y$04$short", "$9$a$b"} {
		if Verify(malformed, "") {
			t.Errorf("%q is taken for a hash of the empty password", malformed)
		}
	}
}

func TestApacheMD5DiffersFromMD5CryptOnlyByItsPrefix(t *testing.T) {
	for length := range 40 {
		password := strings.Repeat("p", length)
		want, err := Hash("md5_crypt", password, Settings{Salt: "salt"})
		if got := "$1$salt$" + string(md5Crypt("$1$", password, "salt")); err != nil || got != want {
			t.Errorf("a password of %d bytes gives %s, want %s: %v", length, got, want, err)
		}
	}
}
