package sdk

import (
	"io"
	"os"
	"strings"
)

// ValidationError is the failure for content that a validate command refused.
type ValidationError struct {
	Output  *Output
	failure *Failure
}

func (e *ValidationError) Error() string { return e.failure.Error() }
func (e *ValidationError) Unwrap() error { return e.failure }

// validated returns the content once the validate command has accepted it. Until
// then it stays out of the destination's folder, where a service might read it.
func (t *Task) validated(path string, content io.Reader, w Write) (*os.File, error) {
	if !strings.Contains(w.Validate, "%s") {
		return nil, Failf("validate must contain %%s: %s", w.Validate)
	}
	if bare := strings.ReplaceAll(w.Validate, "%%", ""); strings.Count(bare, "%") != 1 || !strings.Contains(bare, "%s") {
		return nil, Failf("cannot use the validate command %q: it takes %%s once, and any other %% must be written %%%%", w.Validate)
	}
	argv, err := SplitWords(w.Validate)
	if err != nil {
		return nil, err
	}
	file, err := t.spool(path, content)
	if err != nil {
		return nil, err
	}
	file.Close() // a validator may run the file, or replace it
	f := attrTarget{Task: t, path: file.Name(), shown: path}
	if err = f.look(); err == nil {
		err = f.applyAllButFlags(&FileAttrs{Mode: w.Attrs.Mode, Owner: w.Attrs.Owner, Group: w.Attrs.Group})
	}
	if err != nil {
		return nil, err
	}
	for i, word := range argv {
		argv[i] = strings.NewReplacer("%%", "%", "%s", file.Name()).Replace(t.ExpandPath(word))
	}
	out, err := t.Query(Command(argv...))
	if err != nil {
		return nil, err
	}
	if out.RC != 0 {
		return nil, &ValidationError{out, Failf("failed to validate: rc:%d error:%s", out.RC, out.Stderr)}
	}
	if err := os.Chmod(file.Name(), 0o600); err != nil {
		return nil, err
	}
	return os.Open(file.Name())
}
