package executor

import (
	"cmp"
	"os"
	"os/user"
	"strconv"
	"sync"

	"krikri/internal/ansible/become"
	"krikri/internal/ansible/become/resolve"
	"krikri/internal/value"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// agentsUser returns the name of the user whom the agent runs as, or "".
var agentsUser = sync.OnceValue(func() string {
	if own, err := user.LookupId(strconv.Itoa(os.Geteuid())); err == nil {
		return own.Username
	}
	return ""
})

// chooseUser works out as whom the task's modules run, and in which way they get there.
func (c *connection) chooseUser(settings *connectionSettings) error {
	eval := settings.eval
	login := settings.keyword(play.RemoteUser)
	written := settings.keyword(play.Become)
	if settings.err != nil {
		return settings.err
	}
	becomes, isBool := value.ParseBool(value.Str(written))
	if written != "" && !isBool {
		return conversionError(play.Become, value.Str(written), eval.task.Origin, "bool")
	}
	if c.local {
		login = ""
	}
	c.login = login
	c.user = login
	c.way = become.Way{Tool: become.NoTool, Remote: !c.local}
	if !becomes || eval.traits.Inside {
		// As in Ansible, a fault in become_user fails the task all the same.
		settings.keyword(play.BecomeUser)
		return settings.err
	}

	way, userSetting, refusal := resolve.Way(settings.becomeSetting)
	target := cmp.Or(settings.becomeSetting(userSetting), "root")
	switch {
	case settings.err != nil:
		return settings.err
	case refusal != nil:
		refusal.Origin = eval.task.Origin
		return refusal
	}
	// Ansible does not become the user whom it is already.
	isSameUser := target == login || (c.local && target == agentsUser())
	if isSameUser && !value.Truth(get(eval.settings().Config, "BECOME_ALLOW_SAME_USER")) {
		return nil
	}
	c.user = target
	c.way = way
	c.way.From = login
	c.way.Remote = !c.local
	return nil
}

// becomeSetting renders an option of the become method, from the strongest source that has it.
func (s *connectionSettings) becomeSetting(setting become.Setting) string {
	text, found := s.variable(setting.Vars)
	if found || s.err != nil {
		return text
	}
	text, s.err = s.eval.text(play.Keyword(setting.Keyword))
	if configured := get(s.eval.settings().Config, setting.Config); text == "" && value.Truth(configured) {
		return value.Text(configured)
	}
	return text
}

// becomes reports whether the task's modules run as another user than the login.
func (c *connection) becomes() bool { return c.user != c.login }

// runnerOf returns the user whom a call runs as, and the way there.
func (c *connection) runnerOf(call *module.Call) (string, become.Way) {
	if call.AsLogin && c.becomes() {
		return c.login, become.Way{Tool: become.NoTool, Remote: !c.local}
	}
	return c.user, c.way
}
