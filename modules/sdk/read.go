package sdk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// OpenFile opens a file for reading. Unlike os.Open it does not wait for the
// writer of a named pipe.
func OpenFile(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// ReadFile returns all of what OpenFile opens.
func ReadFile(path string) ([]byte, error) {
	file, err := openPlain(path)
	if err != nil {
		return nil, err
	}
	defer file.close()
	return io.ReadAll(file)
}

// plainFile is a file that is read through once. It spares what os.File does to
// be polled and finalised, which for a small file costs as much as reading it.
type plainFile struct {
	fd   int
	path string
	// polled takes over once a read would block, as that of a pipe may.
	polled *os.File
}

func openPlain(path string) (*plainFile, error) {
	for {
		fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
		if err == nil {
			return &plainFile{fd: fd, path: path}, nil
		}
		if !errors.Is(err, syscall.EINTR) {
			return nil, &fs.PathError{Op: "open", Path: path, Err: err}
		}
	}
}

func (f *plainFile) Read(into []byte) (int, error) {
	for f.polled == nil {
		switch n, err := syscall.Read(f.fd, into); {
		case err == nil && n == 0 && len(into) > 0:
			return 0, io.EOF
		case err == nil:
			return n, nil
		case errors.Is(err, syscall.EAGAIN):
			f.polled = os.NewFile(uintptr(f.fd), f.path)
		case !errors.Is(err, syscall.EINTR):
			return 0, &fs.PathError{Op: "read", Path: f.path, Err: err}
		}
	}
	return f.polled.Read(into)
}

func (f *plainFile) close() {
	if f.polled != nil {
		f.polled.Close()
	} else {
		_ = syscall.Close(f.fd)
	}
}
