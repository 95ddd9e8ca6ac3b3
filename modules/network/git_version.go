package network

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"krikri/modules/sdk"
)

// remoteRef returns the commit of a branch (-h) or tag (-t) in another repository, or "".
func (c *checkout) remoteRef(repo, kind, name string) (commit string, err error) {
	ref := sdk.Pick(kind == "-h", "refs/heads/", "refs/tags/") + name
	args := []string{"ls-remote", repo, kind, ref}
	if kind == "-t" {
		args = append(args, ref+"^{}")
	}
	listing, err := c.ask(args...)
	for line := range strings.Lines(listing) {
		if fields := strings.Fields(line); len(fields) == 2 && strings.TrimSuffix(fields[1], "^{}") == ref {
			commit = fields[0] // an annotated tag's commit comes after the tag itself
		}
	}
	return commit, err
}

// remoteCommit returns what version stands for in another repository.
func (c *checkout) remoteCommit(repo string) (string, error) {
	name := c.Version
	if name == "HEAD" {
		if name = c.headBranch(); name == "" {
			listing, err := c.ask("ls-remote", repo, "HEAD")
			commit, _, _ := strings.Cut(listing, "\t")
			if err == nil && commit == "" {
				err = sdk.Failf("Could not determine remote revision for %s", c.Version)
			}
			return commit, err
		}
	}
	for _, kind := range []string{"-h", "-t"} {
		if commit, err := c.remoteRef(repo, kind, name); commit != "" || err != nil {
			return commit, err
		}
	}
	return sdk.Pick(strings.HasPrefix(c.before, name), c.before, name), nil
}

// headBranch is what the version HEAD means: the checkout's branch, or else the
// remote's default one. It is "" where there is neither.
func (c *checkout) headBranch() string {
	if c.Dest == "" || !sdk.Exists(filepath.Join(c.gitDir(), "config")) {
		return ""
	}
	if ref, _ := c.ask("symbolic-ref", "--quiet", "HEAD"); ref != "" {
		return strings.TrimPrefix(ref, "refs/heads/")
	}
	ref, _ := c.ask("symbolic-ref", "--quiet", c.tracking("HEAD"))
	return strings.TrimPrefix(ref, c.tracking(""))
}

func (c *checkout) tracking(branch string) string { return "refs/remotes/" + c.Remote + "/" + branch }

// create clones, and returns the commit that it checked out.
func (c *checkout) create() (string, error) {
	named, err := c.remoteRef(c.address, "-h", c.Version)
	if named == "" && err == nil && c.Version != "HEAD" && (c.Depth > 0 || c.SingleBranch) {
		named, err = c.remoteRef(c.address, "-t", c.Version)
	}
	if err != nil {
		return "", err
	}
	args := append([]string{"clone"}, sdk.Pick(c.Bare, []string{"--bare"}, []string{"--origin", c.Remote})...)
	if c.Depth > 0 && (named != "" || c.Version == "HEAD" || c.Refspec != "") {
		args = append(args, "--depth", strconv.Itoa(c.Depth))
	} else if c.Depth > 0 {
		c.Warnf("Ignoring depth argument. Shallow clones are only available for HEAD, branches, tags or in combination with refspec.")
	}
	if c.SingleBranch {
		args = append(args, "--single-branch")
	}
	if named != "" && (c.Depth > 0 || c.SingleBranch) {
		args = append(args, "--branch", c.Version)
	}
	if c.Reference != "" {
		args = append(args, "--reference", c.Reference)
	}
	if c.SeparateGitDir != "" {
		args = append(args, "--separate-git-dir="+c.SeparateGitDir)
	}
	if err := c.Change(func() error { return os.MkdirAll(filepath.Dir(c.Dest), 0o777) }); err != nil {
		return "", err
	}
	err = c.storeLogin(func() error { return c.do("", append(args, c.address, c.Dest)...) })
	if err == nil && c.Bare && c.Remote != "origin" {
		err = c.storeLogin(func() error { return c.do("", "remote", "add", c.Remote, c.address) })
	}
	if err == nil && c.Refspec != "" {
		err = c.do("", slices.Concat([]string{"fetch"}, c.depthOption(), []string{c.Remote, c.Refspec})...)
	}
	if err != nil {
		return "", err
	}
	return c.settle()
}

func (c *checkout) depthOption() []string {
	return sdk.Pick(c.Depth > 0, []string{"--depth", strconv.Itoa(c.Depth)}, nil)
}

