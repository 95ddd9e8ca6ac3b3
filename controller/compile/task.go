package compile

import (
	"strings"

	"krikri/internal/ansible/kv"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// taskList compiles a list of tasks and blocks. Handlers that stand side by side
// become one block, because of two with one name the first of the last block counts.
func (p *Play) taskList(v value.Value, what string, owner diag.Pos, at *place) ([]*play.Task, error) {
	v, _ = value.Reveal(v)
	list, ok := v.(*value.List)
	if !ok && !value.IsNone(v) {
		return nil, parseError(owner, "A malformed block was encountered while loading %s: %s should be a list or None but is a %s",
			what, value.Repr(v), v.Type())
	}
	if at.depth > MaxDepth {
		return nil, parseError(owner, "cannot nest blocks, imports and roles more than %d deep; the last were:\n  %s",
			MaxDepth, strings.Join(p.importing[max(0, len(p.importing)-10):], "\n  -> "))
	}
	var tasks []*play.Task
	var adjacent *play.Task // the block of the handlers since the last written block
	for _, item := range list.Items() {
		keys, ok := item.(*value.Dict)
		if !ok {
			return nil, parseError(originOf(item, list), "A malformed block was encountered while loading a block: %s should be a dict but is a %s",
				value.Repr(item), item.Type())
		}
		task, err := p.entry(keys, at.withCollections(keys))
		if err != nil {
			return nil, err
		}
		if !at.handlers || task.Kind == play.Block {
			tasks = append(tasks, task)
			adjacent = nil
			continue
		}
		if adjacent == nil {
			adjacent = p.newTask(play.Block, task.Origin, at)
			tasks = append(tasks, adjacent)
		}
		adjacent.Body = append(adjacent.Body, task)
	}
	return tasks, nil
}

// originOf returns where a value was written or, if it keeps no place, where its container was.
func originOf(v, container value.Value) diag.Pos {
	if at := value.OriginOf(v); !at.IsZero() {
		return at
	}
	return value.OriginOf(container)
}

// entry compiles one item of a list of tasks.
func (p *Play) entry(keys *value.Dict, at *place) (*play.Task, error) {
	task := p.newTask(play.Module, value.OriginOf(keys), at)
	if name := get(keys, "name"); !value.IsNone(name) {
		task.Name.Value = name
	}
	var err error
	if task.Vars, err = variables(keys); err != nil {
		return nil, err
	}
	if keys.Has("block") || keys.Has("rescue") || keys.Has("always") {
		if at.handlers && at.inBlock {
			return nil, parseError(task.Origin, "Using a block as a handler is not supported.")
		}
		return task, p.block(task, keys, at)
	}
	return task, p.task(task, keys, at)
}

func (p *Play) block(task *play.Task, keys *value.Dict, at *place) (err error) {
	task.Kind = play.Block
	if err := onBlock.check(keys, "Block"); err != nil {
		return err
	}
	if err := p.reader.readKeywords(task, keys, at); err != nil {
		return err
	}
	inner := at.under(task)
	inner.inBlock = true
	for section, into := range task.BlockLists() {
		part := []string{play.InBody: "block", play.InRescue: "rescue", play.InAlways: "always"}[section]
		if *into, err = p.taskList(get(keys, part), "a block", task.Origin, inner); err != nil {
			return err
		}
		if len(*into) > 0 && len(task.Body) == 0 {
			return parseError(task.Origin, "'%s' keyword cannot be used without 'block'", part)
		}
	}
	return nil
}

func (p *Play) task(task *play.Task, keys *value.Dict, at *place) error {
	actionKey, err := p.reader.readAction(task, keys, at)
	if err != nil {
		return err
	}
	if err := p.reader.readKeywords(task, keys, at); err != nil {
		return err
	}
	if keys.Has("local_action") {
		setKeyword(task, play.DelegateTo, value.Str(play.Localhost))
	}
	if p.Router.RunsOnce(task.Library) {
		setKeyword(task, play.RunOnce, value.Bool(true))
	}
	if err := p.reader.readLoop(task, keys); err != nil {
		return err
	}
	if key := keyNamed(keys, "listen"); key != nil && !at.handlers {
		return invalidAttribute(key, "Task")
	}
	traits := catalog.Of(task.Module)
	if traits.ImportsPlaybook {
		return parseError(task.Origin, "cannot use import_playbook as a task").WithHelp("Put it beside the plays, at the top of a playbook.")
	}
	task.Kind = traits.Kind
	switch task.Kind {
	case play.Meta:
		return checkMeta(task, at)
	case play.ImportTasks:
		return p.importTasks(task, at)
	case play.ImportRole:
		return p.importRole(task, at)
	case play.IncludeTasks, play.IncludeRole:
		return p.include(task, keys, actionKey, at)
	}
	return nil
}

// checkMeta refuses a meta task that stands where it cannot be obeyed.
func checkMeta(task *play.Task, at *place) error {
	switch verb := value.Text(get(task.Args, kv.Raw)); {
	case verb == "flush_handlers" && at.handlers:
		return parseError(task.Origin, "flush_handlers cannot be used as a handler")
	case verb == "end_role" && at.handlers:
		return parseError(task.Origin, "Cannot execute 'end_role' from a handler")
	case verb == "end_role" && at.role == nil:
		return parseError(task.Origin, "Cannot execute 'end_role' from outside of a role")
	}
	return nil
}

// keyNamed returns a dict's key with the place where it was written, or nil.
func keyNamed(keys *value.Dict, name string) value.Value {
	for _, key := range keys.Keys() {
		if value.Text(key) == name {
			return key
		}
	}
	return nil
}
