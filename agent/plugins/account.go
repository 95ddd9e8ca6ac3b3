package plugins

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"krikri/agent/plugins/pam"
)

// lookUpLimit bounds the wait for a directory server.
const lookUpLimit = 30 * time.Second

// account is a user whom a plugin runs as.
type account struct {
	name, home, shell string
	uid, gid          int
	groups            []uint32
}

// isAgents reports whether the agent itself runs as this user.
func (a *account) isAgents() bool { return a.uid == os.Geteuid() }

type fileVersion struct {
	inode   uint64
	changed syscall.Timespec
}

func accountsVersion() (version [2]fileVersion) {
	for i, path := range []string{"/etc/passwd", "/etc/group"} {
		var stat syscall.Stat_t
		if syscall.Stat(path, &stat) == nil {
			version[i] = fileVersion{stat.Ino, stat.Ctim}
		}
	}
	return version
}

func (a *account) same(b *account) bool {
	return a.name == b.name && a.home == b.home && a.shell == b.shell && a.uid == b.uid && a.gid == b.gid && slices.Equal(a.groups, b.groups)
}

var errNoSuchUser = errors.New("the host has no such user")

// askDirectory runs a program that consults the host's databases of accounts, and returns what it
// has printed. It fails only if the program gives no verdict, since the account may then exist.
func askDirectory(ctx context.Context, program string, args ...string) (string, error) {
	limited, cancel := context.WithTimeout(ctx, lookUpLimit)
	defer cancel()
	cmd := exec.CommandContext(limited, program, args...)
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	switch {
	case err == nil:
		return string(out), nil
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case limited.Err() != nil:
		return "", fmt.Errorf("%s gave no answer within %v. Check the host's directory service", program, lookUpLimit)
	case cmd.ProcessState != nil && !cmd.ProcessState.Exited():
		return "", fmt.Errorf("%s was killed. Check the host's directory service", program)
	}
	return "", nil
}

// lookUp asks getent and id, which know the users of LDAP and the like, and
// reads the local files on a host that lacks them.
func lookUp(ctx context.Context, name string) (*account, error) {
	key := strings.TrimPrefix(name, "#")
	var found *user.User
	shell := ""
	out, unanswered := askDirectory(ctx, "/usr/bin/getent", "passwd", "--", key)
	if row := strings.Split(strings.TrimSpace(out), ":"); len(row) == 7 {
		found = &user.User{Username: row[0], Uid: row[2], Gid: row[3], HomeDir: row[5]}
		shell = row[6]
	} else if found, _ = user.Lookup(key); found == nil {
		found, _ = user.LookupId(key)
	}
	if found == nil && unanswered != nil {
		return nil, fmt.Errorf("cannot become %q: %w", name, unanswered)
	}
	if found == nil {
		return nil, fmt.Errorf("cannot become %q: %w. Create it in an earlier task, or correct become_user or remote_user", name, errNoSuchUser)
	}
	a := &account{name: found.Username, home: found.HomeDir, shell: cmp.Or(shell, "/bin/sh")}
	if _, err := fmt.Sscan(found.Uid+" "+found.Gid, &a.uid, &a.gid); err != nil {
		return nil, fmt.Errorf("cannot become %q: its entry in the passwd database is malformed: %w", name, err)
	}
	if a.isAgents() {
		return a, nil
	}
	out, err := askDirectory(ctx, "/usr/bin/id", "-G", "--", a.name)
	groups := strings.Fields(out)
	if err == nil && len(groups) == 0 {
		groups, err = found.GroupIds()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot become %q: cannot list its groups: %w", name, err)
	}
	for _, group := range groups {
		if gid, err := strconv.ParseUint(group, 10, 32); err == nil {
			a.groups = append(a.groups, uint32(gid))
		}
	}
	return a, nil
}

// limitsIn returns the resource limits that a PAM session gives the user.
func (a *account) limitsIn(ctx context.Context, session *pam.Session) (_ pam.Limits, err error) {
	groups := sync.OnceValue(func() []string {
		names, namesErr := askDirectory(ctx, "/usr/bin/id", "-Gn", "--", a.name)
		numbers, numbersErr := askDirectory(ctx, "/usr/bin/id", "-G", "--", a.name)
		err = cmp.Or(namesErr, numbersErr)
		return strings.Fields(names + " " + numbers)
	})
	inGroup := func(group string) bool { return slices.Contains(groups(), group) }
	limits := session.Limits(pam.User{Name: a.name, UID: a.uid, GID: a.gid, InGroup: inGroup})
	if err != nil {
		return nil, fmt.Errorf("cannot find the limits of %q: %w", a.name, err)
	}
	return limits, nil
}
