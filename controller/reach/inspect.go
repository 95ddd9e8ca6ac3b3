package reach

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/kv"
	"krikri/internal/searchpath"
	"krikri/internal/shlex"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// maxTemplate bounds the files that are read as templates.
const maxTemplate = 4 << 20

// An inspection follows all that one task reads.
type inspection struct {
	*analyser
	site *Site
	// reads holds the variables that have been followed, and templates the files.
	reads, templates map[string]bool
	want             Want // what every file is wanted as, besides
}

type lookupKey struct {
	use  *jinja.LookupUse
	path string
	want Want
}

func (a *analyser) newInspection(site *Site) *inspection {
	return &inspection{analyser: a, site: site, reads: map[string]bool{}, templates: map[string]bool{}}
}

func (a *analyser) inspect(site *Site) {
	in, task := a.newInspection(site), site.Task
	traits := catalog.Of(task.Module)
	delegate := site.Keyword(play.DelegateTo)
	if task.Kind == play.Module || task.Kind == play.Gather {
		if value.Truth(delegate) {
			in.want = Delegated
			in.findDelegates(delegate)
		}
		in.inherited()
	}
	for _, name := range sortedKeywords(task.Keywords) {
		isCondition := name == play.When || name == play.Until || name == play.ChangedWhen || name == play.FailedWhen
		in.value(task.Keywords.Get(name), isCondition, nil)
	}
	for name, v := range task.Args.Named() {
		in.value(v, name == traits.Unevaluated || (traits.Terse && name == "var"), nil)
	}
	for _, from := range append([]value.Box{task.Name, task.Action}, task.ArgsFrom...) {
		in.value(from.Value, false, nil)
	}
	if task.Loop != nil {
		in.loop()
	}
	if spec, ok := get(task.Args, "argument_spec").(*value.Dict); ok {
		for name := range spec.Named() {
			in.variable(name, nil)
		}
	}
	in.source(traits)
	in.mentions()
	in.inventoryChanges()
	in.foreign()
	task.Transfers = task.Transfers || task.Module == catalog.Builtin+"fetch"
	if in.want == Delegated || task.Transfers {
		task.Reads = slices.Compact(slices.Sorted(slices.Values(append(sortedKeys(in.reads), task.Reads...))))
		a.served = append(a.served, task)
	}
}

func (in *inspection) loop() {
	loop := in.site.Loop
	in.value(loop.Terms.Value, false, nil)
	in.value(loop.Control, false, nil)
	if loop.Lookup != "" {
		in.lookup(loop.Lookup, in.outsideLoop(in.stored(loop.Terms.Value)), nil, nil)
	}
}

func sortedKeywords(keywords play.Keywords) []play.Keyword {
	return slices.Sorted(maps.Keys(keywords))
}

// inspectPlay follows what is read with no task.
func (a *analyser) inspectPlay() {
	in := a.newInspection(a.Sites[0])
	in.value(a.Play.Name.Value, false, nil)
	for _, entry := range a.Play.VarsFiles {
		in.value(entry.Value, false, nil)
	}
}

// inherited follows the keywords and variables that say how a module runs.
func (in *inspection) inherited() {
	for at := in.site.Outer; at != nil; at = at.Outer {
		for _, name := range sortedKeywords(at.Keywords) {
			if name != play.When && name != play.Tags && at.Include == nil {
				in.value(at.Keywords.Get(name), false, nil)
			}
		}
	}
	for _, name := range []string{"ansible_user", "ansible_become", "ansible_become_user", "ansible_connection", "ansible_python_interpreter"} {
		if len(in.definitions[name]) > 0 {
			in.variable(name, nil)
		}
	}
}

func (in *inspection) outsideLoop(evaluate func(view) []value.Value) func(view) []value.Value {
	return func(v view) []value.Value {
		v.depth = -1
		return evaluate(v)
	}
}

// value follows every template within a value. only narrows the hosts that it concerns.
func (in *inspection) value(v value.Value, isExpression bool, only []string) {
	if v == nil {
		return
	}
	value.Contains(v, func(v value.Value) bool {
		text, ok := v.(value.String)
		if ok && (text.IsTemplate() || (isExpression && text.Origin != nil && text.Text != "")) {
			key := [2]string{text.Text, map[bool]string{true: "expression"}[isExpression]}
			analysis, known := in.analyses[key]
			if !known {
				var err error
				if analysis, err = jinja.Analyze(text.Text, isExpression); err != nil {
					in.fault(diag.Errorf(*text.Origin, "%s", err))
				}
				in.analyses[key] = analysis
			}
			in.follow(analysis, only, "")
		}
		return false
	})
}

