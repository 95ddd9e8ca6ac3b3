package vault

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/term"

	"krikri/controller/project/charset"
	"krikri/internal/ansible/vaultfmt"
	"krikri/internal/py/ospath"
)

// blanks is what Ansible trims from a password. Unicode's other spaces are part of it.
const blanks = " \t\n\r\v\f"

// obtain gives a key the password of one source. On failure, step says what was being done.
func (k *Keyring) obtain(key *Key, source string, opts Options) (step string, err error) {
	if source == "prompt" || source == "prompt_ask_vault_pass" {
		key.password, err = askPassword(opts.Prompt, questions(key.Label, source == "prompt", opts.New))
		return "in vault password prompt", err
	}
	path, err := ospath.Abs(ospath.ExpandUser(source))
	if err != nil {
		return "getting vault password file", err
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "getting vault password file", fmt.Errorf("The vault password file %s was not found", path)
	case info.IsDir():
		return "getting vault password file", fmt.Errorf("The vault password file provided '%s' can not be a directory", path)
	}
	k.files = append(k.files, path)
	key.File = path
	if info.Mode()&0o111 != 0 {
		key.password, err = runScript(path, key.Label)
	} else {
		err = k.readFile(key)
	}
	return "in vault password file loading", err
}

// questions returns Ansible's prompts for a password. A new one is asked twice.
func questions(label string, showLabel, isNew bool) []string {
	switch {
	case showLabel && isNew:
		return []string{"New vault password (" + label + "): ", "Confirm new vault password (" + label + "): "}
	case showLabel:
		return []string{"Vault password (" + label + "): "}
	case isNew:
		return []string{"New Vault password: ", "Confirm New Vault password: "}
	}
	return []string{"Vault password: "}
}

// askPassword returns the answer that every question gets.
func askPassword(prompt func(string) ([]byte, error), questions []string) (password []byte, err error) {
	for _, question := range questions {
		answer, err := prompt(question)
		answer = bytes.Trim(answer, blanks)
		switch {
		case err != nil:
			return nil, err
		case len(answer) == 0:
			return nil, errors.New("Invalid vault password was provided")
		case password != nil && !bytes.Equal(answer, password):
			return nil, errors.New("Passwords do not match")
		}
		password = answer
	}
	return password, nil
}

// readFile gives a key the password in its file.
func (k *Keyring) readFile(key *Key) error {
	data, err := os.ReadFile(key.File)
	if err != nil {
		return fmt.Errorf("Could not read vault password file %s: %w", key.File, errors.Unwrap(err))
	}
	// As in Ansible, the bytes are the password, so they are at fault only if it does not fit.
	if encoding := charset.Wide(data); encoding != "" {
		k.suspicion = fmt.Sprintf("The password file %s is encoded as %s: save it as UTF-8.", key.File, encoding)
		// A file of random bytes may start as wide text does, but has few zeros.
		if 4*bytes.Count(data, []byte{0}) >= len(data) {
			key.flaw = k.suspicion
		}
	} else if bytes.HasPrefix(data, []byte("\ufeff")) {
		k.suspicion = fmt.Sprintf("The password file %s starts with a byte order mark: save it as UTF-8 without one.", key.File)
		key.flaw = k.suspicion
	}
	data = bytes.Trim(data, blanks)
	if vaultfmt.IsVaulted(data) {
		if data, _, err = k.Unlock(data); err != nil {
			return err
		}
		data = bytes.Trim(data, "\r\n")
		key.flaw = ""
	}
	if len(data) == 0 {
		return fmt.Errorf("Invalid vault password was provided from file (%s)", key.File)
	}
	key.password = data
	return nil
}

// runScript asks a program for the password. One named *-client is told the label.
func runScript(path, label string) ([]byte, error) {
	cmd := exec.Command(path)
	cmd.Stdin = os.Stdin
	cmd.Stderr = os.Stderr
	client := strings.HasSuffix(strings.TrimSuffix(path, filepath.Ext(path)), "-client")
	if client {
		cmd.Args = append(cmd.Args, "--vault-id", label)
	}
	out, err := cmd.Output()
	const unknownLabel = 2
	switch exit, exited := errors.AsType[*exec.ExitError](err); {
	case exited && client && exit.ExitCode() == unknownLabel:
		return nil, fmt.Errorf("Vault password client script %s did not find a secret for vault-id=%s", path, label)
	case exited:
		return nil, fmt.Errorf("Vault password script %s returned non-zero (%d)", path, exit.ExitCode())
	case err != nil:
		return nil, fmt.Errorf("Problem running vault password script %s (%w). If this is not a script, remove the executable bit from the file.", path, err)
	}
	if out = bytes.Trim(out, "\r\n"); len(out) == 0 {
		return nil, fmt.Errorf("Invalid vault password was provided from script (%s)", path)
	}
	return out, nil
}

// AskTerminal reads a line without echo, or from standard input if there is no terminal.
func AskTerminal(question string) ([]byte, error) {
	if tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0); err == nil {
		defer tty.Close()
		fmt.Fprint(tty, question)
		defer fmt.Fprintln(tty)
		return term.ReadPassword(int(tty.Fd()))
	}
	fmt.Fprintln(os.Stderr, question)
	line, err := ReadLine(os.Stdin)
	if err != nil {
		return nil, errors.New("cannot ask for the vault password: there is no terminal and no input; use --vault-password-file")
	}
	return line, nil
}

// ReadLine reads an answer one byte at a time, so that nothing is taken from a later one.
// It fails only if there is no input at all.
func ReadLine(r io.Reader) ([]byte, error) {
	var line []byte
	c := make([]byte, 1)
	for {
		_, err := io.ReadFull(r, c)
		if err != nil && len(line) == 0 {
			return nil, err
		}
		if err != nil || c[0] == '\n' {
			return line, nil //nolint:nilerr // a last line needs no newline
		}
		line = append(line, c[0])
	}
}
