package needs

import (
	"slices"
	"strings"
	"time"

	"krikri/internal/ansible/hosts"
	"krikri/internal/ansible/kv"
	"krikri/internal/jinja"
	"krikri/internal/lookups"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// noteControlArguments notes the arguments that name a file of the control machine which
// may lie outside the project, and those that name what the task writes there.
func (in callFinder) noteControlArguments() {
	task := in.task
	traits := task.Traits()
	if traits.Store == catalog.AsIncluded {
		task.looksAround = true
		in.noteArgument(ForVariables, traits.SourceDir, "file", kv.Raw, "dir")
	}
	if traits.SendsSource(task.KnownArgs) != catalog.No {
		restore := in.moveTo(func(at *position) {
			at.unsure = traits.SendsSource(task.KnownArgs) != catalog.Yes || task.Args.Has("creates")
		})
		in.noteArgument(ForSource, traits.SourceDir, traits.Source, kv.Raw)
		restore()
	}
	if traits.SendsForm(task.KnownArgs) != catalog.No {
		in.noteArgument(ForSource, traits.SourceDir, catalog.FormBody)
	}
	if len(traits.LooksAt) > 0 && in.runsOnLocalhost() {
		in.noteArgument(ForLooking, "", traits.LooksAt...)
	}
	if task.Include != nil {
		in.noteIncluded()
	}
	if traits.RendersSource {
		restore := in.moveTo(func(at *position) { at.unsure = true })
		in.eachName(task.Task, nil, in.argument(task.Task, traits.Source), func(hosts []string, name string) {
			in.wantOutsideTemplate(hosts, name)
			task.readsAnything = task.readsAnything || len(in.evaluator.search(task.Task, traits.SourceDir, name)) == 0
		})
		in.followValue(in.managedTemplate(), nil)
		restore()
	}
}

// noteArgument notes the first that is given of some arguments, if it can name a file outside the project.
func (in callFinder) noteArgument(purpose Purpose, subfolder string, keys ...string) {
	task := in.task.Task
	in.noteCall(ControlCall{Purpose: purpose, subfolder: subfolder, use: in.useOfArgument(keys), leaves: in.leaves(nil, in.argument(task, keys...))})
}

// useOfArgument returns the use that gives the first that is given of some arguments. If
// the task has none of them, it gives each dict from which they may come.
func (in callFinder) useOfArgument(keys []string) *jinja.Use {
	for _, key := range keys {
		if written, ok := in.task.Args.Get(key); ok {
			return jinja.UseOf(written)
		}
	}
	sources := slices.Clone(in.variables.moduleDefaults[in.task.Module])
	for _, from := range in.task.ArgsFrom {
		sources = append(sources, from.Value)
	}
	return jinja.UseOfMember(sources, keys)
}

// wantOutsideTemplate wants a template that lies outside the project, and follows it.
func (in *inspection) wantOutsideTemplate(hosts []string, name string) {
	if isOutside(name) {
		in.wantTemplates(hosts, in.evaluator.find(name))
	}
}

// noteVarsFiles notes the entries of vars_files that can name a file outside the project.
func (in callFinder) noteVarsFiles() {
	for _, entry := range in.Play.VarsFiles {
		in.task.looksAround = true
		in.noteCall(ControlCall{Purpose: ForVariables, use: jinja.UseOf(entry.Value), leaves: in.leaves(nil, in.stored(entry.Value))})
	}
}

// managedTemplate returns the template that the setting ansible_managed stands for.
func (in *inspection) managedTemplate() value.Value {
	return lookups.ManagedTemplate(get(in.project.Settings.Config, lookups.ManagedSetting), time.Time{})
}

// runsOnLocalhost reports whether the task's module may run on the control machine.
func (in callFinder) runsOnLocalhost() bool {
	task := in.task
	isLocalPlay := slices.ContainsFunc(in.hosts, hosts.IsLocalhost)
	return task.Kind == play.Module && !task.Traits().Inside && (isLocalPlay || task.MayDelegateTo(hosts.IsLocalhost))
}

// noteIncluded notes where an include looks, since the run may change what lies there.
func (in callFinder) noteIncluded() {
	task := in.task
	for _, name := range in.allNames(task.Task, in.argument(task.Task, kv.Raw, "name")) {
		paths := play.Candidates(task.Include.Search, strings.TrimPrefix(strings.TrimSpace(name), inRelease))
		task.candidates = append(task.candidates, paths...)
	}
}

// noteWritten notes the paths that the task writes, if it may run on the control machine.
func (in callFinder) noteWritten() {
	task := in.task
	traits := task.Traits()
	if !in.runsOnLocalhost() && !traits.Fetches {
		return
	}
	if catalog.WritesAnywhere(task.Module) || len(task.ArgsFrom) > 0 {
		in.noteCall(ControlCall{Purpose: ForWriting, Anywhere: true, leaves: catalog.Yes, use: jinja.UseOf(value.Str(wildcard))})
		return
	}
	for name, written := range task.Args.Named() {
		if catalog.NamesWrittenPath(task.Module, name) {
			in.noteCall(ControlCall{Purpose: ForWriting, leaves: catalog.Yes, use: jinja.UseOf(written)})
		}
	}
}
