// Package transaction tells whether a command is in the middle of changing the host's packages or
// accounts, where a kill would leave the host broken. It judges by the command's processes, so it
// also knows a package manager that a script or a Python module has started.
package transaction

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Patience is for how long the agent waits for a transaction, before it leaves that to end by itself.
const Patience = 15 * time.Minute

// programs are in a transaction for as long as they run.
var programs = []string{
	"dpkg", "useradd", "usermod", "userdel", "groupadd", "groupmod", "groupdel", "chpasswd",
	"luseradd", "lusermod", "luserdel", "lgroupadd", "lgroupmod", "lgroupdel",
}

// files are the ends of paths that a program has open for writing only during a transaction. apt
// holds its locks while it downloads too, and its log only from the first run of dpkg to the last.
var files = []string{"/apt/term.log", "/.rpm.lock", "/apk/db/lock", "/pacman/db.lck", "/etc/.pwd.lock"}

// UnderWay reports whether there is a transaction in some process groups, or among their descendants.
func UnderWay(groups ...int) bool {
	return slices.ContainsFunc(membersOf(groups), process.isInTransaction)
}

// membersOf returns the processes of some groups, with their descendants.
func membersOf(groups []int) (members []process) {
	if len(groups) == 0 {
		return nil
	}
	children := map[int][]process{}
	for _, p := range listProcesses() {
		if slices.Contains(groups, p.group) {
			members = append(members, p)
		} else {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	for i := 0; i < len(members); i++ {
		members = append(members, children[members[i].id]...)
		delete(children, members[i].id)
	}
	return members
}

const pollInterval = 200 * time.Millisecond

// Await returns true once no transaction is UnderWay, or false if stop comes first. stop may be nil.
func Await(stop <-chan time.Time, groups ...int) bool {
	for UnderWay(groups...) {
		select {
		case <-stop:
			return false
		case <-time.After(pollInterval):
		}
	}
	return true
}

type process struct {
	id, parent, group int
	name              string
}

func listProcesses() (all []process) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if p, isAlive := readProcess(entry.Name()); isAlive {
			all = append(all, p)
		}
	}
	return all
}

// readProcess parses "ID (NAME) STATE PARENT GROUP ...", where the name may hold any character.
func readProcess(id string) (p process, isAlive bool) {
	var err error
	if p.id, err = strconv.Atoi(id); err != nil {
		return p, false
	}
	stat, _ := os.ReadFile("/proc/" + id + "/stat")
	start := bytes.IndexByte(stat, '(')
	end := bytes.LastIndexByte(stat, ')')
	fields := strings.Fields(string(stat[end+1:]))
	if start < 0 || len(fields) < 3 || fields[0] == "Z" {
		return p, false
	}
	p.name = string(stat[start+1 : end])
	p.parent, _ = strconv.Atoi(fields[1])
	p.group, _ = strconv.Atoi(fields[2])
	return p, true
}

func (p process) isInTransaction() bool {
	if slices.Contains(programs, p.name) {
		return true
	}
	dir := "/proc/" + strconv.Itoa(p.id) + "/fd/"
	descriptors, _ := os.ReadDir(dir)
	for _, descriptor := range descriptors {
		path, _ := os.Readlink(dir + descriptor.Name())
		if !slices.ContainsFunc(files, func(end string) bool { return strings.HasSuffix(path, end) }) {
			continue
		}
		// The link's mode tells how the file was opened.
		if link, err := descriptor.Info(); err == nil && link.Mode()&0o200 != 0 {
			return true
		}
	}
	return false
}
