package network

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"krikri/modules/internal/logins"
	"krikri/modules/sdk"
)

type gitParams struct {
	Repo             string    `arg:"repo,required" aliases:"name" doc:"The repository's address. A login in an HTTP URL stays off command lines, and is stored in the checkout as in Ansible."`
	Dest             string    `arg:"dest,path" doc:"The directory of the checkout. It is needed unless clone is false."`
	Version          string    `arg:"version" default:"HEAD" doc:"A branch, tag or commit."`
	Remote           string    `arg:"remote" default:"origin" doc:"The remote's name."`
	Refspec          string    `arg:"refspec" doc:"A further refspec to fetch."`
	Reference        string    `arg:"reference" doc:"A local repository to borrow objects from."`
	Force            bool      `arg:"force" default:"false" doc:"Discard changes to tracked files."`
	Depth            int       `arg:"depth" doc:"Fetch only this many commits."`
	Clone            bool      `arg:"clone" default:"true" doc:"Clone if there is no checkout."`
	Update           bool      `arg:"update" default:"true" doc:"Update a checkout that is there."`
	Bare             bool      `arg:"bare" default:"false" doc:"Keep a repository with no working files."`
	Recursive        bool      `arg:"recursive" default:"true" doc:"Check out submodules too."`
	SingleBranch     bool      `arg:"single_branch" default:"false" doc:"Clone only the history of version."`
	TrackSubmodules  bool      `arg:"track_submodules" default:"false" doc:"Move each submodule to the tip of its branch."`
	VerifyCommit     bool      `arg:"verify_commit" default:"false" doc:"Demand a valid GPG signature on version."`
	GPGAllowlist     []string  `arg:"gpg_allowlist" aliases:"gpg_whitelist" default:"" doc:"The fingerprints of the keys that may have made it."`
	AcceptHostkey    bool      `arg:"accept_hostkey" default:"false" doc:"Accept any SSH host key."`
	AcceptNewHostkey bool      `arg:"accept_newhostkey" default:"false" doc:"Accept the SSH key of a host that is not yet known."`
	KeyFile          string    `arg:"key_file,path" doc:"The private key for SSH."`
	SSHOpts          string    `arg:"ssh_opts" doc:"Further options for ssh."`
	Executable       string    `arg:"executable,path" doc:"The git program."`
	Umask            sdk.Value `arg:"umask" doc:"The umask to work under, in octal."`
	Archive          string    `arg:"archive,path" doc:"A .zip, .tar, .tar.gz or .tgz file to export the version to."`
	ArchivePrefix    string    `arg:"archive_prefix" doc:"What each path in that archive starts with."`
	SeparateGitDir   string    `arg:"separate_git_dir,path" doc:"Where to keep the repository, in place of dest/.git."`
}

func gitModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "ansible.builtin.git", Doc: "Keeps a git checkout at a version.", Check: true, Diff: true,
		Rules: sdk.Rules{
			MutuallyExclusive: [][]string{{"separate_git_dir", "bare"}, {"accept_hostkey", "accept_newhostkey"}},
			RequiredBy:        []sdk.RequiredBy{{Option: "archive_prefix", Needs: []string{"archive"}}},
		},
	}, git)
}

// checkout is one run of the git module.
type checkout struct {
	*sdk.Task
	*gitParams
	env []string
	// address is Repo as command lines name it, and login is what that hides, if anything.
	address string
	login   *logins.Login
	before  string
	result  *sdk.Result
}