// follow takes in what a template uses. file is set if it is one.
func (in *inspection) follow(analysis *jinja.Analysis, only []string, file string) {
	if analysis == nil {
		return
	}
	in.plugins(analysis)
	for _, name := range analysis.Vars {
		in.variable(name, only)
	}
	for i := range analysis.Lookups {
		use := &analysis.Lookups[i]
		in.noteLookup(use.Name)
		key := lookupKey{use, strings.Join(in.Play.SearchPath(in.site.Task), ":"), in.want}
		shared := in.site.Loop == nil && only == nil && in.want == 0 && !strings.HasSuffix(use.Name, "template") && !strings.HasSuffix(use.Name, "vars")
		if shared && in.done[key] {
			continue
		}
		in.done[key] = shared
		in.lookup(use.Name, func(v view) (terms []value.Value) {
			for _, term := range use.Terms {
				terms = append(terms, in.expression(term)(v)...)
			}
			return terms
		}, use.Options, only)
	}
	for _, include := range analysis.Includes {
		in.eachHost(in.site.Task, only, in.expression(include), func(hosts []string, values []value.Value) {
			for _, name := range names(values) {
				dirs := append(in.Play.SearchPath(in.site.Task), filepath.Dir(file))
				in.template(hosts, in.files.Find(name, in.Play, searchpath.Candidates(dirs, in.Play.Dir, "templates", name)))
			}
		})
	}
	for _, read := range analysis.Peers {
		in.peer(read, only)
	}
}

func (in *inspection) variable(name string, only []string) {
	if in.reads[name] {
		return
	}
	in.reads[name] = true
	switch name {
	case "vars":
		in.variables(wildcard, only)
	case "groups", "ansible_play_hosts", "ansible_play_hosts_all", "ansible_play_batch", "play_hosts":
		in.site.ReadsFleet = true
	}
	for _, d := range in.definitions[name] {
		hosts := only
		if d.hosts != nil && len(d.hosts) < len(in.hosts) {
			hosts = d.hosts
		}
		in.value(d.value, false, hosts)
	}
	for _, include := range in.includeLoops[name] {
		in.value(include.Loop.Terms.Value, false, only)
	}
}

// variables follows every variable whose name a pattern fits.
func (in *inspection) variables(pattern string, only []string) {
	if !IsPattern(pattern) {
		in.variable(pattern, only)
		return
	}
	for _, name := range slices.Concat(sortedKeys(in.definitions), sortedKeys(in.inInventory), sortedKeys(in.settable)) {
		if Matches(pattern, name) {
			in.variable(name, only)
		}
	}
}

// peer notes a read of hostvars.
func (in *inspection) peer(read jinja.PeerRead, only []string) {
	var unused []string
	var hosts []string
	if read.Host != nil {
		hosts = names(in.expression(read.Host)(view{in.analyser, in.site.Task, self, &unused, 0}))
	}
	if read.Var != "" {
		in.variable(read.Var, only)
	} else if slices.Contains(hosts, self) {
		in.variables(wildcard, only)
	}
	if slices.Equal(hosts, []string{self}) && len(unused) == 0 {
		return
	}
	in.site.ReadsPeers = true
	if read.Var == "" {
		in.Sharing.Computed = true
	} else if !slices.Contains(in.Sharing.Names, read.Var) {
		in.Sharing.Names = append(in.Sharing.Names, read.Var)
	}
}

func (in *inspection) noteLookup(name string) {
	if name = strings.TrimPrefix(name, catalog.Builtin); !slices.Contains(in.site.Lookups, name) {
		in.site.Lookups = append(in.site.Lookups, name)
	}
}

