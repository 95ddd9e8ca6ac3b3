package sdk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"krikri/internal/value"
)

// OSError words an error of the system as Python does for a path given as
// bytes: "[Errno 2] No such file or directory: b'/a'". It leaves other errors,
// and those wrapped in a message, as they are.
func OSError(err error) string { return osError(err, func(p string) Value { return value.Bytes(p) }) }

// OSErrorText is OSError for a path given as text: the path has no b before it.
func OSErrorText(err error) string { return osError(err, func(p string) Value { return value.Str(p) }) }

func osError(err error, path func(string) Value) string {
	var errno syscall.Errno
	if !errors.As(err, &errno) {
		return err.Error()
	}
	text := fmt.Sprintf("[Errno %d] %s", int(errno), Strerror(errno))
	switch e := err.(type) { //nolint:errorlint // a wrapper's message is kept
	case *fs.PathError:
		return text + ": " + value.Repr(path(e.Path))
	case *os.LinkError:
		return text + ": " + value.Repr(path(e.Old)) + " -> " + value.Repr(path(e.New))
	case syscall.Errno, *os.SyscallError:
		return text
	}
	return err.Error()
}

// Strerror returns the C library's words for the error number behind err.
func Strerror(err error) string {
	var errno syscall.Errno
	if !errors.As(err, &errno) {
		return err.Error()
	}
	text := errno.Error()
	return strings.ToUpper(text[:1]) + text[1:]
}
