package pam

import (
	"cmp"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A Bound is the soft or the hard limit of a resource, which has the kernel's number.
type Bound struct {
	Resource int
	Hard     bool
}

// Limits holds the bounds that a session sets, in the kernel's units.
type Limits map[Bound]uint64

// A User is whom a session is for.
type User struct {
	Name     string
	UID, GID int
	// InGroup reports whether the user is in the group with a name or a number.
	InGroup func(group string) bool
}

// A rule is a line of limits.conf. One without bounds lifts all rules from its domain.
type rule struct {
	domain string
	bounds []Bound
	amount uint64
}

// The ranks of a rule for a user. A rule overrides an earlier one unless that ranks higher.
const (
	forOthers = iota
	forEveryone
	forGroup
	forUser
)

// readLimits reads the files of pam_limits.
func (s *Session) readLimits(arguments []string) {
	paths := []string{argument(arguments, "conf", "")}
	if paths[0] == "" {
		const dir = "/etc/security/limits.d"
		paths[0] = "/etc/security/limits.conf"
		entries, _ := os.ReadDir(s.consult(dir))
		for _, entry := range entries {
			if name := entry.Name(); filepath.Ext(name) == ".conf" && name[0] != '.' {
				paths = append(paths, filepath.Join(dir, name))
			}
		}
	}
	for _, path := range paths {
		lines, _ := s.lines(path)
		for _, line := range lines {
			if r, ok := parseRule(strings.Fields(line)); ok {
				s.rules = append(s.rules, r)
			}
		}
	}
	s.sparesRoot = versionOf(s.root+"/etc/debian_version") != version{}
}

// parseRule reads a domain, a type, an item and a value. It passes over what pam_limits
// does, and over the items that are no resource limits.
func parseRule(words []string) (r rule, ok bool) {
	r.domain = words[0]
	if len(words) < 4 {
		return r, len(words) == 2 && words[1] == "-"
	}
	resource, amount, ok := parseAmount(strings.ToLower(words[2]), strings.ToLower(words[3]))
	kind := strings.ToLower(words[1])
	r.amount = amount
	if kind == "soft" || kind == "-" {
		r.bounds = append(r.bounds, Bound{Resource: resource})
	}
	if kind == "hard" || kind == "-" {
		r.bounds = append(r.bounds, Bound{Resource: resource, Hard: true})
	}
	return r, ok && len(r.bounds) > 0
}

// parseAmount returns the resource that an item names, and its value in the kernel's unit.
func parseAmount(item, text string) (resource int, amount uint64, ok bool) {
	const kibibyte, minute = 1024, 60
	entry, known := map[string]struct {
		resource int
		unit     uint64
	}{
		"as": {unix.RLIMIT_AS, kibibyte}, "core": {unix.RLIMIT_CORE, kibibyte}, "data": {unix.RLIMIT_DATA, kibibyte},
		"fsize": {unix.RLIMIT_FSIZE, kibibyte}, "memlock": {unix.RLIMIT_MEMLOCK, kibibyte}, "rss": {unix.RLIMIT_RSS, kibibyte},
		"stack": {unix.RLIMIT_STACK, kibibyte}, "cpu": {unix.RLIMIT_CPU, minute}, "locks": {unix.RLIMIT_LOCKS, 1},
		"msgqueue": {unix.RLIMIT_MSGQUEUE, 1}, "nice": {unix.RLIMIT_NICE, 1}, "nofile": {unix.RLIMIT_NOFILE, 1},
		"nproc": {unix.RLIMIT_NPROC, 1}, "rtprio": {unix.RLIMIT_RTPRIO, 1}, "sigpending": {unix.RLIMIT_SIGPENDING, 1},
	}[item]
	if item == "nice" {
		niceness, err := strconv.Atoi(text)
		return entry.resource, uint64(20 - min(max(niceness, -20), 19)), err == nil
	}
	count, err := strconv.ParseUint(text, 10, 64)
	if slices.Contains([]string{"-1", "unlimited", "infinity"}, text) || (known && count > math.MaxUint64/entry.unit) {
		return entry.resource, unix.RLIM_INFINITY, known
	}
	return entry.resource, count * entry.unit, known && err == nil
}

// HasLimits reports whether the session has a limit for any user.
func (s *Session) HasLimits() bool { return s != nil && len(s.rules) > 0 }

// Limits returns what the session sets for a user.
func (s *Session) Limits(user User) Limits {
	if s == nil {
		return nil
	}
	limits := Limits{}
	ranks := map[Bound]int{}
	for _, r := range s.rules {
		rank := rankOf(r.domain, user)
		if rank == forOthers || (rank != forUser && user.UID == 0 && s.sparesRoot) {
			continue
		}
		if r.bounds == nil && rank != forEveryone {
			return nil
		}
		for _, bound := range r.bounds {
			// pam_limits leaves the hard limit too, once the soft one of a rule is outranked.
			if rank < ranks[bound] {
				break
			}
			limits[bound] = r.amount
			ranks[bound] = rank
		}
	}
	return limits
}

// rankOf returns how closely a domain names a user. A range of groups means the primary one.
func rankOf(domain string, user User) int {
	group, isGroup := strings.CutPrefix(domain, "@")
	gid, isOneGID := strings.CutPrefix(group, ":")
	switch {
	case domain == "*":
		return forEveryone
	case domain == user.Name, !isGroup && isInRange(domain, user.UID):
		return forUser
	case !isGroup:
		return forOthers
	case isOneGID && user.InGroup(gid), isInRange(group, user.GID), !strings.Contains(group, ":") && user.InGroup(group):
		return forGroup
	}
	return forOthers
}

// isInRange reports whether a number lies in MIN:MAX, is at least MIN in MIN:, or is the one in :ID.
func isInRange(text string, id int) bool {
	from, to, isRange := strings.Cut(text, ":")
	lowest, lowErr := strconv.Atoi(cmp.Or(from, to))
	highest, highErr := strconv.Atoi(to)
	return isRange && lowErr == nil && id >= lowest && (to == "" || (highErr == nil && id <= highest))
}
