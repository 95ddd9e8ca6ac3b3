package plugins

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"golang.org/x/sys/unix"

	"krikri/protocol/plugin"
)

// launch starts a plugin as a user, or as the agent's own for nil.
func launch(config Config, as *persona, login *login) (_ *process, err error) {
	if len(config.Command) == 0 {
		return nil, errors.New("cannot start a plugin: no command is configured")
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot start the plugin %q: %w", config.Command[0], err)
		}
	}()
	if err := checkDigest(config); err != nil {
		return nil, err
	}
	// A plugin must not get the descriptors that the agent has inherited. Kernels before 5.11 lack this call.
	_ = unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	sockets, err := socketDir(as)
	if err != nil {
		return nil, err
	}
	// The socket is removed once the agent has connected, so that nobody else can, and a crash leaves nothing behind.
	defer os.RemoveAll(sockets)
	theirs, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	p := &process{cmd: exec.Command(config.Command[0], config.Command[1:]...), as: as, lifeline: lifeline, patience: config.Patience, note: config.Note}
	p.cmd.ExtraFiles = []*os.File{theirs}
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	socketVariable := goplugin.EnvUnixSocketDir + "=" + sockets
	if as == nil {
		p.cmd.Env = append(login.agentsEnvironment(), socketVariable)
	} else {
		program, err := openProgram(p.cmd.Path)
		if err != nil {
			lifeline.Close()
			return nil, err
		}
		defer program.Close()
		p.impersonate(program, socketVariable)
		if len(as.limits) > 0 {
			limit(p.cmd, as.limits)
		}
	}
	if err := p.connect(config); err != nil {
		p.abandon()
		if as != nil && as.way.UsesShell() {
			return nil, fmt.Errorf("the shell of the user %q did not start it%s. Check that user's shell and profile, or drop the login from become_flags",
				as.name, strings.TrimSuffix(p.lastWords.String(), "."))
		}
		return nil, errors.New(firstLine(err.Error()) + p.lastWords.String())
	}
	return p, nil
}

// impersonate has the command run a program as the process's persona.
func (p *process) impersonate(program *os.File, socketVariable string) {
	cmd := p.cmd
	// By its descriptor the user can run a program whose folder it cannot enter.
	cmd.Path = fmt.Sprintf("/proc/self/fd/%d", plugin.ProgramFD)
	cmd.ExtraFiles = append(cmd.ExtraFiles, program)
	cmd.Env = append(p.as.environment(), socketVariable)
	cmd.Dir = "/"
	cmd.SysProcAttr.Credential = p.as.credential()
	if p.as.way.UsesShell() {
		handshake := plugin.Handshake()
		variables := environment{socketVariable, handshake.MagicCookieKey + "=" + handshake.MagicCookieValue}
		cmd.Args = p.as.throughShell(slices.Concat([]string{cmd.Path}, cmd.Args[1:]), variables)
		cmd.Path = cmd.Args[0]
	}
}

// abandon ends a plugin that did not start, and waits a little for its last words.
// What a profile has started may outlive it, and keep its output open.
func (p *process) abandon() {
	p.lifeline.Close()
	if p.cmd.Process != nil {
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
	}
	ended := make(chan struct{})
	go func() {
		p.owner.Kill()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(plugin.Grace):
	}
}

func (p *process) connect(config Config) error {
	p.owner = goplugin.NewClient(&goplugin.ClientConfig{
		HandshakeConfig:  plugin.Handshake(),
		Plugins:          plugin.Plugins(),
		AllowedProtocols: []goplugin.Protocol{goplugin.ProtocolGRPC},
		GRPCDialOptions:  plugin.DialOptions(),
		Cmd:              p.cmd,
		SkipHostEnv:      true,
		StartTimeout:     config.Patience,
		Logger:           hclog.NewNullLogger(),
		Stderr:           io.MultiWriter(&p.lastWords, config.Log),
		SyncStdout:       config.Log,
		SyncStderr:       config.Log,
	})
	connection, err := p.owner.Client()
	if err != nil {
		return err
	}
	dispensed, err := connection.Dispense(plugin.Name)
	p.client, _ = dispensed.(*plugin.Client)
	return err
}

// socketDir makes a folder that only the plugin's user can enter, with a path
// short enough for a socket.
func socketDir(as *persona) (dir string, err error) {
	const longestBase = 60
	bases := []string{"/tmp", "/dev/shm", "/run", "/var/tmp"}
	if own := os.TempDir(); as == nil && len(own) <= longestBase {
		bases = append([]string{own}, bases...)
	}
	for _, base := range bases {
		if dir, err = os.MkdirTemp(base, "krikri-"); err == nil {
			break
		}
	}
	if err == nil && as != nil {
		if err = os.Lchown(dir, as.uid, as.gid); err != nil {
			os.Remove(dir)
		}
	}
	return dir, err
}

// openProgram opens a program so that any user can run it: the file itself, or
// else a copy in memory.
func openProgram(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err == nil && info.Mode()&0o055 == 0o055 {
		return file, nil
	}
	defer file.Close()
	fd, err := unix.MemfdCreate("krikri-plugin", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, err
	}
	memory := os.NewFile(uintptr(fd), path)
	defer memory.Close()
	if _, err := io.Copy(memory, file); err != nil {
		return nil, err
	}
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_GROW|unix.F_SEAL_SHRINK); err != nil {
		return nil, err
	}
	return os.Open(fmt.Sprintf("/proc/self/fd/%d", fd))
}
