package plugins

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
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

// lookUp asks getent and id, which know the users of LDAP and the like, and
// reads the local files on a host that lacks them.
func lookUp(ctx context.Context, name string) (*account, error) {
	ctx, cancel := context.WithTimeout(ctx, lookUpLimit)
	defer cancel()
	key := strings.TrimPrefix(name, "#")
	var found *user.User
	shell := ""
	out, _ := exec.CommandContext(ctx, "/usr/bin/getent", "passwd", "--", key).Output()
	if row := strings.Split(strings.TrimSpace(string(out)), ":"); len(row) == 7 {
		found = &user.User{Username: row[0], Uid: row[2], Gid: row[3], HomeDir: row[5]}
		shell = row[6]
	} else if found, _ = user.Lookup(key); found == nil {
		found, _ = user.LookupId(key)
	}
	if found == nil {
		return nil, fmt.Errorf("cannot become %q: the host has no such user. Create it in an earlier task, or correct become_user or remote_user", name)
	}
	a := &account{name: found.Username, home: found.HomeDir, shell: cmp.Or(shell, "/bin/sh")}
	if _, err := fmt.Sscan(found.Uid+" "+found.Gid, &a.uid, &a.gid); err != nil {
		return nil, fmt.Errorf("cannot become %q: its entry in the passwd database is malformed: %w", name, err)
	}
	if a.isAgents() {
		return a, nil
	}
	out, err := exec.CommandContext(ctx, "/usr/bin/id", "-G", "--", a.name).Output()
	groups := strings.Fields(string(out))
	if err != nil {
		if groups, err = found.GroupIds(); err != nil {
			return nil, fmt.Errorf("cannot become %q: cannot list its groups: %w", name, err)
		}
	}
	for _, group := range groups {
		if gid, err := strconv.ParseUint(group, 10, 32); err == nil {
			a.groups = append(a.groups, uint32(gid))
		}
	}
	return a, nil
}
