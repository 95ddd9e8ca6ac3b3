package vaultcli

import (
	"bytes"
	"context"
	"fmt"
	"os"
)

func (s *session) view(names []string) error {
	if err := s.openKeyring(false); err != nil {
		return err
	}
	for _, name := range names {
		file, err := readInput(s.ctx, name)
		if err != nil {
			return err
		}
		plain, _, err := s.unlock(file)
		if err != nil {
			return err
		}
		if !bytes.HasSuffix(plain, []byte("\n")) {
			plain = append(plain, '\n')
		}
		if err := s.page(plain); err != nil {
			return err
		}
	}
	return nil
}

// page shows text in the pager, which reads it from a pipe. The text is printed as it is if
// the output is no terminal, or the pager is not installed.
func (s *session) page(text []byte) error {
	if isTerminal(os.Stdout) && s.config.Pager != "" {
		// Ctrl-C is the pager's own key, so the end of the context must not stop it.
		pager := s.program(context.WithoutCancel(s.ctx), "/bin/sh", "-c", s.config.Pager)
		pager.Stdin = bytes.NewReader(text)
		err := pager.Run()
		const notFound = 127
		switch {
		case err == nil || s.ctx.Err() != nil:
			return nil //nolint:nilerr // A pager that Ctrl-C has ended did not fail.
		case pager.ProcessState.ExitCode() != notFound:
			return fmt.Errorf("the pager %q failed: %w; set PAGER to another", s.config.Pager, err)
		}
	}
	return s.write(output{name: standardStream, data: text})
}
