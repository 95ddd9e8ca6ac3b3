package network

import (
	"bytes"
	"cmp"
	"io/fs"
	"path/filepath"
	"strings"

	"krikri/modules/internal/logins"
	"krikri/modules/sdk"
)

// hideLogin sets the address that command lines name. If the repository's URL has a login,
// git gets that through its environment.
func (c *checkout) hideLogin() {
	c.address = c.Repo
	login, found := logins.Find(c.Repo)
	if !found {
		return
	}
	// These characters have a meaning of their own in git's configuration files.
	escaped := strings.NewReplacer(`;`, "%3B", `"`, "%22", `\`, "%5C").Replace(login.Plain())
	c.Repo = strings.Replace(c.Repo, login.Plain(), escaped, 1)
	login, _ = logins.Find(c.Repo)
	c.login = &login
	c.address = login.Hide(c.Repo)
	c.env = append(c.env, logins.GitEnv(c.Getenv, login)...)
}

// storeLogin runs commands that write the address to the checkout's configuration. It then
// puts the login there, as Ansible does, so that a git pull by hand works.
func (c *checkout) storeLogin(commands func() error) error {
	err := commands()
	if c.login == nil {
		return err
	}
	return cmp.Or(err, c.replaceInConfigs(c.login.Hidden(), c.login.Plain()))
}

// withoutLogin runs commands that make command lines of their own from the stored URL, as
// those for submodules do from a relative one.
func (c *checkout) withoutLogin(commands func() error) error {
	return c.storeLogin(func() error {
		if c.login != nil {
			if err := c.replaceInConfigs(c.login.Plain(), c.login.Hidden()); err != nil {
				return err
			}
		}
		return commands()
	})
}

// replaceInConfigs replaces text in the configuration of the checkout and of its submodules.
func (c *checkout) replaceInConfigs(old, replacement string) error {
	repositories := []string{c.gitDir()}
	_ = filepath.WalkDir(filepath.Join(c.gitDir(), "modules"), func(path string, entry fs.DirEntry, _ error) error {
		switch {
		case entry == nil || !entry.IsDir():
		case entry.Name() != "modules" && isRepository(filepath.Dir(path)):
			return filepath.SkipDir
		case isRepository(path):
			repositories = append(repositories, path)
		}
		return nil
	})
	for _, dir := range repositories {
		path := sdk.RealPath(filepath.Join(dir, "config"))
		if !sdk.IsFile(path) {
			continue
		}
		text, err := sdk.ReadFile(path)
		if err == nil && bytes.Contains(text, []byte(old)) {
			err = c.WriteFile(path, strings.NewReader(strings.ReplaceAll(string(text), old, replacement)), sdk.Write{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isRepository(dir string) bool { return sdk.IsFile(filepath.Join(dir, "HEAD")) }
