package sdk

import (
	"errors"
	"fmt"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// SecretPath is where a program finds Cmd.Secret.
const SecretPath = "/dev/fd/3"

// passSecret has a program inherit Cmd.Secret as a file in memory that has no name.
func (p *process) passSecret(cmd *exec.Cmd) error {
	if p.spec.Secret == "" {
		return nil
	}
	fd, err := unix.MemfdCreate("secret", unix.MFD_CLOEXEC)
	if err != nil {
		return fmt.Errorf("cannot make a file in memory for the secret: %w", err)
	}
	file := os.NewFile(uintptr(fd), "secret")
	p.theirs = append(p.theirs, file)
	cmd.ExtraFiles = []*os.File{file}
	_, err = file.WriteAt([]byte(p.spec.Secret), 0)
	if user := p.spec.Credential; user != nil && err == nil {
		err = file.Chown(int(user.Uid), int(user.Gid))
	}
	return errors.Join(err, file.Chmod(0o600))
}
