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

// obtain returns one source's password. On failure, step says what was being done.
func (k *Keyring) obtain(label, source string, prompt func(string) ([]byte, error)) (password []byte, step string, err error) {
	if source == "prompt" || source == "prompt_ask_vault_pass" {
		question := "Vault password: "
		if source == "prompt" {
			question = fmt.Sprintf("Vault password (%s): ", label)
		}
		password, err = prompt(question)
		if password = bytes.TrimSpace(password); err == nil && len(password) == 0 {
			err = errors.New("Invalid vault password was provided")
		}
		return password, "in vault password prompt", err
	}
	path, err := ospath.Abs(ospath.ExpandUser(source))
	if err != nil {
		return nil, "getting vault password file", err
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, "getting vault password file", fmt.Errorf("The vault password file %s was not found", path)
	case info.IsDir():
		return nil, "getting vault password file", fmt.Errorf("The vault password file provided '%s' can not be a directory", path)
	}
	k.files = append(k.files, path)
	if info.Mode()&0o111 != 0 {
		password, err = runScript(path, label)
	} else {
		password, err = k.readFile(path)
	}
	return password, "in vault password file loading", err
}

func (k *Keyring) readFile(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("Could not read vault password file %s: %w", path, errors.Unwrap(err))
	}
	// As in Ansible, the bytes are the password, so they are at fault only if it does not fit.
	if encoding := charset.Wide(data); encoding != "" {
		k.suspicion = fmt.Sprintf("The password file %s is encoded as %s: save it as UTF-8.", path, encoding)
	} else if bytes.HasPrefix(data, []byte("\ufeff")) {
		k.suspicion = fmt.Sprintf("The password file %s starts with a byte order mark: save it as UTF-8 without one.", path)
	}
	if data = bytes.TrimSpace(data); vaultfmt.IsVaulted(data) {
		if data, err = k.decrypt(data); err != nil {
			return nil, err
		}
		data = bytes.Trim(data, "\r\n")
	}
	if len(data) == 0 {
		return nil, fmt.Errorf("Invalid vault password was provided from file (%s)", path)
	}
	return data, nil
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

// askTerminal reads a line without echo, or from standard input if there is no terminal.
func askTerminal(question string) ([]byte, error) {
	if tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0); err == nil {
		defer tty.Close()
		fmt.Fprint(tty, question)
		defer fmt.Fprintln(tty)
		return term.ReadPassword(int(tty.Fd()))
	}
	fmt.Fprintln(os.Stderr, question)
	// It reads one byte at a time, so that nothing is taken from a later prompt.
	var line []byte
	c := make([]byte, 1)
	for {
		_, err := io.ReadFull(os.Stdin, c)
		if err != nil && len(line) == 0 {
			return nil, errors.New("cannot ask for the vault password: there is no terminal and no input; use --vault-password-file")
		}
		if err != nil || c[0] == '\n' {
			return line, nil //nolint:nilerr // a last line needs no newline
		}
		line = append(line, c[0])
	}
}
