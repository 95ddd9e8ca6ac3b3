package packages

import (
	"slices"
	"strings"

	"krikri/modules/internal/logins"
	"krikri/modules/sdk"
)

// pipURLOption returns the long name of one of pip's options that take a URL, and otherwise "".
// As pip does, it takes the start of a long name for the whole.
func pipURLOption(written string) string {
	for _, long := range []string{"--index-url", "--extra-index-url", "--proxy", "--find-links", "--editable", "--requirement", "--constraint"} {
		if len(written) > len("--e") && strings.HasPrefix(long, written) {
			return long
		}
	}
	return map[string]string{"-i": "--index-url", "-f": "--find-links", "-e": "--editable", "-r": "--requirement", "-c": "--constraint"}[written]
}

// pipArgument is a pipURLOption with its value, or any other word as a value alone.
type pipArgument struct {
	option, value string
	words         []string // as it was written
}

// nextPipArgument reads the argument that words start with.
func nextPipArgument(words []string) pipArgument {
	word := words[0]
	name, value, _ := strings.Cut(word, "=")
	switch {
	case pipURLOption(word) != "" && len(words) > 1:
		return pipArgument{pipURLOption(word), words[1], words[:2]}
	case pipURLOption(name) != "":
		return pipArgument{pipURLOption(name), value, words[:1]}
	case len(word) > 2 && pipURLOption(word[:2]) != "":
		return pipArgument{pipURLOption(word[:2]), word[2:], words[:1]}
	}
	return pipArgument{"", word, words[:1]}
}

// hideLogins takes the URLs that have a login off pip's command line. The index and the proxy
// go to its environment, since a requirements file has no proxy, and an index there drops the
// extra ones. The rest goes to a requirements file.
func (p *pip) hideLogins(c sdk.Cmd, wanted []requirement) sdk.Cmd {
	words := c.Argv
	c.Argv = nil
	readsEnv := !slices.Contains(words, "--isolated")
	var forGit []logins.Login
	fileAt := 0
	for len(words) > 0 {
		a := nextPipArgument(words)
		words = words[len(a.words):]
		login, hasLogin := logins.Find(a.value)
		sharesSite := func(other logins.Login) bool { return other.Site() == login.Site() && other != login }
		isThis := func(r requirement) bool { return r.String() == a.value }
		line := a.value
		switch {
		case a.option == "--proxy" && strings.Contains(a.value, "@") && readsEnv:
			c.Env = append(c.Env, "PIP_PROXY="+a.value)
			continue
		case a.option == "--index-url" && hasLogin && readsEnv:
			c.Env = append(c.Env, "PIP_INDEX_URL="+a.value)
			continue
		case !hasLogin || a.option == "--proxy" || a.option == "--index-url" || (a.option == "" && !slices.ContainsFunc(wanted, isThis)):
			c.Argv = append(c.Argv, a.words...)
			continue
		case a.option != "":
			line = sdk.JoinWords(a.option, a.value)
		case strings.Contains(a.value, "git+http") && !slices.ContainsFunc(forGit, sharesSite):
			// pip gives the URL to git on a command line.
			forGit = append(forGit, login)
			line = login.Hide(a.value)
		}
		if c.Secret == "" {
			fileAt = len(c.Argv)
		}
		c.Secret += line + "\n"
	}
	if c.Secret != "" {
		c.Argv = slices.Insert(c.Argv, fileAt, "-r", sdk.SecretPath)
	}
	c.Env = append(c.Env, logins.GitEnv(p.t.Getenv, forGit...)...)
	return c
}
