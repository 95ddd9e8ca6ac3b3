package control

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/system/shellcalls"
)

// No release holds the project's .git. So the publisher answers a lookup that only reads
// it, and a copy of the project refuses any other command that needs it.

// A gitCall is a call of git that needs a repository.
type gitCall struct {
	// dir is the folder in which git starts to look for that.
	dir        string
	subcommand string
}

// asGitCall reports whether a call is one of git that needs the repository of a known folder.
func asGitCall(call shellcalls.Call) (gitCall, bool) {
	if call.Program() != "git" || slices.Contains(call.Variables, "GIT_DIR") {
		return gitCall{}, false
	}
	words := call.Words[1:]
	for len(words) > 1 && strings.HasPrefix(words[0], "-") {
		option, argument, isJoined := strings.Cut(words[0], "=")
		words = words[1:]
		if !isJoined && slices.Contains([]string{"-C", "-c", "--git-dir", "--work-tree"}, option) {
			argument = words[0]
			words = words[1:]
		}
		switch {
		case option == "-C":
			call.Dir = call.Path(argument)
		case option == "--git-dir" && filepath.Base(argument) == ".git":
			call.Dir = filepath.Dir(call.Path(argument))
		case option == "--git-dir":
			return gitCall{}, false
		}
	}
	if len(words) == 0 || !needsRepository(words[0], words[1:]) || !filepath.IsAbs(call.Dir) {
		return gitCall{}, false
	}
	return gitCall{dir: call.Dir, subcommand: words[0]}, true
}

func needsRepository(subcommand string, arguments []string) bool {
	has := func(starts ...string) bool {
		return slices.ContainsFunc(arguments, func(argument string) bool {
			return slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(argument, start) })
		})
	}
	switch subcommand {
	case "apply", "check-ref-format", "clone", "credential", "hash-object", "help", "init", "lfs", "ls-remote", "merge-file", "version":
		return false
	case "config":
		return !has("--global", "--system", "--file", "-f")
	}
	return !strings.HasPrefix(subcommand, "-") && !has("--no-index", "--remote=", "--help")
}

var (
	// gitReaders are the subcommands with which a playbook asks what a repository holds.
	gitReaders = []string{
		"branch", "cat-file", "config", "describe", "diff", "diff-index", "for-each-ref", "log", "ls-files", "ls-tree", "merge-base",
		"name-rev", "remote", "rev-list", "rev-parse", "shortlog", "show", "show-ref", "status", "symbolic-ref", "tag",
	}
	// fileless are programs whose output rests on their words alone, and filters those that also go by their input.
	fileless = []string{":", "basename", "cd", "dirname", "echo", "exit", "false", "printf", "set", "true"}
	filters  = []string{"awk", "cat", "cut", "grep", "head", "rev", "sed", "sort", "tail", "tr", "uniq", "wc"}
)

// RepositoriesRead returns the folders in which a command's query runs git. It returns nil
// unless what git reads there is all on which the answer rests.
func (q Query) RepositoriesRead() (dirs []string) {
	if q.Kind != Command {
		return nil
	}
	for _, call := range shellcalls.In(q.Text, q.Folder()) {
		git, isGit := asGitCall(call)
		switch {
		case slices.ContainsFunc(call.Files, func(file string) bool { return file != os.DevNull }):
			return nil
		case isGit && slices.Contains(gitReaders, git.subcommand):
			dirs = append(dirs, git.dir)
		case slices.Contains(fileless, call.Program()):
		case slices.Contains(filters, call.Program()) && call.IsPiped:
		default:
			return nil
		}
	}
	return dirs
}

// CheckGit returns an error if any of some calls needs the project's own repository, which
// this host's copy lacks. git would find none, or one that lies above the copy.
func (m *Machine) CheckGit(calls []shellcalls.Call) error {
	for _, call := range calls {
		if git, isGit := asGitCall(call); isGit && m.lacksRepository(git.dir) {
			return m.noRepository("run git " + git.subcommand)
		}
		if slices.ContainsFunc(workTreesLookedAt(call), m.hasGitPlaceholder) {
			return m.noRepository("look at .git")
		}
	}
	return nil
}

func (m *Machine) noRepository(deed string) error {
	cure := `Give what you need from it as a variable, as with -e "commit=$(git rev-parse HEAD)".`
	if m.Root != "" {
		cure = "Use a pipe lookup that only runs git and rests on no fact or result, such as lookup('pipe', 'git rev-parse HEAD'), " +
			"which is answered at publish. Or give the value with -e."
	}
	if deed == "run git config" {
		cure = "Add --global if you mean the settings of this host's user. " + cure
	}
	return diag.Errorf(diag.Pos{}, "cannot %s in the project: this host has a copy of it, and .git is never sent", deed).
		WithHelp("%s", cure).Of(diag.Withheld)
}

// lookers are programs whose words are files. To others, such as tar or grep, ".git" is often a name to leave out.
var lookers = []string{"[", "cat", "cd", "cut", "head", "ls", "readlink", "stat", "tail", "test", "wc"}

// workTreesLookedAt returns the folders whose .git, or a file within that, a call names as a file.
func workTreesLookedAt(call shellcalls.Call) (dirs []string) {
	files := slices.Clone(call.Files)
	for _, word := range call.Words {
		isWithin := strings.Contains(filepath.Clean(word), ".git/") && !strings.Contains(word, "*")
		if slices.Contains(lookers, call.Program()) || (isWithin && slices.Contains(filters, call.Program())) {
			files = append(files, word)
		}
	}
	for _, file := range files {
		if dir, _, isOfGit := strings.Cut(call.Path(file)+"/", "/.git/"); isOfGit {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// hasGitPlaceholder reports whether a folder of this host's copy has a placeholder for its .git.
func (m *Machine) hasGitPlaceholder(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil && m.lacksRepository(dir)
}

// lacksRepository reports whether the nearest .git of a folder is the placeholder for the publisher's.
func (m *Machine) lacksRepository(dir string) bool {
	// A folder that is yet to be made, as by a clone, may get a repository of its own.
	if _, err := os.Stat(dir); err != nil || m.Tree.Root == "" {
		return false
	}
	for ; strings.HasPrefix(dir, m.Tree.Root+"/"); dir = filepath.Dir(dir) {
		if info, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return info.Mode()&fs.ModeSocket != 0
		}
	}
	return false
}
