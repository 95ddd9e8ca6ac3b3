package vault

import (
	"fmt"
	"slices"
	"strings"

	"krikri/internal/ansible/vaultfmt"
	"krikri/internal/diag"
	"krikri/internal/value"
)

// Key is a password with its label.
type Key struct {
	Label string
	// File is the file or script that gave the password. It is empty for one that was typed.
	File     string
	password []byte
	// flaw says why the password is not the one that its file seems to hold.
	flaw string
}

// Encrypt returns plain as vaulted text. An empty salt is chosen at random.
func (k Key) Encrypt(plain []byte, salt string) ([]byte, error) {
	return vaultfmt.Encrypt(plain, k.password, k.Label, []byte(salt))
}

// Key returns the key to encrypt with: the first that has a label, or with no label the only one.
// It refuses to let another password stand in for one whose source has failed.
func (k *Keyring) Key(label string) (Key, error) {
	for _, failed := range k.failed {
		if label == "" || label == failed {
			return Key{}, fmt.Errorf("cannot encrypt: the source of the vault-id %q gave no password; mend it, or choose another with --encrypt-vault-id", failed)
		}
	}
	var labels []string
	for _, key := range k.keys {
		labels = append(labels, key.Label)
	}
	chosen := slices.Index(labels, label)
	switch {
	case label == "" && len(labels) == 1:
		chosen = 0
	case label == "":
		return Key{}, diag.Errorf(diag.Pos{}, "The vault-ids %s are available to encrypt. Specify the vault-id to encrypt with --encrypt-vault-id", strings.Join(labels, ",")).Of(diag.Usage)
	case chosen < 0:
		return Key{}, fmt.Errorf("Did not find a match for --encrypt-vault-id=%s in the known vault-ids %s", label, value.Repr(value.Strings(labels)))
	}
	key := k.keys[chosen]
	if strings.ContainsAny(key.Label, ";\r\n") {
		return Key{}, diag.Errorf(diag.Pos{}, "cannot use %q as a vault id: it may hold no ';' or line break", key.Label).Of(diag.Usage)
	}
	if key.flaw != "" {
		return Key{}, fmt.Errorf("cannot encrypt with a password that could not be typed again. %s", key.flaw)
	}
	return key, nil
}

// Conceal returns an environment without the variables that hold one of the passwords,
// such as one that a password script prints.
func (k *Keyring) Conceal(environ []string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(variable string) bool {
		_, text, _ := strings.Cut(variable, "=")
		return slices.ContainsFunc(k.keys, func(key Key) bool {
			return strings.Trim(text, blanks) == strings.Trim(string(key.password), blanks)
		})
	})
}
