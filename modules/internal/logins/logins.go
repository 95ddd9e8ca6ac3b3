// Package logins keeps the user and password of a URL off command lines, which every user of
// a host can read. The user counts as secret too, since a token often stands in its place.
package logins

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// withLogin matches a URL's scheme, login and host.
var withLogin = regexp.MustCompile(`(https?://)([^/?#\s]+)@([^/?#@\s]+)`)

// Present reports whether text holds an HTTP URL with a login.
func Present(text string) bool { return withLogin.MatchString(text) }

// Login is the start of a URL that has one.
type Login struct {
	scheme, userinfo, host string
}

// Find returns the login of the first HTTP URL in text.
func Find(text string) (Login, bool) {
	match := withLogin.FindStringSubmatch(text)
	if match == nil {
		return Login{}, false
	}
	return Login{match[1], match[2], match[3]}, true
}

// Site is the start of the URL without the login.
func (l Login) Site() string { return l.scheme + l.host }

// Plain is the start of the URL as it was written.
func (l Login) Plain() string { return l.scheme + l.userinfo + "@" + l.host }

// Hidden is the start of the URL with a fixed word for the login.
func (l Login) Hidden() string { return l.scheme + "login-hidden-by-krikri@" + l.host }

// Hide returns text with the Hidden form in place of the Plain one.
func (l Login) Hide(text string) string { return strings.ReplaceAll(text, l.Plain(), l.Hidden()) }

// GitEnv returns the variables with which git takes both forms of each login for the bare site,
// and gets the login from a credential helper. Git would otherwise put the whole URL on the
// command line of its transport, even one that it has read from a file.
//
// The settings travel as those of git -c do, since GIT_CONFIG_COUNT needs git 2.31.
func GitEnv(getenv func(string) string, logins ...Login) (env []string) {
	if len(logins) == 0 {
		return nil
	}
	var settings []string
	for i, l := range logins {
		variable := fmt.Sprintf("KRIKRI_GIT_LOGIN_%d", i)
		section := "credential." + l.Site()
		helper := section + `.helper=!answer() { [ "$1" != get ] || printf '%s\n' "$` + variable + `"; }; answer`
		user, password, hasPassword := strings.Cut(l.userinfo, ":")
		env = append(env, variable+"=username="+unescape(user)+"\npassword="+unescape(password))
		settings = append(settings, "url."+l.Site()+".insteadOf="+l.Plain(), "url."+l.Site()+".insteadOf="+l.Hidden())
		if hasPassword {
			// An empty helper sets the host's own aside.
			settings = append(settings, section+".helper=", helper)
			continue
		}
		// The host's own helpers may know this user's password. If none does, the user is a token.
		settings = append(settings, section+".username="+unescape(user))
		if getenv("GIT_ASKPASS") == "" {
			settings = append(settings, helper)
		}
	}
	parameters := []string{getenv("GIT_CONFIG_PARAMETERS")}
	for _, setting := range settings {
		parameters = append(parameters, "'"+strings.ReplaceAll(setting, "'", `'\''`)+"'")
	}
	return append(env, "GIT_CONFIG_PARAMETERS="+strings.TrimSpace(strings.Join(parameters, " ")))
}

// unescape leaves text with a stray % as it is, as git does.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}
