package shares

import "krikri/internal/diag"

// checkUnsent refuses a task that is sure to read a file which no release holds, and warns of one that may.
func (n noter) checkUnsent(planned *plannedPlay) error {
	isSure := n.sureToFail(planned)
	for _, task := range planned.Tasks {
		for _, file := range task.Unsent {
			fault := diag.Errorf(task.Origin, "cannot read %q in a published run: the inventory, its host_vars and group_vars, and .git are never sent as files", file.Path).
				WithHelp("Use the variables themselves, or keep what tasks read in a file of its own.")
			if file.Sure && isSure(task) {
				return fault
			}
			n.warnOfFault(fault)
		}
	}
	return nil
}
