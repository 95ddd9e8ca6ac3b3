package vaultcli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/controller/project/vault"
	"krikri/internal/diag"
	"krikri/internal/py/shlex"
	"krikri/internal/system/scratch"
	"krikri/internal/terminal/command"
)

// draft is a file that is to be edited. For a new one, file has only its name.
type draft struct {
	file  input
	plain []byte
	key   vault.Key
}

func (d draft) isNew() bool { return d.file.info == nil }

func (s *session) create(names []string) error {
	name := names[0]
	if name == standardStream {
		return usage("cannot create standard output: name a file")
	}
	if !s.skipTTYCheck && !isTerminal(os.Stdout) {
		return usage("not a tty, editor cannot be opened; give --skip-tty-check if yours needs none")
	}
	if _, err := os.Stat(name); err == nil {
		return fmt.Errorf("%s exists, please use 'edit' instead", name)
	}
	key, err := s.openKey()
	if err != nil {
		return err
	}
	dir := filepath.Dir(name)
	if _, err := os.Stat(dir); err != nil {
		s.warn("%s does not exist, creating...", dir)
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return fmt.Errorf("cannot make the folder %q: %w; choose another place", dir, systemCause(err))
		}
	}
	return s.revise(draft{file: input{name: name}, key: key})
}

// edit opens every file before the first editor starts, so that a bad one costs no work.
func (s *session) edit(names []string) error {
	if slices.Contains(names, standardStream) {
		return usage("cannot edit standard input: name a file")
	}
	if err := s.openKeyring(false); err != nil {
		return err
	}
	files, err := readInputs(s.ctx, names)
	if err != nil {
		return err
	}
	var drafts []draft
	for _, file := range files {
		if !file.info.Mode().IsRegular() {
			return fmt.Errorf("cannot edit %s: it is not a regular file; use view to read it", file)
		}
		plain, key, err := s.unlock(file)
		if err == nil && s.encryptID != "" {
			key, err = s.keyring.Key(s.encryptID)
		}
		if err != nil {
			return err
		}
		drafts = append(drafts, draft{file, plain, key})
	}
	for _, d := range drafts {
		if err := s.revise(d); err != nil {
			return err
		}
	}
	return nil
}

// revise runs the editor on a draft, and saves the result if it is new.
func (s *session) revise(d draft) error {
	edited, failure := s.runEditor(d.file.name, d.plain)
	unchanged := bytes.Equal(edited, d.plain)
	if unchanged && (failure != nil || !d.isNew()) {
		return failure
	}
	vaulted, err := d.key.Encrypt(edited, s.config.VaultEncryptSalt)
	if err != nil {
		return err
	}
	if failure == nil {
		failure = s.save(d, vaulted)
	}
	if failure != nil {
		return rescue(failure, d.file.name, vaulted)
	}
	return nil
}

// save replaces a draft's file, unless somebody else has written it meanwhile.
func (s *session) save(d draft, vaulted []byte) error {
	current, err := os.ReadFile(d.file.name)
	if !errors.Is(err, fs.ErrNotExist) && !bytes.Equal(current, d.file.data) {
		return fmt.Errorf("cannot save %s: something else has changed it while the editor was open", d.file)
	}
	return s.write(output{name: d.file.name, data: vaulted, like: d.file.info, key: d.key})
}

// rescue keeps an edit that could not be saved, encrypted, and adds to the failure where it
// is. If no folder takes it, it is printed.
func rescue(failure error, name string, vaulted []byte) error {
	// The temporary folder comes first, since it may outlast a logout.
	for _, place := range slices.Backward(scratch.Places()) {
		file, err := os.CreateTemp(place, "krikri-unsaved-*.vault")
		if err != nil {
			continue
		}
		_, err = file.Write(vaulted)
		if errors.Join(err, file.Sync(), file.Close()) != nil {
			_ = os.Remove(file.Name())
			continue
		}
		restore := shlex.Join([]string{"cp", file.Name(), realPath(name)})
		return withNote(failure, "Your edit is kept, encrypted. To put it in place, run: "+restore)
	}
	_, _ = os.Stderr.Write(vaulted)
	return withNote(failure, "Your edit is printed above, encrypted. Copy it into the file to keep it.")
}

// withNote adds a sentence to an error's advice. An interruption keeps its exit code.
func withNote(failure error, note string) error {
	if errors.Is(failure, command.ErrInterrupted) {
		return fmt.Errorf("%w. %s", failure, note)
	}
	noted := diag.From(failure)
	return noted.WithHelp("%s", strings.TrimSpace(noted.Help+" "+note))
}
