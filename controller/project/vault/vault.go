// Package vault gathers vault passwords from files, scripts and the terminal,
// and opens and makes vaulted text with them. The passwords never leave this process.
package vault

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"krikri/controller/project/config"
	"krikri/internal/ansible/vaultfmt"
	"krikri/internal/diag"
	"krikri/internal/terminal/command"
)

// Options lists where passwords come from.
type Options struct {
	IDs           []string // SOURCE or LABEL@SOURCE; the source "prompt" asks
	PasswordFiles []string
	Ask           bool
	MatchID       bool   // try only the passwords whose label the text names
	DefaultID     string // the label of a source that has none
	// New says that a password is to encrypt with, so that one which is typed is asked twice.
	New bool
	// Prompt asks for a password. If nil, the terminal is asked. After
	// command.ErrInterrupted no further source is tried.
	Prompt func(question string) ([]byte, error)
	// Warn is told of each source that gives no password. It may be nil.
	Warn func(*diag.Error)
}

// With returns o with the sources and settings of a configuration added.
func (o Options) With(c *config.Config) Options {
	o.IDs = slices.Concat(c.VaultIdentityList, o.IDs)
	if c.VaultPasswordFile != "" {
		o.PasswordFiles = append(slices.Clip(o.PasswordFiles), c.VaultPasswordFile)
	}
	o.Ask = o.Ask || c.AskVaultPass
	o.MatchID = c.VaultIDMatch
	o.DefaultID = c.VaultIdentity
	return o
}

// Keyring holds passwords. A nil *Keyring holds none. It is safe for concurrent use.
type Keyring struct {
	keys  []Key
	files []string
	// failed holds the labels of the sources that gave no password.
	failed []string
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
		opts.Prompt = AskTerminal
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
		key := Key{Label: label}
		step, err := k.obtain(&key, source, opts)
		if err == nil {
			k.keys = append(k.keys, key)
			continue
		}
		if errors.Is(err, command.ErrInterrupted) {
			return nil, err
		}
		k.failed = append(k.failed, label)
		last = err
		if opts.Warn != nil {
			opts.Warn(diag.Errorf(diag.Pos{}, "Error %s (%s): %v", step, label, err))
		}
	}
	if last != nil && len(k.keys) == 0 {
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
	plain, _, err := k.Unlock(data)
	if err != nil {
		return nil, diag.From(err).Of(diag.Parse)
	}
	return plain, nil
}

// Empty reports whether k holds no password.
func (k *Keyring) Empty() bool { return k == nil || len(k.keys) == 0 }

// Unlock opens vaulted text. It also returns the key that makes such text again, which
// has the password that fitted and the label that the text had.
func (k *Keyring) Unlock(data []byte) ([]byte, Key, error) {
	if k.Empty() {
		return nil, Key{}, vaultfmt.ErrNoPassword
	}
	envelope, err := vaultfmt.Parse(bytes.ReplaceAll(data, []byte("\r"), []byte("\n")))
	if err != nil {
		return nil, Key{}, err
	}
	first := int(k.lastFit.Load())
	for n := range k.keys {
		i := (first + n) % len(k.keys)
		if k.matchID && k.keys[i].Label != envelope.ID {
			continue
		}
		if plain, err := envelope.Open(k.keys[i].password); !errors.Is(err, vaultfmt.ErrWrongPassword) {
			k.lastFit.Store(int32(i))
			return plain, Key{Label: envelope.ID, File: k.keys[i].File, password: k.keys[i].password}, err
		}
	}
	if k.suspicion != "" {
		return nil, Key{}, fmt.Errorf("%w %s", vaultfmt.ErrWrongPassword, k.suspicion)
	}
	return nil, Key{}, vaultfmt.ErrWrongPassword
}
