package plugins

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"syscall"

	"krikri/agent/plugins/pam"
	"krikri/internal/ansible/become"
	"krikri/internal/py/shlex"
	"krikri/protocol/module"
)

// A persona is a user whom a plugin runs as, with the way in which it gets there.
type persona struct {
	*account
	way become.Way
	// from is the user whom the way starts from, and agent the agent's own.
	from, agent *account
	login       *login
	// tool is the PAM session of sudo or doas, or nil if the way has neither.
	tool *pam.Session
	// limits is what the login and the tool set. su, which is the host's own, adds its own.
	limits pam.Limits
}

// newPersona looks up the accounts that a way involves.
func newPersona(ctx context.Context, user string, way become.Way, login *login) (*persona, error) {
	target, err := lookUp(ctx, user)
	if err != nil {
		return nil, err
	}
	p := &persona{account: target, way: way, agent: target, login: login, tool: sessionOf(way)}
	if !target.isAgents() {
		if os.Geteuid() != 0 {
			return nil, fmt.Errorf("cannot become %q: the agent runs as user %d, and only root can become another user. "+
				"Run the agent as root, or drop become and remote_user from the task", user, os.Geteuid())
		}
		if p.agent, err = lookUp(ctx, strconv.Itoa(os.Geteuid())); err != nil {
			return nil, err
		}
	}
	p.from = p.agent
	// Nobody logs in as remote_user, so a task that becomes another can do without it.
	if way.From != "" {
		from, err := lookUp(ctx, way.From)
		if err == nil {
			p.from = from
		} else if !errors.Is(err, errNoSuchUser) {
			return nil, err
		}
	}
	return p, p.findLimits(ctx)
}

// sessionOf reads the PAM settings of a way's tool.
func sessionOf(way become.Way) *pam.Session {
	switch {
	case way.Tool == become.Doas:
		return pam.Read("", "doas")
	case way.Tool == become.NoTool:
		return nil
	case way.Login:
		return pam.Read("", "sudo-i", "sudo")
	}
	return pam.Read("", "sudo")
}

// toolsTarget returns the user whom the tool leads to. Where su follows, that is root.
func (p *persona) toolsTarget() *account {
	if p.way.Su {
		return p.agent
	}
	return p.account
}

// findLimits lays the limits of the tool over those of the login.
func (p *persona) findLimits(ctx context.Context) error {
	loggedIn := p.from
	if p.way.Tool == become.NoTool && !p.way.Su {
		loggedIn = p.account
	}
	ofLogin, err := loggedIn.limitsIn(ctx, p.login.settings())
	if err != nil {
		return err
	}
	ofTool, err := p.toolsTarget().limitsIn(ctx, p.tool)
	p.limits = pam.Limits{}
	maps.Copy(p.limits, ofLogin)
	maps.Copy(p.limits, ofTool)
	return err
}

// same reports whether one plugin can serve both personas.
func (p *persona) same(other *persona) bool {
	sameSessions := maps.Equal(p.limits, other.limits) && slices.Equal(p.environment(), other.environment())
	return p.account.same(other.account) && p.from.same(other.from) && sameSessions
}

// isPlainAgent reports whether the plugin of the agent's own user is all that p asks for.
func (p *persona) isPlainAgent() bool {
	hasFlags := p.way != become.Way{From: p.way.From, Tool: p.way.Tool, Remote: p.way.Remote}
	hasSettings := len(p.limits) > 0 || len(p.tool.Environment()) > 0
	return p.isAgents() && p.from.isAgents() && !hasFlags && !hasSettings
}

// credential returns the ids that the first process takes. It is nil if it keeps the agent's.
func (p *persona) credential() *syscall.Credential {
	if p.isAgents() || p.way.Su {
		return nil
	}
	return &syscall.Credential{Uid: uint32(p.uid), Gid: uint32(p.gid), Groups: p.groups}
}

// placed returns a call with the working folder that the way leads to.
func (p *persona) placed(call *module.Call) *module.Call {
	placed := *call
	switch {
	case p.way.IsLogin():
		// The plugin has just been started, and is where the login has left it.
		placed.Dir = "."
	case call.Dir == "" && !p.from.isAgents():
		placed.Dir = p.from.home
	}
	return &placed
}

// throughShell returns a command line that has the user's shell start a plugin, with some
// variables that a login must not clear. su is the host's own, so PAM acts as it is set up to.
//
// A profile may print, or read. So the plugin's standard output, on which it announces its
// socket, is set aside as descriptor 7 until the plugin starts.
func (p *persona) throughShell(plugin []string, variables environment) []string {
	start := "exec " + shlex.Join(slices.Concat([]string{"/usr/bin/env"}, variables, plugin)) + " >&7 7>&-"
	// The user's shell need not know the redirections of sh.
	command := "exec /bin/sh -c " + shlex.Quote(start)
	const setAside = `exec "$@" 7>&1 >&2 </dev/null`
	if !p.way.Su {
		return []string{"/bin/sh", "-c", `cd "$HOME" 2>/dev/null; ` + setAside, "sh", p.shell, "-l", "-c", command}
	}
	argv := []string{"/bin/sh", "-c", setAside, "sh", "su"}
	if p.way.SuLogin {
		argv = append(argv, "-l")
	} else if p.way.SuKeepAll {
		argv = append(argv, "-m")
	}
	if p.way.SuShell != "" {
		argv = append(argv, "-s", p.way.SuShell)
	}
	return append(argv, "-c", command, "--", p.name)
}
