package connect

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
)

const (
	// socketDir has mode 0700, which is all that guards the socket.
	socketDir  = "control"
	socketName = "socket"
)

// withSocket calls fn with a name for the socket that is short enough to bind,
// however deep the state folder lies.
func withSocket[T any](stateDir string, fn func(path string) (T, error)) (result T, err error) {
	const maxPath = 100
	if path := filepath.Join(stateDir, socketDir, socketName); len(path) <= maxPath {
		return fn(path)
	}
	dir, err := os.Open(filepath.Join(stateDir, socketDir))
	if err != nil {
		return result, err
	}
	defer dir.Close()
	return fn(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketName))
}

func dialSocket(ctx context.Context, stateDir string) (net.Conn, error) {
	return withSocket(stateDir, func(path string) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", path) })
}

// Listen opens the socket on which commands find the server. The caller holds the folder's statedir.Claim.
func Listen(stateDir string) (net.Listener, error) {
	dir := filepath.Join(stateDir, socketDir)
	// The folder is made anew, so that its mode is certain.
	_ = os.Remove(filepath.Join(dir, socketName))
	_ = os.Remove(dir)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	return withSocket(stateDir, func(path string) (net.Listener, error) {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
		if err != nil {
			return nil, err
		}
		listener.SetUnlinkOnClose(false)
		return listener, nil
	})
}
