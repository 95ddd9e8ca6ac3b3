package compile

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/ansible/kv"
	"krikri/internal/diag"
	"krikri/internal/py/ospath"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// checkOptions refuses the arguments that an import or include does not take.
func checkOptions(task *play.Task, allowed ...string) error {
	var bad []string
	for name := range task.Args.Named() {
		if name != kv.Raw && !slices.Contains(allowed, name) {
			bad = append(bad, name)
		}
	}
	if len(bad) > 0 {
		return parseError(task.Origin, "Invalid options for %s: %s", value.Text(task.Action.Value), strings.Join(bad, ","))
	}
	return nil
}

// nameFile moves the file option to where the free form puts it.
func nameFile(task *play.Task, more ...string) error {
	if err := checkOptions(task, append(more, "file")...); err != nil {
		return err
	}
	if file, ok := task.Args.Get("file"); ok {
		task.Args = task.Args.Clone().Set(kv.Raw, file)
		task.Args.Delete("file")
	}
	if !value.Truth(get(task.Args, kv.Raw)) {
		return parseError(task.Origin, "No file specified for %s", value.Text(task.Action.Value))
	}
	return nil
}

// searchDirs lists where an import or include looks for a relative file.
func (p *Play) searchDirs(at *place) []string {
	dirs := slices.Clone(at.search)
	if at.role != nil {
		if at.handlers {
			dirs = append(dirs, filepath.Join(at.role.Path, "handlers"))
		}
		dirs = append(dirs, filepath.Join(at.role.Path, "tasks"), at.role.Path, filepath.Join(p.Dir, "tasks"))
	}
	return append(dirs, p.Dir)
}

func (p *Play) importTasks(task *play.Task, at *place) error {
	if task.Loop != nil {
		return parseError(task.Origin, "You cannot use loops on 'import_tasks' statements. You should use 'include_tasks' instead.")
	}
	if err := nameFile(task); err != nil {
		return err
	}
	inner := at.under(task)
	written := get(task.Args, kv.Raw)
	name, err := p.staticText(written, inner)
	if err != nil {
		return diag.Wrap(err, task.Origin, "Error when evaluating variable in import path '%s'.", value.Text(written)).Of(diag.Parse).
			WithHelp("When using static imports, ensure that any variables used in their names are defined in vars/vars_files\n" +
				"or extra-vars passed in from the command line. Static imports cannot use variables from facts or inventory\n" +
				"sources like group or host vars.")
	}
	candidates := play.Candidates(p.searchDirs(at), ospath.ExpandUser(name))
	path := candidates[len(candidates)-1]
	if i := slices.IndexFunc(candidates, exists); i >= 0 {
		path = candidates[i]
	}
	if task.Unit, err = p.taskFile(path, inner); err != nil {
		return err
	}
	if len(p.Units.TaskFiles[task.Unit].Tasks) == 0 {
		p.Warn(diag.Errorf(diag.Pos{}, "file %s is empty and had no tasks to include", path))
	}
	return nil
}

// taskFile compiles a file of tasks, unless that has been done for a like place.
// The key is good even with an error, which the unit then holds.
func (p *Play) taskFile(path string, at *place) (key string, err error) {
	key = fmt.Sprint(path, " ", at.collections, at.handlers)
	if at.role != nil {
		key += " " + at.role.key
	}
	if start := slices.Index(p.importing, key); start >= 0 {
		return "", cycleError("task files", pathsOf(p.importing[start:]), path)
	}
	if file := p.Units.TaskFiles[key]; file != nil {
		return key, asError(file.Err)
	}
	namesBefore := p.staticNames
	p.importing = append(p.importing, key)
	tasks, err := p.readTasks(path, at.inFile(path))
	p.importing = p.importing[:len(p.importing)-1]

	// A file with static names is not shared with the next import, which may render them otherwise.
	if p.staticNames != namesBefore && len(p.importing) > 0 {
		key = fmt.Sprint(key, " ", p.staticNames)
		p.staticNames++
	}
	file := &play.TaskFile{Path: path, Tasks: tasks, Err: diag.From(err)}
	p.add(play.Units{TaskFiles: map[string]*play.TaskFile{key: file}})
	return key, err
}

