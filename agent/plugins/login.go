package plugins

import (
	"os"
	"slices"
	"strconv"
	"sync"

	"krikri/agent/plugins/pam"
	"krikri/internal/ansible/become"
)

// logins keeps what a login over SSH would give the tasks of a run. Ansible stays logged in,
// so it is read once, and again when the play resets the connection.
type logins struct {
	mu      sync.Mutex
	current *login
}

// A login is the start of a way. nil stands for the local connection, which has none.
type login struct {
	session *pam.Session
	// changesNothing is set if the agent's own user gets the agent's environment from it.
	changesNothing bool
}

// of returns the login that a way starts with.
func (l *logins) of(way become.Way) *login {
	if !way.Remote {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == nil {
		session := pam.Read("", "sshd")
		own := ownEnvironment()
		isNew := func(entry string) bool { return !slices.Contains(own, entry) }
		l.current = &login{session, len(own.only(isProxy)) == 0 && !slices.ContainsFunc(session.Environment(), isNew)}
	}
	return l.current
}

func (l *logins) reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.current = nil
}

// settings returns the login's PAM session, which is nil if there is no login.
func (l *login) settings() *pam.Session {
	if l == nil {
		return nil
	}
	return l.session
}

// plainKey returns the slot of the agent's own user, where no limit applies to it.
func (l *login) plainKey() slotKey {
	return slotKey{way: become.Way{Remote: l != nil && !l.changesNothing}}
}

// keyFor returns the slot of a user, or of the agent's own for "".
func (l *login) keyFor(user string, way become.Way) slotKey {
	switch {
	case user != "":
		return slotKey{user, way}
	case l.settings().HasLimits():
		return slotKey{strconv.Itoa(os.Geteuid()), become.Way{Tool: become.NoTool, Remote: true}}
	}
	return l.plainKey()
}

// inherited returns what tasks of the agent's own user have of the agent's environment. The
// agent's proxy leads to its controller, and a login would know nothing of it.
func (l *login) inherited() environment {
	if l == nil {
		return ownEnvironment()
	}
	return ownEnvironment().only(func(name string) bool { return !isProxy(name) })
}

// agentsEnvironment is what a task has as the agent's own user, with no become.
func (l *login) agentsEnvironment() environment {
	return append(l.inherited(), l.settings().Environment()...)
}

// environmentOf is what a task has as a user, with no become. Another user has nothing
// of the agent's environment but its locale.
func (l *login) environmentOf(a *account) environment {
	if a.isAgents() {
		return l.agentsEnvironment()
	}
	usual := environment{"PATH=" + securePath, "MAIL=/var/mail/" + a.name}
	return slices.Concat(ownEnvironment().only(isLocale), a.identityVariables(), usual, l.settings().Environment())
}
