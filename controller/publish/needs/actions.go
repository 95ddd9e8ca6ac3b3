package needs

import (
	"slices"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/ansible/python"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/catalog"
)

// An action plugin declares nothing, so this file goes by its text and by its task's arguments.
// Whatever that misses fails the task on the host, with the cause.

// An actionPlugin is one that has been read.
type actionPlugin struct {
	takes    *python.Takes
	obstacle *diag.Error
	// called holds the files of the modules and of the other action plugins that it names.
	called []moduleFile
}

// wantAction wants an action plugin, with all that it imports and calls. full is the name that a task calls it by.
func (p *programs) wantAction(task *ReachedTask, source python.Source, full string) {
	action := p.actions[source.File]
	if action == nil {
		gathered, obstacle := p.library.Plugin(source)
		action = &actionPlugin{takes: gathered.Takes(), obstacle: obstacle}
		action.called = p.filesNamed(action.takes.Called)
		p.actions[source.File] = action
		p.wantCode(gathered.Files()...)
	}
	p.wantPython(task, "module "+full, nil, action.obstacle)
	if slices.Contains(task.plugins, action.takes) {
		return
	}
	task.plugins = append(task.plugins, action.takes)
	// An argument may say which of the project's modules the plugin is to call.
	named := slices.DeleteFunc(python.Texts(task.Args), func(text string) bool { return strings.ContainsAny(text, "/ {") })
	named = append(named, python.NamesBehind(value.Text(task.Action.Value), full)...)
	for _, file := range slices.Concat(action.called, p.filesNamed(named)) {
		p.wantModuleFile(task, file)
	}
}

// filesNamed returns the modules and action plugins that are files, and that some texts name.
func (p *programs) filesNamed(texts []string) (files []moduleFile) {
	for _, name := range texts {
		for _, find := range []func(string) (string, string){p.library.ActionFile, p.library.PlainModuleFile} {
			full, path := find(name)
			// A bare word that is the name of some collection's module is seldom meant as one.
			isMeant := strings.Contains(name, ".") || strings.HasPrefix(full, fqcn.Legacy) || strings.HasPrefix(full, fqcn.Builtin)
			if path != "" && isMeant && !catalog.IsNative(full) {
				files = append(files, moduleFile{full, path})
			}
		}
	}
	return files
}

// A pluginInspection follows what a task's action plugins may take.
type pluginInspection struct{ *inspection }

func (in pluginInspection) follow() {
	task := in.task
	defer in.moveTo(func(at *position) { at.unsure = true })()
	task.implied = nil
	for _, takes := range task.plugins {
		task.implied = append(task.implied, takes.Implied(task.Args, task.Origin)...)
		in.followValue(value.NewList(takes.OfPeers(task.Origin)...), nil)
		if takes.ReadsFiles {
			in.wantMentioned()
			in.wantSources(takes.Renders)
		}
	}
	in.followValue(value.NewList(task.implied...), nil)
}

// wantSources wants the files that the usual arguments name, in the project or outside it.
func (in pluginInspection) wantSources(renders bool) {
	task := in.task
	isRemote := task.KnownArgs.Test("remote_src", func(given value.Value) bool {
		truth, _ := value.ParseBool(given)
		return truth
	})
	if isRemote == catalog.Yes {
		return
	}
	for _, argument := range python.SourceArguments() {
		evaluate := in.argument(task.Task, argument)
		if !task.Args.Has(argument) && len(in.allNames(task.Task, evaluate)) == 0 {
			continue
		}
		callFinder(in).noteArgument(ForSource, python.SourceFolders()[0], argument)
		in.eachName(task.Task, nil, withinDicts(evaluate), func(hosts []string, name string) {
			task.TakesFromProject = task.TakesFromProject || !isOutside(name)
			found := in.search(name)
			in.wantFiles(hosts, in.files.Expand(found), 0)
			if renders {
				in.wantTemplates(hosts, found)
				in.wantOutsideTemplate(hosts, name)
			}
		})
	}
	task.readsAnything = task.readsAnything || renders
}

// wantMentioned wants the plain files of the project that any other argument names in full. Where
// only a run can tell an argument, the texts of the variables that the task reads stand for it.
func (in pluginInspection) wantMentioned() {
	task := in.task
	isOpen := false
	for argument, written := range task.Args.Named() {
		if slices.Contains(python.SourceArguments(), argument) {
			continue
		}
		in.eachName(task.Task, nil, in.stored(written), func(hosts []string, name string) {
			isOpen = isOpen || IsPattern(name)
			in.wantPlainFile(hosts, name)
		})
	}
	if !isOpen {
		return
	}
	for _, variable := range sortedKeys(in.reads) {
		for _, defined := range in.variables.definitions[variable] {
			hosts := []string{AnyHost}
			if !in.isShared(defined) {
				hosts = defined.hosts
			}
			for _, text := range python.Texts(defined.value) {
				in.wantPlainFile(hosts, text)
			}
		}
	}
}

// wantPlainFile wants the file of the project that a text names, unless that is private.
func (in pluginInspection) wantPlainFile(hosts []string, name string) {
	if name == "" || IsPattern(name) || isOutside(name) || strings.ContainsAny(name, "{\n") {
		return
	}
	for _, file := range in.search(name) {
		if !file.Dir {
			in.wantFiles(hosts, []Found{{Path: file.Path, Want: Matched}}, 0)
		}
	}
}

// search returns what a name may mean in any of the subfolders that plugins use.
func (in pluginInspection) search(name string) (found []Found) {
	for _, subfolder := range python.SourceFolders() {
		// A wildcard must not stand for a role's variables.
		if subfolder != "vars" || !IsPattern(name) {
			found = append(found, in.inspection.search(in.task.Task, subfolder, name)...)
		}
	}
	return found
}

// withinDicts returns an evaluation that also gives the path of each dict among another's values.
func withinDicts(evaluate evaluation) evaluation {
	return func(v view) []value.Value {
		values := evaluate(v)
		value.Contains(value.NewList(values...), func(part value.Value) bool {
			if path := value.At(part, "path"); path != nil {
				values = append(values, path)
			}
			return false
		})
		return values
	}
}
