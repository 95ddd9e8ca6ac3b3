package vaultcli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"krikri/internal/py/shlex"
	"krikri/internal/system/scratch"
)

// program prepares an editor or pager. It has the terminal, and no password in its environment.
func (s *session) program(ctx context.Context, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = s.keyring.Conceal(os.Environ())
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	// The program gets time to put the terminal back before it is killed.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 2 * time.Second
	return cmd
}

// editorCommand returns the editor and its options.
func editorCommand(setting string) ([]string, error) {
	argv, err := shlex.Split(setting)
	if err != nil || len(argv) == 0 {
		return nil, fmt.Errorf("cannot use %q as the editor: it is no command line; set EDITOR to one", setting)
	}
	path, err := exec.LookPath(argv[0])
	if err != nil {
		return nil, fmt.Errorf("cannot start the editor %q: %w; set EDITOR to one that is installed", argv[0], errors.Unwrap(err))
	}
	// Vim would keep text outside the folder: registers in viminfo, and swap, undo and
	// backup files wherever its settings say. Debian names it vim.basic and the like.
	name, variant, _ := strings.Cut(filepath.Base(realPath(path)), ".")
	if (name == "vim" || name == "nvim") && variant != "sh" {
		argv = append(argv, "-n", "-i", "NONE", "-c", "set nobackup nowritebackup noundofile")
	}
	return argv, nil
}

// runEditor lets the user change text in a file of the given name, and wipes every copy of it.
// Even with an error, edited is what the editor last saved, or else the text as it was.
func (s *session) runEditor(name string, text []byte) (edited []byte, err error) {
	argv, err := editorCommand(s.config.Editor)
	if err != nil {
		return text, err
	}
	folder, err := scratch.New()
	if err != nil {
		return text, fmt.Errorf("cannot make a folder for the plain text: %w; set TMPDIR to a folder that you may write", err)
	}
	defer func() {
		if err := folder.Wipe(); err != nil {
			s.warn("cannot wipe the plain text in %q: %v; remove it yourself", folder.Path, err)
		}
	}()
	path := filepath.Join(folder.Path, filepath.Base(name))
	if err := os.WriteFile(path, text, 0o600); err != nil {
		return text, fmt.Errorf("cannot write the plain text for the editor: %w; make room there", err)
	}
	failure := s.program(s.ctx, append(argv, path)...).Run()
	edited, err = os.ReadFile(path)
	if err != nil {
		edited = text
	}
	switch {
	case s.ctx.Err() != nil:
		return edited, context.Cause(s.ctx)
	case failure != nil:
		return edited, fmt.Errorf("the editor %q failed (%w), so %q was not changed", argv[0], failure, name)
	case err != nil:
		return edited, fmt.Errorf("cannot read what the editor saved: %w; %q was not changed", systemCause(err), name)
	}
	return edited, nil
}
