package plugins

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"krikri/agent/plugins/pam"
)

// LimitedCommand is the argument with which the agent's program is to call ExecLimited.
const LimitedCommand = "limited-plugin"

// usualOpenFiles is the soft limit that systemd and sshd give. Go raises its own as it starts.
const usualOpenFiles = 1024

// limitedStart says how to start a program under resource limits. Go cannot set those for a
// child, and only root may raise one, so the agent's program is started in between.
type limitedStart struct {
	Limits     map[int]unix.Rlimit
	Credential *syscall.Credential
	Path       string
	Args       []string
}

// limit has a command run under limits.
func limit(cmd *exec.Cmd, limits pam.Limits) {
	start := limitedStart{map[int]unix.Rlimit{}, cmd.SysProcAttr.Credential, cmd.Path, cmd.Args}
	for bound, amount := range limits {
		both, seen := start.Limits[bound.Resource]
		if !seen {
			both = inheritedLimit(bound.Resource)
		}
		if bound.Resource == unix.RLIMIT_NOFILE {
			amount = min(amount, mostOpenFiles())
		}
		if bound.Hard {
			both.Max = amount
		} else {
			both.Cur = amount
		}
		start.Limits[bound.Resource] = both
	}
	text, _ := json.Marshal(start) // it holds only numbers and text
	cmd.Path = "/proc/self/exe"
	cmd.Args = []string{os.Args[0], LimitedCommand, string(text)}
	cmd.SysProcAttr.Credential = nil
}

// inheritedLimit returns what a program that the agent starts would have of a resource.
func inheritedLimit(resource int) (both unix.Rlimit) {
	_ = unix.Getrlimit(resource, &both)
	if resource == unix.RLIMIT_NOFILE {
		both.Cur = usualOpenFiles
	}
	return both
}

// mostOpenFiles returns the highest limit that the kernel accepts for open files.
func mostOpenFiles() uint64 {
	content, _ := os.ReadFile("/proc/sys/fs/nr_open")
	most, err := strconv.ParseUint(strings.TrimSpace(string(content)), 10, 64)
	if err != nil {
		return 1 << 20
	}
	return most
}

// ExecLimited replaces this process by the program that its argument describes. It does not return.
func ExecLimited(argument string) {
	var start limitedStart
	err := json.Unmarshal([]byte(argument), &start)
	if err == nil {
		err = start.exec()
	}
	fmt.Fprintf(os.Stderr, "cannot start under the user's limits from /etc/security: %v\n", err)
	os.Exit(1)
}

func (s *limitedStart) exec() error {
	env := os.Environ()
	for resource, wanted := range s.Limits {
		if setLimit(resource, wanted) == nil {
			continue
		}
		// In a container not even root may raise a hard limit.
		wanted.Max = min(wanted.Max, inheritedLimit(resource).Max)
		if err := setLimit(resource, wanted); err != nil {
			return err
		}
	}
	if s.Credential != nil {
		if err := assume(s.Credential); err != nil {
			return err
		}
	}
	return syscall.Exec(s.Path, s.Args, env)
}

func setLimit(resource int, both unix.Rlimit) error {
	return syscall.Setrlimit(resource, &syscall.Rlimit{Cur: min(both.Cur, both.Max), Max: both.Max})
}

// assume gives this process a user's ids for good.
func assume(ids *syscall.Credential) error {
	var groups []int
	for _, gid := range ids.Groups {
		groups = append(groups, int(gid))
	}
	if err := syscall.Setgroups(groups); err != nil {
		return err
	}
	if err := syscall.Setgid(int(ids.Gid)); err != nil {
		return err
	}
	return syscall.Setuid(int(ids.Uid))
}
