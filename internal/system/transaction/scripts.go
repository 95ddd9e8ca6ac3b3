package transaction

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

var (
	shells   = []string{"sh", "dash", "bash", "ash", "ksh", "zsh"}
	starters = regexp.MustCompile(`(^|[\s/;&|(])(apt|apt-get|aptitude|dnf|yum|rpm|apk|pacman|zypper|` + strings.Join(programs, "|") + `)($|\s)`)
)

// IsNamedIn reports whether a command's words name a program that can start a transaction.
func IsNamedIn(argv []string) bool { return slices.ContainsFunc(argv, starters.MatchString) }

// AwaitLast is Await for a group that is then to be killed. It stops the scripts that wait for a
// transaction, so that they start nothing after it.
func AwaitLast(group int) {
	stopped := map[int]bool{}
	for {
		members := membersOf([]int{group})
		if !slices.ContainsFunc(members, process.isInTransaction) {
			break
		}
		for _, script := range waitingScripts(members) {
			stopped[script.id] = true
			_ = syscall.Kill(script.id, syscall.SIGSTOP) // it may have ended, or be another user's
		}
		time.Sleep(pollInterval)
	}
	// One of them may lie outside the group, and would then stay for ever.
	for _, p := range membersOf([]int{group}) {
		if stopped[p.id] {
			_ = syscall.Kill(p.id, syscall.SIGKILL)
		}
	}
}

// waitingScripts returns the shells that a transaction runs under. A package's own script is none of
// them, nor is a shell that reads the transaction's output, which would be held up with it.
func waitingScripts(members []process) (scripts []process) {
	byID := map[int]process{}
	for _, p := range members {
		byID[p.id] = p
	}
	for _, p := range members {
		if !p.isInTransaction() {
			continue
		}
		var above []process
		for parent, isMember := byID[p.parent]; isMember; parent, isMember = byID[parent.parent] {
			above = append(above, parent)
		}
		if !slices.ContainsFunc(above, process.isInTransaction) {
			scripts = append(scripts, slices.DeleteFunc(above, func(p process) bool { return !slices.Contains(shells, p.name) || p.readsPipe() })...)
		}
	}
	return scripts
}

// readsPipe reports whether a process has a pipe open for reading, besides its standard input.
func (p process) readsPipe() bool {
	dir := "/proc/" + strconv.Itoa(p.id) + "/fd/"
	descriptors, _ := os.ReadDir(dir)
	return slices.ContainsFunc(descriptors, func(descriptor os.DirEntry) bool {
		target, _ := os.Readlink(dir + descriptor.Name())
		link, err := descriptor.Info()
		return descriptor.Name() != "0" && strings.HasPrefix(target, "pipe:") && err == nil && link.Mode()&0o400 != 0
	})
}
