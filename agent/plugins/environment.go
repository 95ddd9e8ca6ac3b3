package plugins

import (
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"krikri/internal/ansible/become"
)

const (
	// securePath is the PATH that sudo gives, and doasPath the one that doas gives.
	securePath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	doasPath   = "/bin:/sbin:/usr/bin:/usr/sbin:/usr/local/bin:/usr/local/sbin"
)

// An environment is a list of NAME=value. Of two entries for a name, the later holds.
type environment []string

// only returns the entries whose names pass a test.
func (e environment) only(wanted func(name string) bool) environment {
	return slices.DeleteFunc(slices.Clone(e), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !wanted(name)
	})
}

// ownEnvironment is the agent's, with what a login would set and systemd does not.
func ownEnvironment() environment {
	env := environment(os.Environ()).only(func(name string) bool { return name != "NOTIFY_SOCKET" })
	defaults := environment{"PATH=" + securePath}
	if os.Getenv("HOME") == "" || os.Getenv("USER") == "" || os.Getenv("LOGNAME") == "" {
		if me, err := user.LookupId(strconv.Itoa(os.Geteuid())); err == nil {
			defaults = append(defaults, "HOME="+me.HomeDir, "USER="+me.Username, "LOGNAME="+me.Username)
		}
	}
	return append(defaults, env...)
}

func (a *account) identityVariables() environment {
	return environment{"HOME=" + a.home, "USER=" + a.name, "LOGNAME=" + a.name, "SHELL=" + a.shell}
}

// environment is what the persona's tool leaves for the next program.
func (p *persona) environment() environment {
	target := p.toolsTarget()
	switch {
	case p.way.Tool == become.Sudo:
		return p.sudoEnvironment(target)
	case p.way.Tool == become.Doas:
		return slices.Concat(p.carriedTo(target), target.identityVariables(), environment{"PATH=" + doasPath, "DOAS_USER=" + p.from.name})
	case p.way.Su:
		return p.login.environmentOf(p.from).only(isForTasks)
	}
	return p.login.environmentOf(p.account)
}

// carriedTo returns what a tool with no flags keeps, over the variables of its own PAM session.
// The agent's own user keeps what it has from the agent, and from its own login.
func (p *persona) carriedTo(target *account) environment {
	kept := p.login.environmentOf(p.from)
	switch {
	case !target.isAgents() || p.way.UsesShell():
		kept = kept.only(isLocale)
	case !p.from.isAgents():
		kept = append(p.login.inherited(), kept.only(isLocale)...)
	}
	return slices.Concat(p.tool.Environment(), kept)
}

// sudoEnvironment follows sudo with its usual settings, env_reset and secure_path.
func (p *persona) sudoEnvironment(target *account) environment {
	before := p.login.environmentOf(p.from).only(isForTasks)
	env := slices.Concat(p.carriedTo(target), target.identityVariables())
	if p.way.KeepAll {
		env = slices.Concat(env, before.only(isSafeToKeep), environment{"USER=" + target.name, "LOGNAME=" + target.name})
	} else {
		env = append(env, "MAIL=/var/mail/"+target.name)
	}
	env = append(env, "PATH="+securePath)

	listed := strings.Split(p.way.Keep, ",")
	env = append(env, before.only(func(name string) bool { return slices.Contains(listed, name) })...)
	if p.way.SetHome || p.way.Login {
		env = append(env, "HOME="+target.home)
	}
	return append(env, "SUDO_USER="+p.from.name, "SUDO_UID="+strconv.Itoa(p.from.uid), "SUDO_GID="+strconv.Itoa(p.from.gid))
}

func isLocale(name string) bool {
	return strings.HasPrefix(name, "LC_") || slices.Contains([]string{"LANG", "LANGUAGE", "TZ", "TERM"}, name)
}

func isProxy(name string) bool {
	return slices.Contains([]string{"http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy"}, strings.ToLower(name))
}

// isForTasks reports whether a variable is not one of the agent's own settings.
func isForTasks(name string) bool { return !strings.HasPrefix(name, "KRIKRI_") }

// isSafeToKeep reports whether sudo -E keeps a variable. It drops those that change which
// code a program loads.
func isSafeToKeep(name string) bool {
	switch name {
	case "BASH_ENV", "BASHOPTS", "CDPATH", "ENV", "FPATH", "GLOBIGNORE", "HOSTALIASES", "IFS", "JAVA_TOOL_OPTIONS", "LOCALDOMAIN",
		"NLSPATH", "NULLCMD", "PATH_LOCALE", "PERL5DB", "PERL5LIB", "PERL5OPT", "PERLIO_DEBUG", "PERLLIB", "PS4", "PYTHONHOME",
		"PYTHONINSPECT", "PYTHONPATH", "PYTHONUSERBASE", "READNULLCMD", "RES_OPTIONS", "RUBYLIB", "RUBYOPT", "SHELLOPTS",
		"TERMCAP", "TERMINFO", "TERMINFO_DIRS", "TERMPATH", "TMPPREFIX", "ZDOTDIR":
		return false
	}
	return !strings.HasPrefix(name, "LD_") && !strings.HasPrefix(name, "BASH_FUNC_")
}