// pathsOf returns the paths with which the keys of task files start.
func pathsOf(keys []string) []string {
	paths := make([]string, len(keys))
	for i, key := range keys {
		paths[i], _, _ = strings.Cut(key, " [")
	}
	return paths
}

func (p *Play) readTasks(path string, at *place) ([]*play.Task, error) {
	loaded, err := p.load(path)
	if err != nil {
		return nil, err
	}
	loaded, _ = value.Reveal(loaded)
	if _, isList := loaded.(*value.List); !isList && !value.IsNone(loaded) {
		err := diag.Errorf(diag.Pos{}, "included task files must contain a list of tasks")
		if len(p.importing) > 1 {
			err.Origin = value.OriginOf(loaded)
			err.Kind = diag.Parse
		}
		return nil, err
	}
	return p.taskList(loaded, "tasks", diag.Pos{File: path}, at)
}

// asError keeps a nil pointer from becoming an error that is not nil.
func asError(err *diag.Error) error {
	if err == nil {
		return nil
	}
	return err
}

func (p *Play) add(units play.Units) {
	p.Units.Add(units)
	p.added = append(p.added, units)
}

// Since returns the units that were added or changed after a mark, and the next
// mark. The first mark is Mark's, taken when the play is encoded.
func (p *Play) Since(mark int) (play.Units, int) {
	var units play.Units
	for _, more := range p.added[mark:] {
		units.Add(more)
	}
	return units, p.Mark()
}

// Mark stands for the units that the play holds now.
func (p *Play) Mark() int { return len(p.added) }

// include checks a dynamic include, and notes where it will search.
func (p *Play) include(task *play.Task, keys *value.Dict, actionKey string, at *place) error {
	var class string // Ansible's name for it in messages
	var err error
	if task.Kind == play.IncludeTasks {
		class = "TaskInclude"
		task.Include = &play.Include{Search: p.searchDirs(at)}
		err = nameFile(task, "apply")
	} else {
		class = "IncludeRole"
		task.Include = &play.Include{Search: p.finder.roleDirs("")}
		err = p.nameRole(task, at, "apply")
	}
	if err != nil {
		return err
	}
	for name := range keys.Named() {
		if name != actionKey && !onInclude.takes(name) && !strings.HasPrefix(name, "with_") {
			return parseError(task.Origin, "'%s' is not a valid attribute for a %s", name, class)
		}
	}
	return p.readApply(task, at)
}

// readApply compiles an include's argument apply as a block.
func (p *Play) readApply(task *play.Task, at *place) (err error) {
	written, ok := task.Args.Get("apply")
	if !ok {
		return nil
	}
	apply, ok := written.(*value.Dict)
	if !ok {
		return parseError(task.Origin, "Expected a dict for apply but got %s instead", written.Type())
	}
	block := p.newTask(play.Block, value.OriginOf(apply), at)
	task.Include.Apply = block
	if block.Vars, err = variables(apply); err != nil {
		return err
	}
	return p.block(block, apply, at)
}

// LoadTasks compiles the file at path for an include_tasks, and returns its key.
// A fault in the file is held by its unit.
func (p *Play) LoadTasks(task *play.Task, path string) string {
	key, _ := p.taskFile(path, p.placeUnder(task))
	choose(task, path, key)
	return key
}

// FindTasks is LoadTasks for a name as the task gave it. The key is empty if
// there is no such file.
func (p *Play) FindTasks(task *play.Task, name string) string {
	candidates := play.Candidates(task.Include.Search, ospath.ExpandUser(name))
	if i := slices.IndexFunc(candidates, exists); i >= 0 {
		return p.LoadTasks(task, candidates[i])
	}
	return ""
}

// placeUnder returns the place of what an include brings in. The agent bounds how
// deep includes nest, so the depth starts again.
func (p *Play) placeUnder(task *play.Task) *place {
	at := p.places[task.ID-1].under(task)
	at.depth = 0
	return at
}

// choose notes the unit that an include comes to by a name, unless it has one.
func choose(task *play.Task, name, key string) {
	choices := map[string]string{name: key}
	maps.Copy(choices, task.Include.Choices)
	task.Include.Choices = choices
}
