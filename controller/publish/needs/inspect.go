package needs

import (
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/ansible/searchpath"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// An inspection follows all that one task reads.
type inspection struct {
	*analyser
	site *Site
	// reads holds the variables that have been followed, and templates the files.
	reads, templates map[string]bool
	want             Want // what every file is wanted as, besides
}

// templateKey names a template: a file, or a text.
type templateKey struct {
	file, text   string
	isExpression bool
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
	for _, name := range sortedKeys(task.Keywords) {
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

// play follows what is read with no task.
func (in *inspection) play() {
	in.value(in.Play.Name.Value, false, nil)
	for _, entry := range in.Play.VarsFiles {
		in.value(entry.Value, false, nil)
	}
}

// inherited follows the keywords and variables that say how a module runs.
func (in *inspection) inherited() {
	for at := in.site.Outer; at != nil; at = at.Outer {
		for _, name := range sortedKeys(at.Keywords) {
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
			key := templateKey{text: text.Text, isExpression: isExpression}
			analysis, known := in.files.analyses[key]
			if !known {
				var err error
				if analysis, err = jinja.Analyze(text.Text, isExpression); err != nil {
					in.fault(diag.Errorf(*text.Origin, "%s", err))
				}
				in.files.analyses[key] = analysis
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
