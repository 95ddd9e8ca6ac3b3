package shares

import (
	"fmt"
	"maps"
	"slices"

	"krikri/internal/ansible/hosts"
	"krikri/internal/ansible/kv"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/operator"
	"krikri/protocol/play"
)

// branches says which tasks of a play the hosts of one platform can come to. A known platform
// decides only what is worth a note: a host may be installed anew, so a release holds every branch.
type branches struct {
	platform
	play      *play.Play
	selection play.Selection
	tasks     map[*play.Task]bool
	// files holds the task files that can be included, by path.
	files map[string]bool
	// walked holds the visits that have been made.
	walked map[visit]bool
}

// A visit is a task with the tags that it inherits.
type visit struct {
	task *play.Task
	tags string
}

// anyTag stands for a tag that is a template, and for a handler's tags, which do not count.
const anyTag = "{{}}"

// simplify returns one tag for all that the selection treats alike, which keeps the visits few.
func (b *branches) simplify(tag value.Value) string {
	text, isText := tag.(value.String)
	switch {
	case !isText || text.IsTemplate():
		return anyTag
	case slices.Contains(slices.Concat(b.selection.Run, b.selection.Skip, []string{"always", "never"}), text.Text):
		return text.Text
	}
	return "another tag"
}

// walk marks a task, and all within it, unless its conditions or its tags rule it out.
func (b *branches) walk(task *play.Task, inherited []string) {
	tags := slices.Clone(inherited)
	for _, tag := range play.AsList(task.Keywords.Get(play.Tags)) {
		tags = append(tags, b.simplify(tag))
	}
	tags = sortedSet(tags)
	here := visit{task, fmt.Sprint(tags)}
	if b.walked[here] {
		return
	}
	b.walked[here] = true
	isSelected := task.Static() || slices.Contains(tags, anyTag) || b.selection.Selects(tags)
	if !isSelected || b.rulesOut(task) {
		return
	}
	b.tasks[task] = true

	mayInclude := func(string) bool { return true }
	if task.Kind == play.IncludeTasks {
		mayInclude = b.mayInclude(get(task.Args, kv.Raw), task.Loop)
	}
	if task.Include != nil {
		tags = b.tagsWithin(task.Include, inherited)
	}
	for _, parent := range b.play.Parents(task) {
		if file := b.play.Units.TaskFiles[parent.Unit]; file != nil {
			if !mayInclude(file.Path) {
				continue
			}
			b.files[file.Path] = true
		}
		b.walkChildren(parent, tags)
	}
}

// tagsWithin returns the tags that an include's tasks inherit. It keeps its own to itself.
func (b *branches) tagsWithin(include *play.Include, inherited []string) []string {
	tags := slices.Clone(inherited)
	if include.Apply != nil {
		b.tasks[include.Apply] = true
		for _, tag := range play.AsList(include.Apply.Keywords.Get(play.Tags)) {
			tags = append(tags, b.simplify(tag))
		}
	}
	return tags
}

// runs reports whether a host can come to a task or, for a block or an import, to one within it.
func (b *branches) runs(task *play.Task) bool {
	holdsNone := true
	if b.tasks[task] && task.Static() && task != b.play.Root {
		for _, children := range b.play.Children(task.AsParent()) {
			holdsNone = false
			if slices.ContainsFunc(children, b.runs) {
				return true
			}
		}
	}
	return b.tasks[task] && holdsNone
}

func (b *branches) walkChildren(parent play.Parent, tags []string) {
	for section, children := range b.play.Children(parent) {
		for _, child := range children {
			if section == play.InHandlers {
				b.walk(child, []string{anyTag})
			} else {
				b.walk(child, tags)
			}
		}
	}
}

func (b *Builder) walkBranches(planned *plannedPlay, on platform) *branches {
	found := &branches{
		platform:  on,
		play:      planned.Play.Play,
		selection: b.project.Settings.Selection,
		tasks:     map[*play.Task]bool{},
		files:     map[string]bool{},
		walked:    map[visit]bool{},
	}
	found.walk(planned.Play.Root, nil)
	return found
}

