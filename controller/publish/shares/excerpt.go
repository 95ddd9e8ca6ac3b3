package shares

import (
	"maps"
	"slices"
	"strings"

	"krikri/controller/publish"
	"krikri/controller/publish/needs"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// excerptBundle is a play as a delegate that is not in it gets it: the tasks that it
// may be asked to run, the ways to them, and the variables and files that they name.
func (c *content) excerptBundle(index int) (play.Bundle, []publish.File, error) {
	pl := c.b.plays[index]
	whole := sharedPlay(pl)
	x := excerpt{kept: pl.Served, reads: pl.reads()}
	p := play.Play{Index: whole.Index, Origin: whole.Origin, Name: whole.Name, Dir: whole.Dir, Plugins: whole.Plugins, VarsFiles: whole.VarsFiles,
		Root: x.task(whole.Root), Handlers: x.tasks(whole.Handlers), Vars: x.vars(whole.Vars)}
	p.Units = play.Units{TaskFiles: map[string]*play.TaskFile{}, VarsFiles: map[string]*play.VarsFile{}, Roles: map[string]*play.Role{}}
	for key, file := range whole.Units.TaskFiles {
		p.Units.TaskFiles[key] = &play.TaskFile{Path: file.Path, Tasks: x.tasks(file.Tasks)}
	}
	for key, file := range whole.Units.VarsFiles {
		p.Units.VarsFiles[key] = &play.VarsFile{Vars: x.vars(file.Vars)}
	}
	for key, role := range whole.Units.Roles {
		cut := *role
		cut.Dependencies, cut.Checks = x.tasks(role.Dependencies), nil
		p.Units.Roles[key] = &cut
	}
	wanted := maps.Clone(pl.Common.Files)
	maps.DeleteFunc(wanted, func(_ string, want needs.Want) bool { return want&(needs.Delegated|needs.Code) == 0 })
	files, opened, err := c.packer.pack(wanted)
	p.Opened = opened
	return play.Bundle{Play: &p}, append(files, folder(p.Dir)), err
}

// reads names the variables that the play's delegates need.
func (pl *planned) reads() (names []string) {
	for task := range pl.Served {
		names = append(names, task.Reads...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

type excerpt struct {
	kept  map[*play.Task]bool
	reads []string
}

func (x excerpt) tasks(list []*play.Task) (cut []*play.Task) {
	for _, task := range list {
		// A role that a block or import leads to shows its variables to the whole play.
		if x.kept[task] || task.Kind == play.Block || task.Kind == play.ImportTasks || task.Kind == play.ImportRole {
			cut = append(cut, x.task(task))
		}
	}
	return cut
}

func (x excerpt) task(task *play.Task) *play.Task {
	cut := play.Task{Kind: task.Kind, ID: task.ID, Action: task.Action, Unit: task.Unit, Role: task.Role}
	if x.kept[task] {
		cut = *task
	}
	cut.Vars, cut.Body, cut.Rescue, cut.Always = x.vars(task.Vars), x.tasks(task.Body), x.tasks(task.Rescue), x.tasks(task.Always)
	if task.Role != nil {
		use := *task.Role
		use.Params, use.Identity, cut.Role = x.vars(use.Params), "", &use
	}
	return &cut
}

// vars keeps the variables that are read, or that say how a module runs. The others fail if they are used.
func (x excerpt) vars(all *value.Dict) *value.Dict {
	cut := value.NewDict()
	for name, v := range all.Named() {
		_, read := slices.BinarySearch(x.reads, name)
		if !read && (!play.Restricted(name) || value.HasSecret(v) || strings.Contains(name, "pass")) {
			v = value.Unavailable{Err: diag.Errorf(diag.Pos{}, "cannot read %q on a delegate: no delegated task names it", name).
				WithHelp("Name it in the task, in place of working out its name.").Of(diag.Withheld)}
		}
		cut.Set(name, v)
	}
	return cut
}