func (c *checkout) fetch() error {
	refspecs, err := c.shallowRefspecs()
	if err != nil {
		return err
	}
	args := []string{"fetch"}
	switch {
	case refspecs != nil:
		args = append(args, c.depthOption()...)
	case c.Bare:
		refspecs = []string{"+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"}
	default:
		args = append(args, "--tags")
	}
	if c.Refspec != "" {
		refspecs = append(refspecs, c.Refspec)
	}
	if c.Force {
		args = append(args, "--force")
	}
	return c.do("Failed to download remote objects and refs: %s", slices.Concat(args, []string{c.Remote}, refspecs)...)
}

// shallowRefspecs names just the version, or returns nil if all must be fetched.
func (c *checkout) shallowRefspecs() ([]string, error) {
	if c.Depth == 0 {
		return nil, nil
	}
	name := c.Version
	if name == "HEAD" {
		if name = c.headBranch(); name == "" {
			return []string{"+HEAD:" + c.tracking("HEAD")}, nil
		}
	}
	if commit, err := c.remoteRef(c.Remote, "-h", name); commit != "" || err != nil {
		return []string{"+refs/heads/" + name + ":" + sdk.Pick(c.Bare, "refs/heads/"+name, c.tracking(name))}, err
	}
	if commit, err := c.remoteRef(c.Remote, "-t", name); commit != "" || err != nil {
		return []string{"+refs/tags/" + name + ":refs/tags/" + name}, err
	}
	return sdk.Pick(c.Refspec != "", []string{}, nil), nil
}

// settle checks out the version from what has been fetched, and returns its commit.
func (c *checkout) settle() (string, error) {
	branch, target := c.Version, c.Version
	if branch == "HEAD" && !c.Bare {
		branch = cmp.Or(c.headBranch(), branch)
	}
	tracked := !c.Bare && c.has(c.tracking(branch))
	if tracked {
		target = c.tracking(branch)
	}
	// A signature is checked before any of the version's files are in place.
	if c.VerifyCommit {
		if err := c.verify(target); err != nil {
			return "", err
		}
	}
	var err error
	switch {
	case c.Bare:
	case tracked && branch != "HEAD":
		err = c.do("Failed to checkout branch "+branch, "checkout", "--force", "-B", branch, target, "--")
	default:
		err = c.do("Failed to checkout "+c.Version, "checkout", "--force", target)
	}
	if err == nil && c.Recursive && !c.Bare && sdk.Exists(filepath.Join(c.Dest, ".gitmodules")) {
		err = c.withoutLogin(c.updateSubmodules)
	}
	if err != nil {
		return "", err
	}
	return c.ask("rev-parse", "HEAD")
}

func (c *checkout) verify(target string) error {
	kind, _ := c.ask("cat-file", "-t", target)
	out, err := c.Query(c.command([]string{sdk.Pick(kind == "tag", "verify-tag", "verify-commit"), "--raw", target}))
	if out == nil {
		return err
	}
	r := new(sdk.Result).Set("stdout", out.Stdout).Set("stderr", out.Stderr).Set("rc", out.RC)
	if err != nil {
		return r.Failf("Failed to verify GPG signature of commit/tag \"%s\"", c.Version)
	}
	fingerprint := "None"
	for line := range strings.Lines(out.Stderr) {
		if fields := strings.Fields(line); len(fields) > 2 && fields[1] == "VALIDSIG" {
			fingerprint = fields[sdk.Pick(len(fields) > 11, 11, 2)] // the primary key's, if a subkey signed
		}
	}
	if len(c.GPGAllowlist) > 0 && !slices.Contains(c.GPGAllowlist, fingerprint) {
		return r.Failf("The gpg_allowlist does not include the public key \"%s\" for this commit", fingerprint)
	}
	return nil
}

func (c *checkout) updateSubmodules() error {
	before, _ := c.ask("submodule", "status", "--recursive")
	args := []string{"submodule", "update", "--init", "--recursive"}
	if c.TrackSubmodules {
		args = append(args, "--remote")
	}
	if c.Force {
		args = append(args, "--force")
	}
	if err := c.do("", "submodule", "sync", "--recursive"); err != nil {
		return err
	}
	if err := c.do("Failed to init/update submodules: %s", args...); err != nil {
		return err
	}
	after, err := c.ask("submodule", "status", "--recursive")
	if after != before {
		c.result.Changed = true
		c.result.Set("submodules_changed", true)
	}
	return err
}
