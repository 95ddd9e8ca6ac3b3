package catalog

import (
	"regexp"
	"slices"
	"strings"

	"krikri/internal/system/shellcalls"
	"krikri/internal/value"
)

// These match the words of one call.
var (
	restartCommand = commandPattern(
		`systemctl\s(.*\s)?(restart|reload|try-restart|reload-or-restart|reboot)\b`,
		`(service|rc-service|invoke-rc\.d)\s.+\s(restart|reload|force-reload)\b`,
		`etc/init\.d/.+\s(restart|reload|force-reload)\b`,
		`(docker|docker-compose|podman|supervisorctl|pm2|apachectl|apache2ctl|kubectl)\s(.*\s)?restart(\s|$)`,
		`nginx\s(.*\s)?-s\s+reload\b`,
		`reboot(\s|$)`,
		`shutdown\s(.*\s)?-r\b`,
	)
	writingRequest = commandPattern(
		`curl\s(.*\s)?(-X\s*|--request[\s=]+)(POST|PUT|PATCH|DELETE)\b`,
		`curl\s(.*\s)?(-d|--data|--data-binary|--data-raw|--json|-F|--form|-T|--upload-file)\s`,
	)
	readingRequest = regexp.MustCompile(`\s(-G|--get|-X\s*GET)(\s|$)`)
	// expression matches a part of a template, which may hold what a shell would take for its own syntax.
	expression = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
)

func commandPattern(commands ...string) *regexp.Regexp {
	return regexp.MustCompile(`^(\S*/)?(` + strings.Join(commands, "|") + `)`)
}

// surelyRuns reports whether a script has a command that no condition of the script, or of its template, guards.
func surelyRuns(command *regexp.Regexp, script string) bool {
	script, _, _ = strings.Cut(script, "{%")
	return slices.ContainsFunc(shellcalls.In(expression.ReplaceAllString(script, "x"), "/"), func(call shellcalls.Call) bool {
		words := strings.Join(call.Words, " ")
		return !call.IsGuarded && command.MatchString(words) && (command != writingRequest || !readingRequest.MatchString(words))
	})
}

// CommandRestarts reports whether the text of a command plainly restarts or reloads a service, or the host.
func CommandRestarts(script string) bool { return surelyRuns(restartCommand, script) }

// CommandWritesToAPI reports whether the text of a command plainly makes a request that writes.
func CommandWritesToAPI(script string) bool { return surelyRuns(writingRequest, script) }

// Restarts answers whether a task restarts or reloads something. It goes by the usual
// names of states, so that it holds for any module.
func Restarts(module string, args Args) Answer {
	if traits := Of(module); traits.Inside || traits.FreeForm {
		return No
	}
	if strings.HasSuffix(module, "docker_container") || strings.HasSuffix(module, "podman_container") {
		return args.Test("restart", func(v value.Value) bool {
			truth, _ := value.ParseBool(v)
			return truth
		})
	}
	return HasState(args, "restarted", "reloaded", "rebooted")
}

// HasState answers whether a task's state is one of some.
func HasState(args Args, states ...string) Answer {
	return args.Test("state", func(v value.Value) bool { return slices.Contains(states, value.Text(v)) })
}

// messengers names the modules of community.general that send a message each time that they run.
var messengers = []string{
	"discord", "irc", "jabber", "mail", "matrix", "mattermost", "newrelic_deployment", "pushover",
	"rocketchat", "rollbar_deployment", "sendgrid", "slack", "telegram", "twilio",
}

// WritesToAPI answers whether a task sends a request that writes, whatever the server's state is.
func WritesToAPI(module string, args Args) Answer {
	if module != Builtin+"uri" {
		return AnswerOf(slices.Contains(messengers, strings.TrimPrefix(module, "community.general.")))
	}
	return args.Test("method", func(v value.Value) bool {
		return slices.Contains([]string{"POST", "PUT", "PATCH", "DELETE"}, strings.ToUpper(value.Text(v)))
	})
}

// LeavesAlone reports whether a task only looks, waits, downloads or prepares a place.
func LeavesAlone(module string, args Args) bool {
	traits := Of(module)
	onlyTells := strings.HasSuffix(module, "_info") || strings.HasSuffix(module, "_facts")
	return onlyTells || traits.Inside || traits.Fetches || traits.RunsOnEachHost(args) == Yes
}
