package needs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/ansible/kv"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// maxTemplate bounds the files that are read as templates.
const maxTemplate = 4 << 20

// templateUse is a template file, and the first of the hosts for which it is followed.
type templateUse struct{ path, host string }

// wantFiles notes that hosts need files. more is how they are wanted, besides how they were found.
func (in *inspection) wantFiles(hosts []string, found []Found, more Want) {
	if in.delegated {
		more |= Delegated
	}
	for _, file := range found {
		for _, host := range hosts {
			in.of(host).Files[file.Path] |= file.Want | more
		}
	}
}

// wantTemplates wants files, and follows them as templates.
func (in *inspection) wantTemplates(hosts []string, found []Found) {
	in.wantFiles(hosts, found, 0)
	only := hosts
	if hosts[0] == AnyHost {
		only = nil
	}
	for _, file := range found {
		use := templateUse{file.Path, hosts[0]}
		if file.Dir || in.templates[use] {
			continue
		}
		in.templates[use] = true
		key := templateKey{file: file.Path}
		analysis, known := in.files.analyses[key]
		if !known {
			analysis = in.analyseFile(file)
			in.files.analyses[key] = analysis
		}
		in.followTemplate(analysis, only, file.Path)
	}
}

// analyseFile returns what a template file uses, or nil if it cannot be read as one.
func (in *inspection) analyseFile(file Found) *jinja.Analysis {
	if info, err := os.Stat(file.Path); err != nil || info.Size() > maxTemplate {
		return nil
	}
	text, _, err := in.project.Loader.Read(file.Path)
	if err != nil {
		return nil
	}
	// Options such as variable_start_string change how the file is parsed.
	options := value.NewDict()
	for name, v := range in.task.Args.Named() {
		if strings.HasSuffix(name, "_string") {
			options.Set(name, v)
		}
	}
	analysis, err := jinja.AnalyzeFile(string(text), options)
	if err != nil && file.Want.Has(Named) {
		in.fault(diag.Errorf(diag.Pos{File: file.Path}, "%s", err))
	}
	return analysis
}

// noteOutside notes a name if it is a path outside the project.
func (in *inspection) noteOutside(name string) {
	if isOutside(name) {
		in.task.Outside = appendNew(in.task.Outside, name)
	}
}

// wantSources wants the files that the task's module takes from the project.
func (in *inspection) wantSources() {
	for _, traits := range in.possibleTraits() {
		in.wantSource(traits)
		in.wantFormFiles(traits)
	}
}

// possibleTraits returns the traits of each module that the task can run. There are
// several only if its action is a template.
func (in *inspection) possibleTraits() []catalog.Traits {
	task := in.task
	if task.Kind != play.Module || task.Module != "" {
		return []catalog.Traits{task.Traits()}
	}
	all := []catalog.Traits{catalog.OfUnknown()}
	for _, name := range in.allNames(task.Task, in.stored(task.Action.Value)) {
		all = append(all, catalog.Of(catalog.Native(name)))
	}
	return all
}

func (in *inspection) wantSource(traits catalog.Traits) {
	task := in.task
	sends := traits.SendsSource(task.KnownArgs) != catalog.No
	pulls := traits.Pulls(task.KnownArgs) != catalog.No
	if !sends && !pulls {
		return
	}
	var more Want
	if task.Args.Has("decrypt") && traits.Decrypts(task.KnownArgs) != catalog.Yes {
		more = Raw
	}
	in.eachName(task.Task, nil, in.argument(task.Task, traits.Source, kv.Raw), func(hosts []string, text string) {
		name := traits.SourceName(text)
		if name == "" {
			return
		}
		// Whichever way it goes, such a file needs a control machine at the other end.
		in.noteOutside(name)
		mayBeAbsolute := strings.HasPrefix(name, wildcard)
		if len(task.Outside) > 0 || mayBeAbsolute {
			task.Transfers = true
		}
		if !sends {
			return
		}
		found := in.findSource(traits.SourceDir, name)
		if traits.RendersSource {
			in.wantTemplates(hosts, found)
		} else {
			in.wantFiles(hosts, in.files.Expand(found), more)
		}
	})
}

// findSource returns the files that a module's source may be. If the name and the
// search path are both sure, that is only the first, as in a run.
func (in *inspection) findSource(subfolder, name string) []Found {
	task := in.task.Task
	found := in.search(task, subfolder, name)
	role := in.Play.RolesAround(task)
	onePath := role == nil || role.Outer == nil
	if onePath && !IsPattern(name) && task.Loop == nil {
		return firstOf(found)
	}
	return found
}

// wantFormFiles wants the files that the fields of a multipart form name.
func (in *inspection) wantFormFiles(traits catalog.Traits) {
	task := in.task
	if traits.SendsForm(task.KnownArgs) == catalog.No {
		return
	}
	fileNames := func(v view) []value.Value {
		var all []string
		for _, body := range in.argument(task.Task, catalog.FormBody)(v) {
			all = append(all, catalog.FormFiles(body)...)
		}
		return value.Strings(all).Items()
	}
	in.eachName(task.Task, nil, fileNames, func(hosts []string, name string) {
		in.wantFiles(hosts, in.findSource(traits.SourceDir, name), 0)
	})
}

// wantMentioned wants the files that any other argument names by way of a magic
// variable such as playbook_dir, as a command line may.
func (in *inspection) wantMentioned() {
	task := in.task
	traits := task.Traits()
	if traits.Inside || !in.readsFolder() {
		return
	}
	for argument, written := range task.Args.Named() {
		if argument == traits.Source && traits.SendsSource(task.KnownArgs) != catalog.No {
			continue
		}
		in.eachName(task.Task, nil, in.stored(written), func(hosts []string, text string) {
			for _, fromPath := range strings.Split(text, inRelease)[1:] {
				in.wantPathAtStart(hosts, fromPath)
			}
		})
	}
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
	roots := append(in.Play.SearchPath(in.task.Task), in.Play.Dir)
	// The project's own path may hold a space, which does not end the word.
	rootLength := 0
	for _, root := range roots {
		if strings.HasPrefix(text, root) {
			rootLength = max(rootLength, len(root))
		}
	}
	paths := []string{text}
	if end := strings.IndexAny(text[rootLength:], " \t\n'\";|&<>)"); end >= 0 {
		paths = append(paths, text[:rootLength+end])
	}
	for _, path := range paths {
		found := in.find(inRelease + fromGlob(path))
		// To name the playbook's or a role's own folder, as chdir does, is not to want all in it.
		if !slices.Contains(roots, filepath.Clean(path)) {
			found = in.files.Expand(found)
		}
		in.wantFiles(hosts, found, 0)
	}
}