// selects reports whether the tags let any host come to a task of a play.
func (b *Builder) selects(planned *plannedPlay, task *play.Task) bool {
	if planned.selected == nil {
		planned.selected = b.walkBranches(planned, platform{engine: newOfflineEngine()})
	}
	return planned.selected.runs(task)
}

// A branchFinder walks the plays once for each platform that their hosts have reported.
type branchFinder struct {
	*Builder
	engine   *jinja.Engine
	reported map[string]map[string]string
}

// findBranches fills in the branches of each play, and the lines that none comes to.
func (b *Builder) findBranches() {
	finder := branchFinder{Builder: b, engine: newOfflineEngine()}
	if b.options.Platforms != nil {
		finder.reported = b.options.Platforms()
	}
	b.deadLines = deadLines{}
	for _, planned := range b.plays {
		planned.branches = finder.branchesOf(planned)
		b.deadLines.add(planned)
	}
}

// branchesOf returns the branches of each host of a play. Hosts of one platform share them.
func (f branchFinder) branchesOf(planned *plannedPlay) map[string][]*branches {
	isOverridden := func(fact, _ string) bool {
		name := factPrefix + fact
		return planned.setByTasks[name] || planned.setByFiles[name] || planned.Play.Vars.Has(name) || f.project.ExtraVars.Has(name)
	}

	isLinux := !slices.ContainsFunc(operator.PlatformFacts(), func(fact string) bool { return isOverridden(fact, "") })

	byHost := map[string][]*branches{}
	byPlatform := map[string]*branches{}
	for _, host := range f.requesters(planned) {
		for _, machine := range f.machinesOf(host) {
			facts := maps.Clone(f.reported[machine])
			maps.DeleteFunc(facts, isOverridden)
			key := fmt.Sprint(facts)
			if byPlatform[key] == nil {
				byPlatform[key] = f.walkBranches(planned, platform{f.engine, facts, isLinux})
			}
			if !slices.Contains(byHost[host], byPlatform[key]) {
				byHost[host] = append(byHost[host], byPlatform[key])
			}
		}
	}
	return byHost
}

// machinesOf lists the hosts whose platforms count for a requester.
func (f branchFinder) machinesOf(host string) []string {
	switch {
	case f.noInventory && len(f.reported) > 0:
		return slices.Collect(maps.Keys(f.reported))
	case hosts.IsLocalhost(host) && f.control != "":
		return []string{f.control}
	case hosts.IsLocalhost(host):
		return f.namedHosts()
	}
	return []string{host}
}

// deadLines holds, by file, the first line of each task, and whether no host can come to
// that task. Line 0 stands for a whole file, of which no task may have been compiled.
type deadLines map[string]map[int]bool

func (d deadLines) add(planned *plannedPlay) {
	tasks := map[*play.Task]bool{}
	files := map[string]bool{}
	merged := map[*branches]bool{}
	for _, b := range slices.Concat(slices.Collect(maps.Values(planned.branches))...) {
		if !merged[b] {
			merged[b] = true
			maps.Copy(tasks, b.tasks)
			maps.Copy(files, b.files)
		}
	}
	for _, task := range planned.Tasks {
		d.mark(task.Origin, tasks[task.Task])
		for _, parent := range planned.Play.Parents(task.Task) {
			if file := planned.Play.Units.TaskFiles[parent.Unit]; file != nil {
				d.mark(diag.Pos{File: file.Path}, files[file.Path])
			}
		}
	}
}

// mark records a place. It is dead only if it is so in every play.
func (d deadLines) mark(at diag.Pos, isReached bool) {
	if d[at.File] == nil {
		d[at.File] = map[int]bool{}
	}
	wasDead, known := d[at.File][at.Line]
	d[at.File][at.Line] = !isReached && (wasDead || !known)
}

// has reports whether a place lies within a task that no host can come to.
func (d deadLines) has(at diag.Pos) bool {
	lines := d[at.File]
	for line := at.Line; line >= 0 && lines != nil; line-- {
		if isDead, startsTask := lines[line]; startsTask {
			return isDead
		}
	}
	return false
}
