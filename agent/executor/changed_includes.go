package executor

import (
	"bytes"
	"crypto/sha256"

	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/protocol/play"
)

// nameIncluded is renderInclude for an include that is to run.
func (a *attempt) nameIncluded() (*result, error) {
	r, err := renderInclude(a.eval)
	if err != nil || !a.run.fleet.MaySeeChanges() {
		return r, err
	}
	if err := newIncludeLoader(a.run).checkUnchanged(a.eval.task, &r.Inclusions[0]); err != nil {
		return nil, err
	}
	return r, nil
}

// checkUnchanged returns an error if what an include names is not as it was compiled, because
// the run has made or changed it. The host would run other tasks than Ansible does.
func (l includeLoader) checkUnchanged(include *play.Task, in *inclusion) error {
	if in.Role != nil {
		return l.checkRole(include, in)
	}
	candidates, err := l.candidates(include, in.Name)
	if err != nil {
		return err
	}
	return l.checkFirst(candidates, func(path string) error {
		return l.checkFile(path, l.play.Units.TaskFiles[include.Include.Choices[l.files.Published(path)]])
	})
}

func (l includeLoader) checkRole(include *play.Task, in *inclusion) error {
	role := l.play.Units.Roles[include.Include.Choices[l.files.Published(in.Name)]]
	if role == nil {
		candidates := play.Candidates(localPaths(l.files, include.Include.Search), l.control.InRelease(in.Name))
		return l.checkFirst(candidates, func(path string) error { return l.checkFile(path, nil) })
	}
	file := l.play.Units.TaskFiles[role.Parts[in.Role.From.Key(play.Tasks)]]
	if file == nil {
		return nil
	}
	return l.checkFile(l.files.Local(file.Path), file)
}

// checkFirst checks the first of some paths that the control machine has.
func (l includeLoader) checkFirst(candidates []string, check func(path string) error) error {
	for _, path := range candidates {
		// The release holds all that an include can name outside the project.
		if l.files.Root != "" && !l.files.Covers(path) {
			continue
		}
		exists, err := l.control.Exists(path)
		if err != nil {
			return err
		}
		if exists {
			return check(path)
		}
	}
	return nil
}

// checkFile compares a file of the control machine with its unit, which is nil if it has none.
func (l includeLoader) checkFile(path string, unit *play.TaskFile) error {
	published := l.files.Published(path)
	if unit == nil {
		// On the operator's machine it is compiled now. Elsewhere loading it says what is wrong with one that was published.
		if l.files.Listing == nil || l.files.Listing.Find(published, true).Node != nil {
			return nil
		}
		return madeByRun(published, "made")
	}
	// A file that a copy of the project lacks has not been changed there.
	isLacking := l.control.Holds(control.Status, path) && diag.Is(l.files.Withheld(path), diag.Withheld)
	if unit.Digest == nil || isLacking {
		return nil
	}
	text, _, err := l.control.ReadFile(path)
	if err != nil {
		return err
	}
	if digest := sha256.Sum256(text); !bytes.Equal(digest[:], unit.Digest) {
		return madeByRun(published, "changed")
	}
	return nil
}

func madeByRun(path, how string) error {
	return diag.Errorf(diag.Pos{}, "cannot include %s: a task has %s it, and an enrolled host's tasks are compiled before the run. "+
		"Make the file with a playbook of its own first, or make a file of variables for include_vars", path, how).Of(diag.Withheld)
}
