package needs

import (
	"path/filepath"
	"slices"
	"strings"
)

// TasksUpTo lists the tasks that a run can come to before it has left one, in no order.
func (a *Analysis) TasksUpTo(last *ReachedTask) []*ReachedTask {
	return slices.DeleteFunc(slices.Clone(a.Tasks), func(task *ReachedTask) bool { return a.ranks[task.Task] > a.ranks[last.Task] })
}

// LooksAt returns globs for the paths of the project at which the task looks on the control machine.
func (t *ReachedTask) LooksAt() []string {
	var globs []string
	for _, pattern := range slices.Concat(t.candidates, t.tested) {
		globs = append(globs, strings.ReplaceAll(pattern, wildcard, "*"))
	}
	return globs
}

// noteTested notes the paths of the project among those that a file test is given.
func (in callFinder) noteTested(names []string) {
	for _, name := range names {
		if path, isOwn := in.inProject(in.files.WorkDir, name); isOwn {
			in.task.tested = append(in.task.tested, filepath.Clean(path))
		}
	}
}
