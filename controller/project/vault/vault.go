// Package vault gathers vault passwords from files, scripts and the terminal,
// and opens vaulted text with them. The passwords never leave this process.
package vault

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"krikri/internal/ansible/vaultfmt"
	"krikri/internal/diag"
)

// Options lists where passwords come from.
type Options struct {
	IDs           []string // SOURCE or LABEL@SOURCE; the source "prompt" asks
	PasswordFiles []string
	Ask           bool
	MatchID       bool   // try only the passwords whose label the text names
	DefaultID     string // the label of a source that has none
	// Prompt asks for a password. If nil, the terminal is asked.
	Prompt func(question string) ([]byte, error)
	// Warn is told of each source that gives no password. It may be nil.
	Warn func(*diag.Error)
}

type secret struct {
	label    string
	password []byte
}

// Keyring holds passwords. A nil *Keyring holds none. It is safe for concurrent use.
type Keyring struct {
	secrets []secret
	files   []string
	// suspicion names a password file whose encoding may be why no password fits.
	suspicion string
	matchID   bool
	// lastFit is the index of the password that fitted last. It is tried first, as each
	// wrong one costs milliseconds.
	lastFit atomic.Int32
}

// Open reads every source once. As in Ansible, a source that fails is only a
// warning if another gives a password.
func Open(opts Options) (*Keyring, error) {
	if opts.DefaultID == "" {
		opts.DefaultID = vaultfmt.DefaultID
	}
	if opts.Prompt == nil {
		opts.Prompt = askTerminal
	}
	ids := slices.Clone(opts.IDs)
	for _, file := range opts.PasswordFiles {
		ids = append(ids, opts.DefaultID+"@"+file)
	}
	if opts.Ask {
		ids = append(ids, opts.DefaultID+"@prompt_ask_vault_pass")
	}
	k := &Keyring{matchID: opts.MatchID}
	var last error
	for _, id := range ids {
		label, source := splitID(id, opts.DefaultID)
		password, step, err := k.obtain(label, source, opts.Prompt)
		if err == nil {
			k.secrets = append(k.secrets, secret{label, password})
			continue
		}
		last = err
		if opts.Warn != nil {
			opts.Warn(diag.Errorf(diag.Pos{}, "Error %s (%s): %v", step, label, err))
		}
	}
	if last != nil && len(k.secrets) == 0 {
		return nil, diag.From(last)
	}
	return k, nil
}

// splitID reads a vault ID, which is SOURCE or LABEL@SOURCE.
func splitID(id, defaultLabel string) (label, source string) {
	label, source, labelled := strings.Cut(id, "@")
	if !labelled {
		return defaultLabel, id
	}
	return cmp.Or(label, defaultLabel), source
}

// Files returns the absolute paths of the password files and scripts, which no
// release may hold.
func (k *Keyring) Files() []string {
	if k == nil {
		return nil
	}
	return k.files
}

// Decrypt opens vaulted text. An error is a *diag.Error of kind Parse with no place.
func (k *Keyring) Decrypt(data []byte) ([]byte, error) {
	plain, err := k.decrypt(data)
	if err != nil {
		return nil, diag.From(err).Of(diag.Parse)
	}
	return plain, nil
}

// Empty reports whether k holds no password.
func (k *Keyring) Empty() bool { return k == nil || len(k.secrets) == 0 }

func (k *Keyring) decrypt(data []byte) ([]byte, error) {
	if k.Empty() {
		return nil, errors.New("Attempting to decrypt but no vault secrets found.")
	}
	envelope, err := vaultfmt.Parse(bytes.ReplaceAll(data, []byte("\r"), []byte("\n")))
	if err != nil {
		return nil, err
	}
	first := int(k.lastFit.Load())
	for n := range k.secrets {
		i := (first + n) % len(k.secrets)
		if k.matchID && k.secrets[i].label != envelope.ID {
			continue
		}
		if plain, err := envelope.Open(k.secrets[i].password); !errors.Is(err, vaultfmt.ErrWrongPassword) {
			k.lastFit.Store(int32(i))
			return plain, err
		}
	}
	if k.suspicion != "" {
		return nil, fmt.Errorf("%w %s", vaultfmt.ErrWrongPassword, k.suspicion)
	}
	return nil, vaultfmt.ErrWrongPassword
}