func git(t *sdk.Task, p *gitParams) (_ *sdk.Result, err error) {
	c := &checkout{Task: t, gitParams: p, result: new(sdk.Result).Set("before", nil)}
	if p.Umask != nil {
		text, isText := p.Umask.(sdk.String)
		umask, err := strconv.ParseUint(text.Text, 8, 12)
		if !isText {
			return nil, sdk.Failf("umask must be defined as a quoted octal integer")
		} else if err != nil {
			return nil, sdk.Failf("umask must be an octal integer").With("details", "invalid literal for int() with base 8: "+sdk.Repr(text))
		}
		defer syscall.Umask(syscall.Umask(int(umask)))
	}
	if err := c.prepare(); err != nil {
		return nil, err
	}
	var after string
	switch exists := p.Dest != "" && sdk.Exists(filepath.Join(c.gitDir(), "config")); {
	case !exists && (t.Check || !p.Clone):
		c.result.Changed = true
		after, err = c.remoteCommit(c.address)
	case !exists:
		after, err = c.create()
	default:
		after, err = c.refresh()
	}
	if err != nil {
		return nil, err
	}
	c.result.Changed = c.result.Changed || after != c.before
	if c.result.Set("after", after); t.Diff && after != c.before {
		c.result.Set("diff", sdk.DictOf("prepared", c.diff(after)))
	}
	if p.Archive != "" && (c.before != "" || p.Clone) {
		err = c.export(after)
	}
	return c.result, err
}

func (c *checkout) prepare() (err error) {
	if c.Executable == "" {
		if c.Executable, err = c.FindProgram("git"); err != nil {
			return err
		}
	}
	if c.Dest == "" && c.Clone {
		return sdk.Failf("the destination directory must be specified unless clone=no")
	}
	for _, text := range []string{c.Repo, c.Version, c.Remote, c.Refspec} {
		if strings.HasPrefix(text, "-") {
			return sdk.Failf("cannot pass %q to git, which would take it for an option", text)
		}
	}
	if c.Dest != "" {
		if c.Dest, err = filepath.Abs(c.Dest); err != nil {
			return err
		}
	}
	if c.SeparateGitDir != "" {
		c.SeparateGitDir = sdk.RealPath(c.SeparateGitDir)
	}
	if repo := c.ExpandUser(c.Repo); strings.HasPrefix(repo, "/") {
		c.Repo = "file://" + repo
	}
	ssh := cmp.Or(c.Getenv("GIT_SSH_COMMAND"), sdk.JoinWords(cmp.Or(c.Getenv("GIT_SSH"), "ssh"))) + " " + c.SSHOpts
	if c.AcceptHostkey || c.AcceptNewHostkey {
		ssh += " -o StrictHostKeyChecking=" + sdk.Pick(c.AcceptHostkey, "no", "accept-new")
	}
	if ssh += " -o BatchMode=yes"; c.KeyFile != "" {
		ssh += " -i " + sdk.JoinWords(c.KeyFile) + " -o IdentitiesOnly=yes"
	}
	c.env = []string{"LC_ALL=C", "LANGUAGE=C", "GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0", "GIT_SSH_COMMAND=" + ssh}
	c.hideLogin()
	return nil
}

// gitDir follows the file that stands for a repository that is kept elsewhere.
func (c *checkout) gitDir() string {
	if c.Bare {
		return c.Dest
	}
	dir := filepath.Join(c.Dest, ".git")
	content, _ := os.ReadFile(dir)
	if elsewhere, ok := strings.CutPrefix(strings.TrimSpace(string(content)), "gitdir: "); ok {
		return sdk.Pick(filepath.IsAbs(elsewhere), elsewhere, filepath.Join(c.Dest, elsewhere))
	}
	return dir
}

func (c *checkout) command(args []string) sdk.Cmd {
	return sdk.Cmd{Argv: append([]string{c.Executable}, args...), Dir: sdk.Pick(sdk.IsDir(c.Dest), c.Dest, ""), Env: c.env, MustSucceed: true}
}

// ask returns what a command that changes nothing prints.
func (c *checkout) ask(args ...string) (string, error) {
	out, err := c.Query(c.command(args))
	if err != nil {
		return "", err
	}
	return strings.TrimRight(out.Stdout, "\n"), nil
}

func (c *checkout) has(ref string) bool {
	_, err := c.ask("rev-parse", "--quiet", "--verify", ref)
	return err == nil
}

// do runs a command that changes the checkout. If it fails, so does the task: with failure, or else with git's words.
func (c *checkout) do(failure string, args ...string) error {
	out, err := c.Exec(c.command(args))
	if err != nil && out != nil && failure != "" {
		failed := out.Failure()
		failed.Msg = strings.Replace(failure, "%s", out.Stdout+" "+out.Stderr, 1)
		return failed
	}
	return err
}

