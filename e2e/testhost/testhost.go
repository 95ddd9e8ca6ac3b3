//go:build hosts

// Package testhost boots disposable Debian hosts with a real systemd, for tests
// that change a machine. It needs root on a Debian-like machine, where it
// installs systemd-nspawn and debootstrap and caches an image on first use.
package testhost

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Options describes a host.
type Options struct {
	Name string // its host name; by default one that is unique
	Bare bool   // it has no Python
	// Packages are Debian packages that it has from the start. They are installed once on a machine.
	Packages []string
	// Offline gives it a network of its own with loopback only, where it may set
	// firewall rules. Otherwise it shares this machine's network and ports.
	Offline bool
	// ReadOnly and Writable are paths of this machine that it sees at the same place.
	ReadOnly, Writable []string
}

// Host is a running host. When it reboots it comes back, with a new boot id.
type Host struct {
	Name string
	Root string // where its / is mounted on this machine

	t       testing.TB
	options Options
	dir     string
	stop    context.CancelFunc
	stopped chan struct{}
}

const (
	bootLimit = 2 * time.Minute
	// rebootStatus is how systemd-nspawn says that the host asked for a reboot.
	rebootStatus = 133
)

// Start boots a host, and removes it when the test ends.
func Start(t testing.TB, options Options) *Host {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Fatal("cannot start a test host: it needs root")
	}
	layers, err := prepare(options)
	if err != nil {
		t.Fatal(err)
	}
	h := &Host{Name: options.Name, t: t, options: options, stopped: make(chan struct{})}
	if h.dir, err = claimFolder(t); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := discard(h.dir); err != nil {
			t.Error(err)
		}
	})
	if h.Name == "" {
		h.Name = filepath.Base(h.dir)
	}
	if h.Root, err = overlay(layers, filepath.Join(h.dir, "upper"), h.dir, ",volatile"); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{"hostname": h.Name + "\n", "hosts": "127.0.0.1 localhost\n127.0.1.1 " + h.Name + "\n", "machine-id": ""} {
		if err := os.WriteFile(filepath.Join(h.Root, "etc", name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	var ctx context.Context
	ctx, h.stop = context.WithCancel(context.Background())
	go h.supervise(ctx)
	t.Cleanup(h.powerOff)
	h.AwaitBoot("")
	return h
}

// controlGroups gives the host a group of its own in each of systemd's
// hierarchies, or it would adopt the services of another.
func (h *Host) controlGroups() []string {
	var groups []string
	for _, mount := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/systemd", "/sys/fs/cgroup/unified"} {
		if _, err := os.Stat(mount + "/cgroup.procs"); err == nil {
			groups = append(groups, filepath.Join(mount, "krikri-"+filepath.Base(h.dir)))
		}
	}
	return groups
}

func (h *Host) supervise(ctx context.Context) {
	defer close(h.stopped)
	runtime.LockOSThread() // the parent-death signal is tied to this thread
	argv := []string{
		"systemd-nspawn", "--quiet", "--boot", "--directory", h.Root, "--machine", filepath.Base(h.dir), "--hostname", h.Name,
		"--register=no", "--keep-unit", "--console=passive", "--resolv-conf=copy-host", "--kill-signal=SIGKILL",
	}
	if h.options.Offline {
		argv = append(argv, "--private-network")
	}
	for _, path := range h.options.ReadOnly {
		argv = append(argv, "--bind-ro="+path)
	}
	for _, path := range h.options.Writable {
		argv = append(argv, "--bind="+path)
	}
	const join = `for group in $0; do mkdir -p "$group"; echo $$ >"$group/cgroup.procs"; done; echo $$ >pid; exec "$@" >>log 2>&1`
	for again := true; again; {
		cmd := exec.CommandContext(ctx, "sh", append([]string{"-ec", join, strings.Join(h.controlGroups(), " ")}, argv...)...)
		cmd.Dir, cmd.SysProcAttr = h.dir, &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
		cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 30*time.Second
		exit, ok := errors.AsType[*exec.ExitError](cmd.Run())
		again = ok && exit.ExitCode() == rebootStatus
		for _, group := range h.controlGroups() {
			_ = run("find", group, "-depth", "-type", "d", "-delete") // an empty group that stays is harmless
		}
	}
}

func (h *Host) powerOff() {
	h.stop()
	<-h.stopped
}

// initPID returns the host's first process, or "" between boots.
func (h *Host) initPID() string {
	own, _ := os.ReadFile(filepath.Join(h.dir, "pid"))
	parent := "\nPPid:\t" + strings.TrimSpace(string(own)) + "\n"
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err != nil || len(own) == 0 {
			continue
		}
		status, _ := os.ReadFile("/proc/" + entry.Name() + "/status")
		if bytes.HasPrefix(status, []byte("Name:\tsystemd\n")) && bytes.Contains(status, []byte(parent)) {
			return entry.Name()
		}
	}
	return ""
}

// Command returns a command that runs in the host as root, with a clean
// environment, in /root. It cannot reach this machine's kernel, clock or network
// settings. Between boots it fails to start.
func (h *Host) Command(ctx context.Context, args ...string) *exec.Cmd {
	return h.CommandIn(ctx, "/root", args...)
}

// CommandIn is Command in another of the host's folders.
func (h *Host) CommandIn(ctx context.Context, dir string, args ...string) *exec.Cmd {
	dropped := "-sys_module,-sys_time,-sys_rawio,-syslog"
	if !h.options.Offline {
		dropped += ",-net_admin"
	}
	pid := h.initPID()
	// A shutdown stops every process. nsenter would stop along with its child and
	// never reap it, which keeps the host from ending; so a shell is the parent.
	cmd := exec.CommandContext(ctx, "nsenter", append([]string{
		"--all", "--no-fork", "--target", pid, "/bin/sh", "-c", `"$@"; exit $?`, "sh",
		"/usr/bin/setpriv", "--bounding-set", dropped, "env", "-i", "-C", dir,
		"HOME=/root", "USER=root", "LOGNAME=root", "LANG=C.UTF-8", "PWD=" + dir, "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
	}, args...)...)
	if pid == "" {
		cmd.Err = fmt.Errorf("cannot run a command in %s: it is not running", h.Name)
	}
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// Shell runs a script in the host, which must succeed, and returns its output without the last newline.
func (h *Host) Shell(script string) string {
	h.t.Helper()
	var stderr bytes.Buffer
	cmd := h.Command(h.t.Context(), "sh", "-ec", script)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		h.t.Fatalf("%s: %s: %v\n%s%s", h.Name, script, err, out, &stderr)
	}
	return strings.TrimSuffix(string(out), "\n")
}

// AwaitBoot waits until the host has finished a boot whose id is not former, and returns its id.
func (h *Host) AwaitBoot(former string) string {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), bootLimit)
	defer cancel()
	for poll := time.Tick(50 * time.Millisecond); ; {
		out, _ := h.Command(ctx, "sh", "-c", "systemctl is-system-running; cat /proc/sys/kernel/random/boot_id").Output()
		if said := strings.Fields(string(out)); len(said) == 2 && (said[0] == "running" || said[0] == "degraded") && said[1] != former {
			return said[1]
		}
		select {
		case <-poll:
			continue
		case <-ctx.Done():
		case <-h.stopped:
		}
		log, _ := os.ReadFile(filepath.Join(h.dir, "log"))
		h.t.Fatalf("%s did not boot: %s", h.Name, log)
	}
}
