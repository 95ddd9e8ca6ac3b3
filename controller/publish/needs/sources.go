package needs

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"krikri/internal/ansible/kv"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/catalog"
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
		if in.files.privacy.isNeverSent(file.Path) {
			continue
		}
		if more.Has(Password) {
			in.files.privacy.mark(in.files.privacy.confidential, file.Path)
		}
		for _, to := range in.recipients(hosts, file) {
			in.of(to.host).Files[file.Path] |= to.want | more
			in.notePrivate(to.host, file, to.want|more)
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
	options := delimitersAmong(cmp.Or(in.delimiters, in.task.Args))
	for _, file := range found {
		use := templateUse{file.Path, hosts[0]}
		if file.Dir || isOtherPartOfRole(file) {
			continue
		}
		key := templateKey{file: file.Path, text: value.Repr(options)}
		analysis, known := in.files.analyses[key]
		if !known {
			analysis = in.analyseFile(file, options)
			in.files.analyses[key] = analysis
		}
		noteFile(&in.task.templates, key, hosts...)
		if !in.templates[use] {
			in.templates[use] = true
			in.followTemplate(analysis, only, file.Path)
		}
	}
}

// isOtherPartOfRole reports whether a wildcard has matched a file that a role keeps for
// another purpose than a template's. Such a file is sent, and is not followed.
func isOtherPartOfRole(file Found) bool {
	return file.Want.Has(InAnyRole) && !strings.Contains(file.Path, "/templates/") && filepath.Ext(file.Path) != ".j2"
}

// delimitersAmong returns the options, such as variable_start_string, that change how a file is parsed.
func delimitersAmong(all *value.Dict) *value.Dict {
	options := value.NewDict()
	for name, v := range all.Named() {
		if strings.HasSuffix(name, "_string") {
			options.Set(name, v)
		}
	}
	return options
}

// analyseFile returns what a template file uses, or nil if it cannot be read as one.
func (in *inspection) analyseFile(file Found, options *value.Dict) *jinja.Analysis {
	if info, err := os.Stat(file.Path); err != nil || info.Size() > maxTemplate {
		return nil
	}
	text, _, err := in.project.Loader.Read(file.Path)
	if err != nil {
		return nil
	}
	analysis, err := jinja.AnalyzeFile(string(text), options)
	if err != nil && file.Want.Has(Named) {
		in.fault(diag.Errorf(diag.Pos{File: file.Path, Line: diag.From(err).Origin.Line}, "%s", err))
	}
	return analysis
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
	if traits.SendsSource(task.KnownArgs) == catalog.No {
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
		task.TakesFromProject = task.TakesFromProject || !isOutside(name)
		found := in.findSource(traits.SourceDir, name)
		if traits.RendersSource {
			in.wantTemplates(hosts, found)
			return
		}
		keeps := noLinks
		if traits.KeepsLinks(task.KnownArgs) == catalog.Yes {
			keeps = allLinks
		}
		found = in.files.expand(found, keeps)
		if traits.SendsAsItLies {
			found = asOnDisk(found)
		}
		in.wantFiles(hosts, found, more)
	})
	isRead := traits.SendsSource(task.KnownArgs)
	if task.Module == "" || task.Args.Has("creates") {
		isRead = catalog.Maybe
	}
	in.noteUnsent(traits.SourceDir, in.argument(task.Task, traits.Source, kv.Raw), isRead)
}

// findSource returns the files that a module's source may be. If the name and the
// search path are both sure, that is only the first, as in a run.
func (in *inspection) findSource(subfolder, name string) []Found {
	task := in.task.Task
	found := in.searchAnywhere(subfolder, name)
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
