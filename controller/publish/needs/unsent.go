package needs

import "krikri/protocol/catalog"

// An UnsentFile is a file that a task names and no release holds, such as the inventory.
type UnsentFile struct {
	Path string
	// Sure is set if the task reads it on every host that runs the task.
	Sure bool
}

// noteUnsent notes the files that no release holds among those that an evaluation names.
// isRead says whether the task opens what it names.
func (in *inspection) noteUnsent(subfolder string, evaluate evaluation, isRead catalog.Answer) {
	if !in.task.namesUnsent || in.onlyReads {
		return
	}
	all := in.allNames(in.task.Task, evaluate)
	for _, name := range all {
		found := in.evaluator.search(in.task.Task, subfolder, name)
		if len(found) > 0 && found[0].Want.Has(Named) && in.files.privacy.isNeverSent(found[0].Path) {
			in.task.Unsent = append(in.task.Unsent, UnsentFile{Path: found[0].Path, Sure: isRead == catalog.Yes && len(all) == 1})
		}
	}
}
