package pgtest

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

// daemon is a server's process, and the folder that holds its files and its socket.
type daemon struct {
	dir     string
	owner   *syscall.Credential
	process *os.Process
	ended   chan struct{}
}

// newDaemon makes the folder. It belongs to nobody in the place of root, whom the servers refuse.
func newDaemon() (*daemon, error) {
	dir, err := os.MkdirTemp("/var/tmp", "krikri-postgres-")
	if err != nil {
		return nil, err
	}
	d := &daemon{dir: dir}
	if os.Geteuid() != 0 {
		return d, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return d, err
	}
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	d.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return d, os.Chown(dir, uid, gid)
}

func (d *daemon) url(database string) string {
	return "postgres://krikri@/" + database + "?host=" + d.dir
}

func (d *daemon) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = d.dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT, Credential: d.owner}
	return cmd
}

// run runs a program in the folder, to its end.
func (d *daemon) run(program string, args ...string) error {
	if output, err := d.command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

// start starts the server, and waits until it answers.
func (d *daemon) start(program string, args ...string) error {
	log, err := os.Create(filepath.Join(d.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	server := d.command(program, args...)
	server.Stderr = log
	started := make(chan error)
	d.ended = make(chan struct{})
	go func() {
		runtime.LockOSThread() // The server is told to quit when the thread that started it ends.
		defer close(d.ended)
		err := server.Start()
		started <- err
		if err == nil {
			_ = server.Wait()
		}
	}()
	if err := <-started; err != nil {
		return err
	}
	d.process = server.Process
	if err := d.awaitAnswer(); err != nil {
		output, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

func (d *daemon) awaitAnswer() error {
	deadline := time.After(time.Minute)
	for {
		err := Exec(d.url("postgres"), "SELECT")
		if err == nil {
			return nil
		}
		select {
		case <-d.ended:
			return err
		case <-deadline:
			return err
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// stop ends the server at once, and removes the folder.
func (d *daemon) stop() {
	if d.process != nil {
		_ = d.process.Signal(syscall.SIGQUIT)
		<-d.ended
	}
	_ = os.RemoveAll(d.dir)
}
