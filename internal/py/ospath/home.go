package ospath

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"time"
)

// Homes says where users' home folders are.
type Homes struct {
	// LookupEnv reads HOME, which overrides the current user's home folder.
	LookupEnv func(name string) (string, bool)
	// OfUser returns the home folder of an account. The empty name is the current user's.
	OfUser func(name string) (home string, found bool)
}

// ExpandUser is os.path.expanduser: it replaces a leading ~ or ~user. If there is no such
// user, the path stays as it is.
func (h Homes) ExpandUser(path string) string {
	if !strings.HasPrefix(path, "~") {
		return path
	}
	name, _, _ := strings.Cut(path[1:], "/")
	home, found := h.LookupEnv("HOME")
	if name != "" || !found {
		home, found = h.OfUser(name)
	}
	if !found {
		return path
	}
	return cmp.Or(strings.TrimRight(home, "/")+path[1+len(name):], "/")
}

// ExpandUser replaces a leading ~ or ~user by this process's environment and this machine's accounts.
func ExpandUser(path string) string {
	return Homes{LookupEnv: os.LookupEnv, OfUser: HomeOf}.ExpandUser(path)
}

// IsRooted reports whether a path is absolute or starts at a home folder, and so is not
// searched for.
func IsRooted(path string) bool {
	return strings.HasPrefix(path, "/") || strings.HasPrefix(path, "~")
}

// getentLimit bounds the wait for a directory server.
const getentLimit = 30 * time.Second

// HomeOf returns the home folder of one of this machine's accounts, or with the empty name
// of the current user. Without cgo, os/user reads only /etc/passwd, so getent is asked
// for the accounts of LDAP and the like.
func HomeOf(name string) (home string, found bool) {
	lookup := user.Lookup
	if name == "" {
		lookup = user.LookupId
		name = strconv.Itoa(os.Getuid())
	} else if _, err := strconv.Atoi(name); err == nil {
		// getent would take a number for an ID.
		return "", false
	}
	if account, err := lookup(name); err == nil {
		return account.HomeDir, true
	}
	ctx, cancel := context.WithTimeout(context.Background(), getentLimit)
	defer cancel()
	row, err := exec.CommandContext(ctx, "getent", "passwd", "--", name).Output()
	fields := strings.Split(string(row), ":")
	if err != nil || len(fields) < 7 {
		return "", false
	}
	return fields[5], true
}
