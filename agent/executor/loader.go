package executor

import (
	"krikri/agent/peers"
	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/project"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// includeLoader finds the units that the includes of one play name.
type includeLoader struct {
	play    *play.Play
	files   *project.Tree
	control *control.Machine
	project peers.Project
}

func newIncludeLoader(r *run) includeLoader {
	return includeLoader{play: r.now.play, files: r.release.Files, control: r.fleet.Control, project: r.fleet.Project}
}

// load fills in an inclusion's unit. It returns the error of a file or role that is missing or faulty.
func (l includeLoader) load(include *play.Task, in *inclusion) error {
	if in.Role != nil {
		return l.loadRole(include, in)
	}
	return l.loadTasks(include, in)
}

// candidates lists the paths at which an include_tasks looks for a name.
func (l includeLoader) candidates(include *play.Task, name string) ([]string, error) {
	name, err := l.control.ExpandUser(name)
	return play.Candidates(localPaths(l.files, include.Include.Search), l.control.InRelease(name)), err
}

func (l includeLoader) loadTasks(include *play.Task, in *inclusion) error {
	candidates, err := l.candidates(include, in.Name)
	if err != nil {
		return err
	}
	key, err := l.project.TaskFile(l.play, include, in.Name, candidates)
	if err != nil {
		return err
	}
	file := l.play.Units.TaskFiles[key]
	if file == nil {
		path := l.files.Published(candidates[len(candidates)-1])
		return diag.Wrap(play.NoFile(path), diag.Pos{}, "Could not find or access '%s' on the Ansible Controller.", path)
	}
	in.Unit = key
	in.Shown.Name = file.Path
	if file.Err != nil {
		return file.Err
	}
	return nil
}

func (l includeLoader) loadRole(include *play.Task, in *inclusion) error {
	key, err := l.project.Role(l.play, include, in.Name, in.Role.From)
	if err != nil {
		return err
	}
	if key == "" {
		return play.NoRole(in.Name, include.Include.Search, value.OriginOf(get(include.Args, "name")))
	}
	in.Unit = key
	in.Role.Role = key
	in.Shown.Name = in.Name
	return l.roleFault(in.Role)
}

// roleFault returns the first fault in the files that a use of a role loads.
func (l includeLoader) roleFault(use *play.RoleUse) error {
	units := &l.play.Units
	role := units.Roles[use.Role]
	if role.Err != nil {
		return role.Err
	}
	for _, part := range play.Parts() {
		key := role.Parts[use.From.Key(part)]
		if key == "" && use.From[part] != "" {
			return play.NoPart(use.From, part)
		}
		if file := units.TaskFiles[key]; file != nil && file.Err != nil {
			return file.Err
		}
		if file := units.VarsFiles[key]; file != nil && file.Err != nil {
			return file.Err
		}
	}
	return nil
}
