package foreign

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"krikri/modules/sdk"
)

//go:embed fork_server.py
var forkServerSource string

// maxServers bounds the interpreters that are kept warm. A play seldom has more than one.
const maxServers = 3

// maxRequest is the size of the largest request that a server takes.
const maxRequest = 1 << 17

// errCold says that no warm interpreter has started the module, so a fresh one must.
var errCold = errors.New("no warm interpreter can run the module")

// forks keeps interpreters warm, and has each module run in a fork of one. A server ends when
// its channel closes, and so with this process.
type forks struct {
	mu sync.Mutex
	// servers has the one that was used last at its end.
	servers []*forkServer
}

// A forkServer is one warm interpreter.
type forkServer struct {
	// key holds its command and the environment that it started with.
	key     []string
	channel *net.UnixConn
}

type forkRequest struct {
	Archive string            `json:"archive"`
	Dir     string            `json:"dir"`
	Env     map[string]string `json:"env"`
}

// affectsStart reports whether an environment variable must be set before Python starts.
func affectsStart(setting string) bool {
	prefixes := []string{"PATH=", "HOME=", "LANG", "LC_", "LD_", "PY", "ANSIBLE_", "VIRTUAL_ENV", "CONDA", "OPENSSL_"}
	return !utf8.ValidString(setting) || slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(setting, prefix) })
}

// run runs an archive with the interpreter whose command is argv, and gives it input.
func (f *forks) run(t *sdk.Task, argv []string, archive, input string) (*sdk.Output, error) {
	request := forkRequest{Archive: archive, Env: map[string]string{}}
	var startEnv []string
	for _, setting := range t.Environ() {
		if affectsStart(setting) {
			startEnv = append(startEnv, setting)
		} else {
			name, text, _ := strings.Cut(setting, "=")
			request.Env[name] = text
		}
	}
	var err error
	if request.Dir, err = os.Getwd(); err != nil {
		return nil, errCold
	}
	message, _ := json.Marshal(request) // texts always encode
	if len(message) > maxRequest {
		return nil, errCold
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	key := slices.Concat(argv, startEnv)
	// A server that has become stale ends when it is asked, and then a new one is tried.
	if server := f.take(key); server != nil {
		if output, err := f.runOn(t, server, message, input); !errors.Is(err, errCold) {
			return output, err
		}
	}
	server, err := startServer(argv, startEnv)
	if err != nil {
		return nil, errCold
	}
	server.key = key
	return f.runOn(t, server, message, input)
}

// take removes the server of a key from the list, and returns it. It is nil if there is none.
func (f *forks) take(key []string) *forkServer {
	at := slices.IndexFunc(f.servers, func(server *forkServer) bool { return slices.Equal(server.key, key) })
	if at < 0 {
		return nil
	}
	server := f.servers[at]
	f.servers = slices.Delete(f.servers, at, at+1)
	return server
}

// runOn runs a module on a server, and keeps that if all has gone well.
func (f *forks) runOn(t *sdk.Task, server *forkServer, message []byte, input string) (*sdk.Output, error) {
	output, err := server.run(t, message, input)
	if err != nil {
		server.channel.Close()
		return nil, err
	}
	if len(f.servers) == maxServers {
		f.take(f.servers[0].key).channel.Close()
	}
	f.servers = append(f.servers, server)
	return output, nil
}

func startServer(argv, env []string) (*forkServer, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours := os.NewFile(uintptr(pair[0]), "fork server")
	theirs := os.NewFile(uintptr(pair[1]), "fork server")
	defer ours.Close()
	defer theirs.Close()
	// env finds the interpreter on the task's PATH.
	cmd := exec.Command("/usr/bin/env", slices.Concat(argv, []string{"-c", forkServerSource})...)
	cmd.Env = append([]string{}, env...)
	cmd.Dir = "/"
	cmd.ExtraFiles = []*os.File{theirs}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go cmd.Wait() //nolint:errcheck // its end shows on the channel
	channel, err := net.FileConn(ours)
	if err != nil {
		return nil, err
	}
	return &forkServer{channel: channel.(*net.UnixConn)}, nil
}

func (s *forkServer) run(t *sdk.Task, message []byte, input string) (*sdk.Output, error) {
	// The streams are files in memory, so no secret reaches a disk, and a daemon that keeps one holds nothing up.
	var streams []*os.File
	var descriptors []int
	for _, name := range []string{"stdin", "stdout", "stderr"} {
		descriptor, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
		if err != nil {
			return nil, errCold
		}
		stream := os.NewFile(uintptr(descriptor), name)
		defer stream.Close()
		streams = append(streams, stream)
		descriptors = append(descriptors, descriptor)
	}
	if _, err := streams[0].WriteAt([]byte(input), 0); err != nil {
		return nil, err
	}
	if _, _, err := s.channel.WriteMsgUnix(message, unix.UnixRights(descriptors...), nil); err != nil {
		return nil, errCold
	}
	pid, err := s.awaitStart(t)
	if err != nil {
		return nil, err
	}
	release := t.Supervise(pid)
	code, err := s.readNumber()
	release()
	switch {
	case t.Err() != nil:
		return nil, context.Cause(t)
	case err != nil:
		_ = syscall.Kill(-pid, syscall.SIGKILL) // it may have ended already
		return nil, sdk.Failf("The interpreter that ran the module was killed, so the module has no result.")
	}
	stdout, outErr := contentOf(streams[1])
	stderr, errErr := contentOf(streams[2])
	return &sdk.Output{RC: code, Stdout: stdout, Stderr: stderr}, errors.Join(outErr, errErr)
}

// awaitStart returns the process ID of the module. The module does not run unless that has been heard.
func (s *forkServer) awaitStart(t *sdk.Task) (int, error) {
	stop := context.AfterFunc(t, func() { _ = s.channel.SetReadDeadline(time.Now()) })
	pid, err := s.readNumber()
	switch {
	case !stop():
		return 0, context.Cause(t)
	case err != nil:
		return 0, errCold
	}
	_, err = s.channel.Write([]byte("go"))
	return pid, err
}

func (s *forkServer) readNumber() (int, error) {
	var buffer [16]byte
	size, err := s.channel.Read(buffer[:])
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(buffer[:size]))
}

func contentOf(stream *os.File) (string, error) {
	data, err := io.ReadAll(io.NewSectionReader(stream, 0, sdk.OutputLimit))
	return string(data), err
}