// refresh brings a checkout that exists up to date, and returns its commit.
func (c *checkout) refresh() (after string, err error) {
	if c.SeparateGitDir != "" && sdk.RealPath(c.gitDir()) != c.SeparateGitDir {
		if err := c.moveGitDir(); err != nil {
			return "", err
		}
	}
	if c.before, _ = c.ask("rev-parse", "--quiet", "--verify", "HEAD"); c.before != "" {
		c.result.Set("before", c.before)
	}
	if !c.Update {
		return c.before, nil
	}
	if err := c.discardChanges(); err != nil {
		return "", err
	}
	address, err := c.ask("ls-remote", "--get-url", c.Remote)
	if err != nil {
		return "", err
	}
	moved := filepath.Clean(address) != filepath.Clean(c.Repo)
	if moved && address != c.Remote { // the address may only seem to differ, through url.*.insteadOf
		written, _ := c.ask("config", "--get", "remote."+c.Remote+".url")
		moved = written != c.Repo
	}
	c.result.Set("remote_url_changed", moved)
	if c.result.Changed = c.result.Changed || moved; c.Check {
		return c.remoteCommit(c.address)
	}
	if moved {
		err := c.storeLogin(func() error {
			return c.do("Failed to set a new url "+c.address+" for "+c.Remote+": %s", "remote", sdk.Pick(address == c.Remote, "add", "set-url"), c.Remote, c.address)
		})
		if err != nil {
			return "", err
		}
	}
	if err := c.fetch(); err != nil {
		return "", err
	}
	return c.settle()
}

func (c *checkout) moveGitDir() error {
	if sdk.Exists(c.SeparateGitDir) {
		return sdk.Failf("Separate-git-dir path %s already exists.", c.SeparateGitDir)
	}
	c.result.Changed = true
	c.result.Set("git_dir_before", c.gitDir()).Set("git_dir_now", c.SeparateGitDir)
	return c.Change(func() error { return c.do("", "init", "--quiet", "--separate-git-dir="+c.SeparateGitDir) })
}

func (c *checkout) discardChanges() error {
	if c.Bare {
		return nil
	}
	changes, err := c.ask("status", "--porcelain", "--untracked-files=no")
	if err != nil || changes == "" {
		return err
	}
	if !c.Force {
		return c.result.Failf("Local modifications exist in the destination: %s (force=no).", c.Dest)
	}
	c.result.Changed = true
	return c.Change(func() error {
		c.result.Msgf("Local modifications exist in the destination: %s", c.Dest)
		return c.do("", "reset", "--hard", "HEAD")
	})
}

// diff fetches nothing, so in check mode it can show only a commit that is already here.
func (c *checkout) diff(after string) string {
	if c.before == "" {
		return ">> Newly checked out " + after
	}
	text, err := c.ask("diff", c.before, after)
	if err != nil {
		return ">> Failed to get proper diff between " + c.before + " and " + after
	} else if text == "" {
		return ">> No visual differences between " + c.before + " and " + after
	}
	return text + "\n"
}

func (c *checkout) export(commit string) error {
	format := ""
	for _, known := range []string{"zip", "tar", "tar.gz", "tgz"} {
		if strings.HasSuffix(c.Archive, "."+known) {
			format = known
		}
	}
	if format == "" {
		return sdk.Failf("Unable to get file extension from archive file name : %s", c.Archive).
			With("details", "Please specify archive as filename with extension. File extension can be one of ['tar', 'tar.gz', 'zip', 'tgz']")
	}
	if c.Check && c.result.Changed {
		return nil
	}
	file, err := c.TempFile()
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := c.ask("archive", "--format", format, "--output", file.Name(), "--prefix="+c.ArchivePrefix, commit); err != nil {
		return sdk.Failf("Failed to perform archive operation").With("details", err.Error())
	}
	made, err := sdk.Checksum(file.Name(), "sha256")
	if had, _ := sdk.Checksum(c.Archive, "sha256"); err != nil || had == made {
		return err
	}
	c.result.Changed = true
	return c.Change(func() error { return c.WriteFile(c.Archive, file, sdk.Write{}) })
}
