package needs

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/diag"
)

// gitIgnores tells which of a project's files git ignores. It asks git once for each repository.
type gitIgnores struct {
	// playbookDir is the project's own folder. A repository that ignores it is not the project's.
	playbookDir string
	// around holds the repositories that each folder lies in.
	around map[string][]*repository
}

// A repository is a git work tree.
type repository struct {
	top string
	// ignored holds the ignored files, and the folders that are ignored as a whole.
	ignored folderSet
	err     error
}

// ignores reports whether git ignores a path, and it lies in no installed role or collection.
func (g *gitIgnores) ignores(path string) (bool, error) {
	for _, repo := range g.repositories(filepath.Dir(path)) {
		if repo.err != nil {
			return false, repo.err
		}
		if repo.ignored.around(path) != "" && repo.ignored.around(g.playbookDir) == "" && !repo.isInstalled(path) {
			return true, nil
		}
	}
	return false, nil
}

// repositories lists the work trees that hold a folder.
func (g *gitIgnores) repositories(dir string) []*repository {
	repos, known := g.around[dir]
	if known {
		return repos
	}
	if above := filepath.Dir(dir); above != dir {
		repos = g.repositories(above)
	}
	if isWorkTree(dir) {
		repos = append(slices.Clip(repos), openRepository(dir))
	}
	g.around[dir] = repos
	return repos
}

// isWorkTree reports whether a folder is the top of a git work tree. In a submodule or
// a linked work tree, .git is a file.
func isWorkTree(dir string) bool {
	return isFile(filepath.Join(dir, ".git")) || isFile(filepath.Join(dir, ".git", "HEAD"))
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func openRepository(top string) *repository {
	cmd := exec.Command("git", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	cmd.Dir = top
	// Within a hook, these name the repository that runs the hook.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return name == "GIT_DIR" || name == "GIT_WORK_TREE" || name == "GIT_INDEX_FILE"
	})
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	if err != nil {
		cause := strings.TrimSpace(err.Error() + "\n" + complaint.String())
		return &repository{err: diag.Errorf(diag.Pos{}, "cannot ask git which files it ignores in %s: %s", top, cause).
			WithHelp("Those files are private, so they must be known. Make \"git status\" work in that folder, " +
				"or publish from a copy that has neither .git nor those files.")}
	}
	repo := &repository{top: top, ignored: folderSet{}}
	for name := range strings.SplitSeq(string(output), "\x00") {
		if name != "" {
			repo.ignored[filepath.Join(top, name)] = true
		}
	}
	return repo
}

// isInstalled reports whether a path lies in a role or collection that is ignored as a whole.
func (r *repository) isInstalled(path string) bool {
	for dir := filepath.Dir(path); dir != r.top && r.ignored.around(dir) != ""; dir = filepath.Dir(dir) {
		isCollection := filepath.Base(filepath.Dir(filepath.Dir(dir))) == "ansible_collections"
		if isCollection || hasRoleEntry(dir) {
			return true
		}
	}
	return false
}

// hasRoleEntry reports whether a folder has a file at which a role starts.
func hasRoleEntry(dir string) bool {
	entries := []string{"tasks/main.yml", "tasks/main.yaml", "meta/main.yml", "meta/main.yaml"}
	return slices.ContainsFunc(entries, func(entry string) bool { return isFile(filepath.Join(dir, entry)) })
}
