package vaultcli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"krikri/controller/project/charset"
	"krikri/controller/project/config"
	"krikri/controller/project/vault"
	"krikri/internal/ansible/vaultfmt"
	"krikri/internal/diag"
	"krikri/internal/py/ospath"
	"krikri/internal/system/scratch"
	"krikri/internal/terminal/command"
	"krikri/internal/terminal/console"
)

// session is one run of a subcommand. Its context ends on a signal.
type session struct {
	*flags
	ctx     context.Context
	cmd     *cobra.Command
	config  *config.Config
	console *console.Console
	// keyring is nil until openKeyring has run.
	keyring *vault.Keyring
}

func openSession(ctx context.Context, cmd *cobra.Command, f *flags) (*session, error) {
	s := &session{flags: f, ctx: ctx, cmd: cmd, console: console.New(console.Options{Out: os.Stderr, Err: os.Stderr})}
	if err := scratch.Sweep(); err != nil {
		s.warn("cannot wipe the plain text that a killed edit has left: %v; remove it yourself", err)
	}
	// An unset shell variable must not turn a copy into a change of the file itself.
	if cmd.Flags().Changed("output") && f.output == "" {
		return nil, command.Usage(cmd, "cannot use an empty --output: name a file, or give - for standard output")
	}
	cwd, err := ospath.WorkDir()
	if err != nil {
		return nil, err
	}
	var warnings []*diag.Error
	if s.config, warnings, err = config.Load(os.LookupEnv, os.Environ(), cwd); err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		s.console.Warn(warning)
	}
	if f.verbosity > 0 && s.config.File == "" {
		s.console.Line("No config file found; using defaults")
	} else if f.verbosity > 0 {
		s.console.Line("Using " + s.config.File + " as config file")
	}
	return s, nil
}

func (s *session) warn(format string, args ...any) {
	s.console.Warn(diag.Errorf(diag.Pos{}, format, args...))
}

// openKeyring reads the passwords of the flags and the configuration. With isNew, one that
// is typed is asked twice.
func (s *session) openKeyring(isNew bool) (err error) {
	options := vault.Options{IDs: s.ids, PasswordFiles: s.passwordFiles, Ask: s.ask, New: isNew}
	s.keyring, err = s.readPasswords(options.With(s.config))
	return err
}

// readPasswords asks for a password if the options name no source.
func (s *session) readPasswords(options vault.Options) (*vault.Keyring, error) {
	options.Ask = options.Ask || len(options.IDs)+len(options.PasswordFiles) == 0
	options.Warn = s.console.Warn
	options.Prompt = func(question string) ([]byte, error) { return askPassword(s.ctx, question) }
	return interruptible(s.ctx, func() (*vault.Keyring, error) { return vault.Open(options) })
}

// encryptionLabel returns the label of the password to encrypt with, or "" if none is chosen.
func (s *session) encryptionLabel() string {
	if s.encryptID != "" {
		return s.encryptID
	}
	return s.config.VaultEncryptIdentity
}

// openKey reads the passwords, and returns the one that new text is encrypted with.
func (s *session) openKey() (vault.Key, error) {
	if err := s.openKeyring(true); err != nil {
		return vault.Key{}, err
	}
	return s.keyring.Key(s.encryptionLabel())
}

// openNewKey returns the key that rekey changes to. A source on the command line goes before
// a label, and with neither the password is asked for.
func (s *session) openNewKey() (vault.Key, error) {
	options := vault.Options{New: true, DefaultID: s.config.VaultIdentity}
	switch {
	case s.newID != "":
		options.IDs = []string{s.newID}
	case s.newPasswordFile != "":
		options.PasswordFiles = []string{s.newPasswordFile}
	case s.encryptionLabel() != "":
		return s.keyring.Key(s.encryptionLabel())
	}
	keyring, err := s.readPasswords(options)
	if err != nil {
		return vault.Key{}, err
	}
	return keyring.Key(s.encryptID)
}

// unlock opens a vaulted file, and returns the key that makes it again.
func (s *session) unlock(file input) ([]byte, vault.Key, error) {
	plain, key, err := s.keyring.Unlock(file.data)
	switch {
	case err == nil:
		return plain, key, nil
	case errors.Is(err, vaultfmt.ErrWrongPassword):
		return nil, key, problem("Give its password with --vault-id, --vault-password-file or -J.", "cannot decrypt %s: %v", file, err)
	case vaultfmt.IsVaulted(file.data):
		return nil, key, problem("The file is damaged. Restore it from version control or a backup.", "cannot decrypt %s: %v", file, err)
	case charset.Wide(file.data) != "":
		return nil, key, fmt.Errorf("cannot decrypt %s: it is encoded as %s; save it as UTF-8", file, charset.Wide(file.data))
	}
	return nil, key, problem("A vaulted file has "+vaultfmt.Magic+" at the very start of its first line.", "cannot decrypt %s: %v", file, err)
}

// problem returns an error with its cure.
func problem(cure, format string, args ...any) error {
	return diag.Errorf(diag.Pos{}, format, args...).WithHelp("%s", cure)
}
