package needs

import (
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/ansible/hosts"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// wantArguments wants the files and folders that a task's module is to find on its own
// disk: those that an argument names by way of a magic variable such as playbook_dir,
// and where the task runs in the playbook's folder, those that a relative path names.
func (in *inspection) wantArguments() {
	task := in.task
	traits := task.Traits()
	if (task.Kind != play.Module && task.Kind != play.Gather) || traits.Inside {
		return
	}
	local := in.hostsInPlaybookFolder()
	if len(local) > 0 && (task.Kind == play.Module || task.Args.Len() > 0) {
		in.HasLocalTasks = true
		in.noteDestination()
		in.noteClone()
	}
	if len(local) == len(in.hosts) && len(local) > 0 {
		local = []string{AnyHost}
	}
	readsFolder := in.readsFolder()
	for argument, written := range task.Args.Named() {
		if argument == traits.Source && !traits.FreeForm && traits.SendsSource(task.KnownArgs) == catalog.Yes {
			continue
		}
		if readsFolder {
			in.eachName(task.Task, nil, in.stored(written), func(hosts []string, text string) {
				for _, fromPath := range strings.Split(text, inRelease)[1:] {
					in.MentionsProject = true
					in.wantPathAtStart(hosts, fromPath)
				}
			})
		}
		if len(local) > 0 && (traits.IsCommand(argument) || traits.IsPath(argument)) {
			in.wantRelative(local, argument, written)
		}
	}
}

// hostsInPlaybookFolder lists the hosts for which the task may run on a local connection.
func (in *inspection) hostsInPlaybookFolder() []string {
	if in.task.MayDelegateTo(hosts.IsLocalhost) || fqcn.Short(value.Text(in.task.Keyword(play.Connection))) == "local" {
		return in.hosts
	}
	return in.localHosts
}

// isSurelyOnLocalhost reports whether the task is delegated to no host but localhost.
func (in *inspection) isSurelyOnLocalhost() bool {
	elsewhere := func(pattern string) bool { return !hosts.IsLocalhost(pattern) }
	return in.task.MayDelegateTo(hosts.IsLocalhost) && !in.task.MayDelegateTo(elsewhere)
}

// readsFolder reports whether the task reads a variable that names a folder of the project.
func (in *inspection) readsFolder() bool {
	for name := range in.reads {
		if variable := magic.Find(name); variable != nil && variable.NamesFolders {
			return true
		}
	}
	return false
}

// wantPathAtStart wants the file or folder whose path starts a text. The path is the
// whole text, or ends where a shell would end the word.
func (in *inspection) wantPathAtStart(hosts []string, text string) {
	// The project's own path may hold a space, which does not end the word.
	rootLength := 0
	for _, root := range append(in.Play.SearchPath(in.task.Task), in.Play.Dir) {
		if strings.HasPrefix(text, root) {
			rootLength = max(rootLength, len(root))
		}
	}
	paths := []string{text}
	if end := strings.IndexAny(text[rootLength:], " \t\n'\";|&<>)"); end >= 0 {
		paths = append(paths, text[:rootLength+end])
	}
	for _, path := range paths {
		if found := in.findOnDisk(path); in.isSurelyOnLocalhost() {
			in.wantLocal(hosts, found)
		} else {
			in.wantFiles(hosts, found, 0)
		}
	}
}

// wantRelative wants what the relative paths in an argument name, for some hosts or AnyHost.
func (in *inspection) wantRelative(only []string, argument string, written value.Value) {
	task := in.task
	if only[0] == AnyHost {
		only = nil
	}
	dirs := []string{in.Play.Dir}
	if argument != catalog.WorkDir {
		for _, name := range in.allNames(task.Task, in.argument(task.Task, catalog.WorkDir)) {
			if path, ok := in.inProject(in.Play.Dir, name); ok {
				dirs = append(dirs, path)
			}
		}
	}
	in.eachName(task.Task, only, in.stored(written), func(hosts []string, text string) {
		for _, name := range task.Traits().Paths(argument, text) {
			for _, dir := range dirs {
				path, ok := in.inProject(dir, name)
				if ok && !strings.HasPrefix(name, inRelease) {
					in.wantLocal(hosts, in.findOnDisk(path))
				}
			}
		}
	})
}

// inProject returns the path that a name has, from a folder, if that is sure to lie in the project.
func (in *inspection) inProject(dir, name string) (path string, ok bool) {
	if path, ok := strings.CutPrefix(name, inRelease); ok {
		return filepath.Clean(path), true
	}
	// A host that is its own control machine has no use for the publisher's paths.
	if filepath.IsAbs(name) && !in.files.NoHostAsks && holds(in.files.Top(), filepath.Clean(name)) {
		return filepath.Clean(name), true
	}
	if name == "" || isOutside(name) || strings.HasPrefix(name, wildcard) || strings.Contains(name, "://") {
		return "", false
	}
	path = filepath.Join(dir, name)
	return path, holds(in.files.Top(), path) || holds(in.Play.Dir, path)
}

// findOnDisk returns all that a module needs in order to use a path, which may be a glob.
func (in *inspection) findOnDisk(path string) []Found {
	path = filepath.Clean(path)
	found := in.find(inRelease + path)
	if fromGlob(path) != path {
		found = append(found, in.findGlob(inRelease+path, nil)...)
	}
	var all []Found
	for _, each := range found {
		// To name the playbook's or a role's own folder, as chdir does, is not to name all in it.
		isWhole := each.Dir && (holds(each.Path, in.Play.Dir) || isRole(each.Path))
		if !isWhole && !in.task.Traits().Describes {
			all = append(all, in.files.expand([]Found{each}, hostLinks)...)
			continue
		}
		all = append(all, each)
		if traits := in.task.Traits(); traits.Lists(in.task.KnownArgs) != catalog.No {
			levels := anyDepth
			if traits.Recurses(in.task.KnownArgs) == catalog.No {
				levels = 1
			}
			all = append(all, in.files.listed(listingKey{dir: each.Path, levels: levels, keeps: hostLinks})...)
		}
	}
	return asOnDisk(all)
}

// asOnDisk returns files as a module wants them, which reads a vaulted one as it lies.
func asOnDisk(found []Found) []Found {
	found = slices.Clone(found)
	for i, file := range found {
		found[i].Want = file.Want.onDisk()
	}
	return found
}

// onDisk returns w with OnDisk in the place of Named.
func (w Want) onDisk() Want {
	if w.Has(Named) {
		return w&^Named | OnDisk
	}
	return w
}

// wantLocal notes that hosts need files, if they run the task in the playbook's folder themselves.
func (in *inspection) wantLocal(hosts []string, found []Found) {
	for _, file := range found {
		if in.files.privacy.isNeverSent(file.Path) {
			continue
		}
		for _, to := range in.recipients(hosts, file) {
			in.of(to.host).Local[file.Path] |= to.want.onDisk()
			in.notePrivate(to.host, file, to.want)
		}
	}
}

// noteDestination notes whether the task makes or changes something in the project.
func (in *inspection) noteDestination() {
	task := in.task
	arguments := task.Traits().Destination
	if len(arguments) == 0 {
		return
	}
	for _, name := range in.allNames(task.Task, in.argument(task.Task, arguments...)) {
		// A name that starts with an unknown part is nearly always a temporary or a home folder's.
		if !isOutside(name) && !strings.HasPrefix(name, wildcard) && !strings.HasPrefix(name, "$") {
			task.WritesProject = true
		}
	}
}
