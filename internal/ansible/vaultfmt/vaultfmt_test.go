package vaultfmt

import (
	"errors"
	"strings"
	"testing"
)

// recorded was written by ansible-vault, with the password fake-prod.
const recorded = `$ANSIBLE_VAULT;1.2;AES256;prod
36373962343663613164313333636233393237653363666563373937626630643131666563663736
3934336533303632633562376337353737316461646534310a393534363662366234353161646531
31393165373133303338396565303962666461386563313265366265356461376530343931643033
6534333263303931370a396639323166396162303936623164393766653435303161613637303930
3561
`

func TestRecorded(t *testing.T) {
	for _, text := range []string{recorded, "\ufeff" + strings.ReplaceAll(recorded, "\n", " \r\n")} {
		if plain, err := Decrypt([]byte(text), []byte("fake-prod")); string(plain) != "for-prod" {
			t.Errorf("Decrypt = %q, %v", plain, err)
		}
	}
	e, _ := Parse([]byte(recorded))
	if text, err := Encrypt([]byte("for-prod"), []byte("fake-prod"), e.ID, e.salt); string(text) != recorded {
		t.Errorf("Encrypt = %s, %v", text, err)
	}
	if _, err := e.Open([]byte("other")); !errors.Is(err, ErrWrongPassword) {
		t.Errorf("a wrong password gave %v", err)
	}
	if _, err := Parse([]byte(recorded[:60])); err == nil || !strings.Contains(err.Error(), "Vault format") {
		t.Errorf("a cut text gave %v", err)
	}
}