// lookup wants the files that a lookup reads.
func (in *inspection) lookup(name string, terms func(view) []value.Value, options map[string]jinja.Expr, only []string) {
	in.noteLookup(name)
	in.foreignLookup(name, terms, only)
	name = strings.TrimPrefix(strings.TrimPrefix(name, catalog.Builtin), "community.general.")
	if !slices.Contains([]string{"file", "unvault", "template", "fileglob", "filetree", "csvfile", "ini", "password", "vars", "pipe", "lines", ""}, name) {
		return
	}
	evaluate := terms
	if file, ok := options["file"]; ok {
		evaluate = in.expression(file)
	}
	task := in.site.Task
	in.eachHost(task, only, evaluate, func(hosts []string, values []value.Value) {
		for _, term := range names(values) {
			switch name {
			case "vars":
				in.variables(term, only)
			case "template":
				in.template(hosts, in.search(task, "templates", term))
			case "password":
				in.password(hosts, term, options)
			case "pipe", "lines":
				in.command(hosts, term)
			case "fileglob":
				in.wantFiles(hosts, in.search(task, "files", fromGlob(term)), 0)
			case "csvfile", "ini":
				in.wantFiles(hosts, in.search(task, "files", tableFile(name, term, options["file"] != nil)), 0)
			default:
				in.noteOutside(term)
				in.wantFiles(hosts, in.files.Expand(in.search(task, "files", term)), 0)
			}
		}
	})
}

// tableFile returns the file that a term of the csvfile or ini lookup names.
func tableFile(lookup, term string, isFile bool) string {
	if _, file, ok := strings.Cut(term, "file="); ok {
		term, _, _ = strings.Cut(file, " ")
	} else if !isFile {
		term = map[string]string{"csvfile": "ansible.csv", "ini": "ansible.ini"}[lookup]
	}
	return term
}

func (in *inspection) password(hosts []string, term string, options map[string]jinja.Expr) {
	name, _, _ := strings.Cut(term, " ")
	path, inside := strings.CutPrefix(name, inRelease)
	if !inside && (filepath.IsAbs(name) || strings.HasPrefix(name, "~")) {
		return
	}
	if !inside {
		path = filepath.Join(in.Play.Dir, name)
	}
	found := in.files.Find(name, in.Play, []string{path})
	if len(found) == 0 && !IsPattern(path) {
		found = []Found{{Path: filepath.Clean(path), Want: Named}}
		missing := MissingPassword{Path: found[0].Path, Term: term, Options: value.NewDict(), Origin: in.site.Origin}
		for option, e := range options {
			if values := in.expression(e)(view{in.analyser, in.site.Task, hosts[0], new([]string), 0}); len(values) > 0 {
				missing.Options.Set(option, values[0])
			}
		}
		in.Passwords = append(in.Passwords, missing)
	}
	in.wantFiles(hosts, found, Password)
}

// command wants the files of the project that a command's words name. It runs in the playbook's folder.
func (in *inspection) command(hosts []string, line string) {
	words, _ := shlex.Split(line)
	for _, word := range words {
		if !IsPattern(word) {
			found := in.files.Find(word, in.Play, []string{filepath.Join(in.Play.Dir, word)})
			in.wantFiles(hosts, slices.DeleteFunc(found, func(f Found) bool { return f.Dir }), 0)
		}
	}
}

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
		key := [2]string{file.Path, "file"}
		analysis, known := in.analyses[key]
		if !known {
			analysis = in.analyseFile(file)
			in.analyses[key] = analysis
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

func (in *inspection) findDelegates(written value.Value) {
	in.site.Delegates = map[string][]string{}
	in.value(written, false, nil)
	in.eachHost(in.site.Task, nil, in.stored(written), func(hosts []string, values []value.Value) {
		for _, host := range hosts {
			in.site.Delegates[host] = names(values)
		}
	})
}

// inventoryChanges notes the groups and hosts that the task can make.
func (in *inspection) inventoryChanges() {
	task := in.site.Task
	switch task.Module {
	case catalog.Builtin + "group_by":
		in.site.Groups = append(in.anyHost(task, in.argument(task, "key")), in.anyHost(task, in.argument(task, "parents"))...)
	case catalog.Builtin + "add_host":
		in.site.Added = in.anyHost(task, in.argument(task, "name", "hostname", "host"))
		for _, groups := range in.anyHost(task, in.argument(task, "groups", "groupname", "group")) {
			in.site.Groups = append(in.site.Groups, strings.Split(strings.ReplaceAll(groups, " ", ""), ",")...)
		}
	}
}

// Closure returns names, and the variables that their templates in vars read, at any remove.
func Closure(names []string, vars *value.Dict) []string {
	names = slices.Clone(names)
	for i := 0; i < len(names); i++ {
		value.Contains(get(vars, names[i]), func(v value.Value) bool {
			if text, ok := v.(value.String); ok && text.IsTemplate() {
				if analysis, err := jinja.Analyze(text.Text, false); err == nil {
					names = append(names, slices.DeleteFunc(analysis.Vars, func(name string) bool { return slices.Contains(names, name) })...)
				}
			}
			return false
		})
	}
	return names
}
