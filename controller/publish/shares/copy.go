package shares

import (
	"cmp"
	"path/filepath"
	"regexp"

	"krikri/controller/publish"
	"krikri/internal/diag"
	"krikri/internal/project"
	"krikri/protocol/api"
	"krikri/protocol/release"
)

// A controlCopy says where the host of --localhost has the project. Every host knows the
// project by those paths. It is zero if no host is named.
type controlCopy struct {
	// root is the folder there that stands for "/".
	root string
	// move keeps the project where it lies there, from whichever folder it is published.
	move project.Move
}

// unsafeInPath matches what a shell or a list of arguments would not take as part of a path.
// Tasks put the copy's path into commands, and it comes unsigned from the controller.
var unsafeInPath = regexp.MustCompile(`[^\pL\pN/_.@+-]`)

// findControlCopy asks where the host of --localhost has the project, or will have it.
func (b controlPlanner) findControlCopy() (controlCopy, error) {
	if b.options.CopiesOf == nil {
		return controlCopy{}, nil
	}
	told, err := b.options.CopiesOf(b.control)
	if err != nil {
		return controlCopy{}, err
	}
	copies := cmp.Or(told, &api.Copies{Folder: api.DefaultCopies})
	mode := release.Enforce
	if b.project.Settings.Check {
		mode = release.Audit
	}
	slot := release.SlotOf(cmp.Or(b.options.Name, assignmentName(b.project.Playbook.Files[0].Name)), mode)
	top := b.finder.Top()
	home := cmp.Or(copies.Homes[slot], unsafeInPath.ReplaceAllString(top, "_"))

	const cause = "cannot use --localhost %s: the path of its %s, %.300q, is not fit for a command"
	switch {
	case !isPlainPath(copies.Folder):
		return controlCopy{}, diag.Errorf(diag.Pos{}, cause, b.control, "folder for projects", copies.Folder).
			WithHelp("Give its agent a state folder whose path has only letters, digits and / _ . @ + -")
	case !isPlainPath(home):
		return controlCopy{}, diag.Errorf(diag.Pos{}, cause, b.control, "copy of the project", home).
			WithHelp("Publish under another --name, or remove %q there and run its agent.", filepath.Dir(copies.Root(slot)))
	}
	move := project.Move{From: top, To: home}
	return controlCopy{root: copies.Root(slot), move: move}, b.checkFolderNames(move)
}

// checkFolderNames refuses a task that reads the name of a folder, if the copy has that folder under another.
func (b controlPlanner) checkFolderNames(move project.Move) error {
	for _, planned := range b.plays {
		for _, task := range planned.Tasks {
			for _, path := range task.TakenApart {
				own := filepath.Base(path)
				kept := filepath.Base(move.Apply(path))
				if own == kept || !b.selects(planned, task.Task) {
					continue
				}
				const cause = "cannot give this task the name of the folder %q: in %s's copy of the project, that folder is %q"
				return diag.Errorf(task.Origin, cause, own, b.control, kept).
					WithHelp("Give the name as a variable with -e, or publish from a folder that is called %q.", kept)
			}
		}
	}
	return nil
}

func isPlainPath(path string) bool {
	return filepath.IsAbs(path) && filepath.Clean(path) == path && !unsafeInPath.MatchString(path)
}

// isMoved reports whether the release holds the project at other paths than this machine does.
func (c controlCopy) isMoved() bool { return c.move.From != c.move.To }

// place returns files at the paths that they have in the release.
func (c controlCopy) place(files []publish.File) []publish.File {
	if !c.isMoved() {
		return files
	}
	placed := make([]publish.File, len(files))
	for i, file := range files {
		if file.Link != "" {
			file.Link = c.move.ApplyToLink(file.Path, file.Link)
		}
		file.Path = c.move.Apply(file.Path)
		placed[i] = file
	}
	return placed
}
