package vaultfmt

import "testing"

func FuzzDecrypt(f *testing.F) {
	sealed, err := Encrypt([]byte("plain"), []byte("pass"), "id", make([]byte, 32))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(sealed)
	f.Fuzz(func(t *testing.T, data []byte) {
		if plain, err := Decrypt(data, []byte("pass")); err == nil && string(plain) != "plain" {
			t.Fatalf("%q was forged", plain)
		}
	})
}
