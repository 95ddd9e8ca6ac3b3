package vaultcli

import (
	"cmp"
	"fmt"
	"os"

	"krikri/internal/ansible/vaultfmt"
	"krikri/internal/diag"
)

// convert makes the new content of every file, and then writes them all. With no names, it
// reads standard input.
func (s *session) convert(names []string, what string, change func(input) (output, error)) error {
	if s.output != "" && len(names) > 1 {
		return usage("At most one input file may be used with the --output option")
	}
	if len(names) == 0 {
		names = []string{standardStream}
		if isTerminal(os.Stdin) {
			fmt.Fprintf(os.Stderr, "Reading %s input from stdin\n", what)
		}
	}
	files, err := readInputs(s.ctx, names)
	if err != nil {
		return err
	}
	var outputs []output
	for _, file := range files {
		if s.output == "" && file.info != nil && !file.info.Mode().IsRegular() {
			return fmt.Errorf("cannot replace %s: it is not a regular file; give it as standard input", file)
		}
		o, err := change(file)
		if err != nil {
			return err
		}
		o.name = cmp.Or(s.output, file.name)
		outputs = append(outputs, o)
	}
	return s.write(outputs...)
}

func usage(format string, args ...any) error {
	return diag.Errorf(diag.Pos{}, format, args...).Of(diag.Usage)
}

func (s *session) encrypt(names []string) error {
	key, err := s.openKey()
	if err != nil {
		return err
	}
	err = s.convert(names, "plaintext", func(file input) (output, error) {
		if vaultfmt.IsVaulted(file.data) {
			return output{}, problem("Leave it out, or give it another password with rekey.", "cannot encrypt %s: input is already encrypted", file)
		}
		data, err := key.Encrypt(file.data, s.config.VaultEncryptSalt)
		return output{data: data, key: key, shred: s.output == ""}, err
	})
	if err == nil {
		tellOperator("Encryption successful")
	}
	return err
}

func (s *session) decrypt(names []string) error {
	if err := s.openKeyring(false); err != nil {
		return err
	}
	err := s.convert(names, "ciphertext", func(file input) (output, error) {
		plain, key, err := s.unlock(file)
		return output{data: plain, key: key}, err
	})
	if err == nil {
		tellOperator("Decryption successful")
	}
	return err
}

func (s *session) rekey(names []string) error {
	if err := s.openKeyring(false); err != nil {
		return err
	}
	key, err := s.openNewKey()
	if err != nil {
		return err
	}
	err = s.convert(names, "ciphertext", func(file input) (output, error) {
		plain, _, err := s.unlock(file)
		if err != nil {
			return output{}, err
		}
		data, err := key.Encrypt(plain, s.config.VaultEncryptSalt)
		return output{data: data, key: key, like: file.info}, err
	})
	if err == nil {
		fmt.Fprintln(os.Stderr, "Rekey successful")
	}
	return err
}
