package needs

import (
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/ansible/kv"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/py/shlex"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// maxTemplate bounds the files that are read as templates.
const maxTemplate = 4 << 20

func (in *inspection) noteOutside(name string) {
	if (filepath.IsAbs(name) || strings.HasPrefix(name, "~")) && !strings.HasPrefix(name, inRelease) && !slices.Contains(in.site.Outside, name) {
		in.site.Outside = append(in.site.Outside, name)
	}
}

func (in *inspection) wantFiles(hosts []string, found []Found, more Want) {
	for _, file := range found {
		for _, host := range hosts {
			in.needsOf(host).add(false, file.Path, file.Want|in.want|more)
		}
	}
}

// template wants files, and follows them as templates.
func (in *inspection) template(hosts []string, found []Found) {
	in.wantFiles(hosts, found, 0)
	only := hosts
	if hosts[0] == "" {
		only = nil
	}
	for _, file := range found {
		if file.Dir || in.templates[file.Path+hosts[0]] {
			continue
		}
		in.templates[file.Path+hosts[0]] = true
		key := templateKey{file: file.Path}
		analysis, known := in.files.analyses[key]
		if !known {
			analysis = in.analyseFile(file)
			in.files.analyses[key] = analysis
		}
		in.follow(analysis, only, file.Path)
	}
}

func (in *inspection) analyseFile(file Found) *jinja.Analysis {
	if in.files.Size(file.Path) > maxTemplate {
		return nil
	}
	text, _, err := in.project.Loader.Read(file.Path)
	if err != nil {
		return nil
	}
	options := value.NewDict()
	for name, v := range in.site.Args.Named() {
		if strings.HasSuffix(name, "_string") {
			options.Set(name, v)
		}
	}
	analysis, err := jinja.AnalyzeFile(string(text), options)
	if err != nil && file.Want&Named != 0 {
		in.fault(diag.Errorf(diag.Pos{File: file.Path}, "%s", err))
	}
	return analysis
}

// source wants the file that a module's own argument names.
func (in *inspection) source(traits catalog.Traits) {
	task := in.site.Task
	if task.Module == "" && task.Kind == play.Module {
		traits = catalog.Traits{Source: "src", SourceDir: "files"}
	}
	if traits.Source == "" || !SendsSource(task) {
		return
	}
	more := Want(0)
	if decrypt, given := task.Args.Get("decrypt"); given {
		if truth, _ := value.ParseBool(decrypt); !truth {
			more = Raw
		}
	}
	in.eachHost(task, nil, in.argument(task, traits.Source, kv.Raw), func(hosts []string, values []value.Value) {
		for _, name := range names(values) {
			if traits.FreeForm {
				if words, err := shlex.Split(name); err == nil && len(words) > 0 {
					name = words[0]
				}
			}
			if strings.Contains(name, "://") {
				continue
			}
			in.noteOutside(name)
			task.Transfers = task.Transfers || len(in.site.Outside) > 0 || strings.HasPrefix(name, wildcard)
			found := in.search(task, traits.SourceDir, name)
			if !IsPattern(name) && len(in.Play.SearchPath(task)) <= 2 && task.Loop == nil {
				found = found[:min(1, len(found))]
			}
			if traits.SourceDir == "templates" {
				in.template(hosts, found)
			} else {
				in.wantFiles(hosts, in.files.Expand(found), more)
			}
		}
	})
}

// SendsSource reports whether a task's source may be on the control machine.
func SendsSource(task *play.Task) bool {
	if copies, ok := value.ParseBool(get(task.Args, "copy")); ok && !copies {
		return false
	}
	remote, given := task.Args.Get("remote_src")
	truth, _ := value.ParseBool(remote)
	return !truth && (given || task.Module != catalog.Builtin+"assemble")
}

// mentions wants the files that any argument names by way of playbook_dir or role_path.
func (in *inspection) mentions() {
	if !in.reads["playbook_dir"] && !in.reads["role_path"] && !in.reads["inventory_dir"] {
		return
	}
	traits := catalog.Of(in.site.Module)
	if traits.Inside {
		return
	}
	for name, written := range in.site.Args.Named() {
		if name == traits.Source && SendsSource(in.site.Task) {
			continue
		}
		in.eachHost(in.site.Task, nil, in.stored(written), func(hosts []string, values []value.Value) {
			for _, text := range names(values) {
				for _, rest := range strings.Split(text, inRelease)[1:] {
					in.mention(hosts, rest)
				}
			}
		})
	}
}

func (in *inspection) mention(hosts []string, text string) {
	roots := append(in.Play.SearchPath(in.site.Task), in.Play.Dir)
	from := 0
	for _, root := range roots {
		if strings.HasPrefix(text, root) {
			from = max(from, len(root))
		}
	}
	word := text
	if end := strings.IndexAny(text[from:], " \t\n'\";|&<>)"); end >= 0 {
		word = text[:from+end]
	}
	for _, path := range slices.Compact([]string{word, text}) {
		found := in.files.Find(inRelease+fromGlob(path), in.Play, nil)
		if !slices.Contains(roots, filepath.Clean(path)) {
			found = in.files.Expand(found)
		}
		in.wantFiles(hosts, found, 0)
	}
}
