package inventory

import (
	"bytes"
	"io"
	"os"

	"krikri/internal/diag"
)

// head returns the first line of the source, as far as it fits a small buffer.
func (r *reader) head() []byte {
	// To look into a pipe would take the bytes from it.
	if r.info == nil || !r.info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(r.name)
	if err != nil {
		return nil
	}
	defer file.Close()
	const longestLine = 256
	head, _ := io.ReadAll(io.LimitReader(file, longestLine)) // the format that reads the file reports a fault
	line, _, _ := bytes.Cut(head, []byte("\n"))
	return line
}

// isProgram reports whether the source is a binary, or starts with a #! line.
func (r *reader) isProgram() bool {
	head := bytes.TrimPrefix(r.head(), []byte("\ufeff"))
	interpreter, isScript := bytes.CutPrefix(head, []byte("#!"))
	return bytes.HasPrefix(head, []byte("\x7fELF")) || (isScript && bytes.HasPrefix(bytes.TrimSpace(interpreter), []byte("/")))
}

// programFailed returns the error for a program that gave no inventory. cause is nil if it was not run.
func (r *reader) programFailed(cause error) *diag.Error {
	if cause == nil {
		return diag.Errorf(diag.Pos{}, "cannot read the inventory %q: it is a script, but was not run as one", r.name).
			WithHelp("Make it executable with chmod +x, and keep script among enable_plugins. If it is no script, remove its #! line.")
	}
	failure := diag.Wrap(cause, diag.Pos{}, "cannot read the inventory %q", r.name)
	if head := r.head(); bytes.HasPrefix(head, []byte("\ufeff")) || bytes.HasSuffix(head, []byte("\r")) {
		failure.Help = "It has a byte order mark or Windows line endings, which its #! line must not have. dos2unix removes them."
	}
	return failure
}

// CheckPrograms returns an error if a program gave no inventory, and its text was then read
// as INI. Ansible does that in silence, and its hosts run without their variables.
func (inv *Inventory) CheckPrograms() error { return inv.misread }
