package sdk

import (
	"strconv"
	"strings"
	"time"
)

// User is an entry of the passwd database.
type User struct {
	Name, Password     string
	UID, GID           int
	Gecos, Home, Shell string
}

// Group is an entry of the group database.
type Group struct {
	Name, Password string
	GID            int
	Members        []string
}

// getentLimit bounds the wait for a directory server.
const getentLimit = 30 * time.Second

// accountFile indexes the rows of /etc/passwd or /etc/group by name and by number.
type accountFile struct{ byName, byID map[string][]string }

func parseAccounts(content []byte) (accountFile, error) {
	file := accountFile{map[string][]string{}, map[string][]string{}}
	for line := range strings.Lines(string(content)) {
		row := strings.Split(strings.TrimSpace(line), ":")
		if len(row) < 4 || row[0] == "" || strings.ContainsAny(row[0][:1], "#+-") {
			continue
		}
		if file.byName[row[0]] == nil {
			file.byName[row[0]] = row
		}
		if file.byID[row[2]] == nil {
			file.byID[row[2]] = row
		}
	}
	return file, nil
}

// account looks in the local file, then asks getent for LDAP and the like. If getent gives
// no answer, the account may well exist, so the task changes nothing more and fails.
func (t *Task) account(database, key string, byID bool) []string {
	file, _ := Cached(t, "/etc/"+database, parseAccounts)
	if row := Pick(byID, file.byID, file.byName)[key]; row != nil {
		return row
	}
	getent, err := t.FindProgram("getent")
	if err != nil {
		getent = "/usr/bin/getent"
	}
	if key == "" || t.unanswered.Load() != nil {
		return nil
	}
	out, err := t.Query(Cmd{Argv: []string{getent, database, "--", key}, Timeout: getentLimit})
	const notFound = 2
	if err == nil && out.RC != 0 && out.RC != notFound {
		how := Pick(out.RC < 0, "was killed", "failed with exit code "+strconv.Itoa(out.RC))
		how = Pick(out.TimedOut, "gave no answer within "+getentLimit.String(), how)
		t.unanswered.Store(Failf("cannot look up %q in the %s database: getent %s. Check the host's directory service", key, database, how))
	}
	if err != nil || out.RC != 0 {
		return nil
	}
	file, _ = parseAccounts([]byte(out.Stdout))
	if _, err := strconv.Atoi(key); err == nil {
		return Pick(byID, file.byID, file.byName)[key]
	}
	for _, row := range file.byName { // a directory may answer under another spelling
		return row
	}
	return nil
}

func userOf(row []string) (User, bool) {
	if len(row) < 7 {
		return User{}, false
	}
	uid, uidErr := strconv.Atoi(row[2])
	gid, gidErr := strconv.Atoi(row[3])
	return User{row[0], row[1], uid, gid, row[4], row[5], row[6]}, uidErr == nil && gidErr == nil
}

func groupOf(row []string) (Group, bool) {
	if row == nil {
		return Group{}, false
	}
	gid, err := strconv.Atoi(row[2])
	return Group{row[0], row[1], gid, commaList(row[3])}, err == nil
}

// UserByName finds a user, local or of a directory service.
func (t *Task) UserByName(name string) (User, bool) { return userOf(t.account("passwd", name, false)) }

// UserByID finds a user, local or of a directory service.
func (t *Task) UserByID(uid int) (User, bool) {
	return userOf(t.account("passwd", strconv.Itoa(uid), true))
}

// GroupByName finds a group, local or of a directory service.
func (t *Task) GroupByName(name string) (Group, bool) {
	return groupOf(t.account("group", name, false))
}

// GroupByID finds a group, local or of a directory service.
func (t *Task) GroupByID(gid int) (Group, bool) {
	return groupOf(t.account("group", strconv.Itoa(gid), true))
}

// UserName returns a user's name, or its number if it has none.
func (t *Task) UserName(uid int) string {
	if user, ok := t.UserByID(uid); ok {
		return user.Name
	}
	return strconv.Itoa(uid)
}

// GroupName returns a group's name, or its number if it has none.
func (t *Task) GroupName(gid int) string {
	if group, ok := t.GroupByID(gid); ok {
		return group.Name
	}
	return strconv.Itoa(gid)
}
