package needs

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"krikri/internal/ansible/python"
	"krikri/internal/jinja"
	"krikri/internal/lookups"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// maxNamedPeers is how many hosts one read of hostvars can name, before it counts as a read of all.
const maxNamedPeers = 256

// A reading follows what one host reads in one task, through the definitions that can count for it.
type reading struct {
	*Analysis
	task *ReachedTask
	view exactView
	// secrets is the answer of secretNames.
	secrets map[string]bool
	// uses gathers what is found, and followed holds the reads that have led to it.
	uses     *Uses
	followed map[string]bool
	// listed holds the expressions by which the task lists variables.
	listed []*regexp.Regexp
	// isOutsideTask is set while variables are read as hostvars shows them.
	isOutsideTask bool
	// passes holds the answers of comesTo, and isOnWay the tasks around this one that the host can pass.
	passes  map[[2]*play.Task]bool
	isOnWay map[*play.Task]bool
	// isWayKnown is set once isOnWay is complete.
	isWayKnown bool
	// hasReadWhole is set once all of some host's variables have been read.
	hasReadWhole bool
	// isOpen is set while a variable is followed that only a computed name may mean.
	isOpen bool
	// peerHosts holds the hosts of those reads of hostvars that name the same ones for every reader.
	peerHosts map[*jinja.PeerRead][]string
}

func (a *Analysis) newReading(task *ReachedTask, v exactView) *reading {
	v.task = task.Task
	v.unsettled = slices.Concat(a.computedFacts(), task.shadowed)
	return &reading{
		Analysis:  a,
		task:      task,
		view:      v,
		uses:      &Uses{},
		followed:  map[string]bool{},
		passes:    map[[2]*play.Task]bool{},
		isOnWay:   map[*play.Task]bool{task.Task: true},
		peerHosts: map[*jinja.PeerRead][]string{},
	}
}

// at has variables read as another task sees them, until restore is called.
func (r *reading) at(task *play.Task) (restore func()) {
	before := r.view.task
	r.view.task = task
	return func() { r.view.task = before }
}

// visit reads all of the task that the host evaluates.
func (r *reading) visit() Visit {
	task := r.task
	found := Visit{Task: task, Around: r.uses}
	runs := r.view.trial.Selects(task.Task) && !r.isEndedBefore(task.Task) && r.comesTo(task.Task, task.Task)
	r.isWayKnown = runs
	if task.Handler {
		// Every notification renders the names of all handlers.
		r.readValue(task.Name.Value)
		runs = runs && r.mayBeCalled(task)
	}
	for _, keyword := range play.OutsideKeywords() {
		r.readValue(task.Keyword(keyword))
	}
	if task.Outer == nil {
		r.readPlay()
	}
	if runs || r.hasReadWhole {
		r.readKeysOfWhole()
	}
	if !runs || task.Static() {
		return found
	}
	r.readValue(task.Name.Value)
	r.readLoop(task.Task)
	if r.hasNoItems(task.Task) {
		return found
	}
	r.readKeywords(func(name play.Keyword) bool { return !isActionKeyword(name) })
	found.IsSurelyDelegated = r.isSurelyDelegated()

	r.uses = &Uses{}
	clear(r.followed)
	found.Action = r.uses
	r.readKeywords(isActionKeyword)
	for _, name := range magic.Settings() {
		if len(r.view.variables.definitions[name]) > 0 {
			r.readVariable(name, nil)
		}
	}
	r.readArgs()
	for _, key := range task.templatesFor(r.view.host) {
		r.readTemplate(r.view.files.analyses[key])
	}
	r.readKeysOfWhole()
	return found
}

func (r *reading) readKeysOfWhole() {
	for i := range r.task.keysOfWhole {
		r.readPeer(&r.task.keysOfWhole[i])
	}
}

func isActionKeyword(name play.Keyword) bool {
	return name == play.Environment || name == play.ModuleDefaults
}

func (r *reading) readPlay() {
	r.readValue(r.Play.Name.Value)
	for _, entry := range r.Play.VarsFiles {
		r.readValue(entry.Value)
	}
}

// readKeywords reads some of the keywords that the task has or inherits, but for its conditions.
func (r *reading) readKeywords(isWanted func(play.Keyword) bool) {
	around := append([]ancestor{{task: r.task.Task}}, r.view.precedence.ancestors(r.task.Task)...)
	for _, outer := range around {
		holder := outer.task
		if holder != r.task.Task && holder.Include != nil {
			holder = holder.Include.Apply
		}
		if holder == nil || !r.isOnWay[outer.task] {
			continue
		}
		for _, name := range sortedKeys(holder.Keywords) {
			switch {
			case !isWanted(name) || (name == play.When && holder == outer.task):
			case name.IsCondition():
				r.readExpression(holder.Keywords.Get(name))
			default:
				r.readValue(holder.Keywords.Get(name))
			}
		}
	}
}

func (r *reading) readArgs() {
	task := r.task
	traits := task.Traits()
	for name, written := range task.Args.Named() {
		if name == traits.Unevaluated || name == traits.Expression {
			r.readExpression(written)
		} else {
			r.readValue(written)
		}
	}
	r.readValue(value.NewList(task.Args.Keys()...))
	r.readValue(task.Action.Value)
	for _, from := range task.ArgsFrom {
		r.readValue(from.Value)
	}
	spec, _ := get(task.Args, "argument_spec").(*value.Dict)
	for name := range spec.Named() {
		r.readVariable(name, nil)
	}
}

func (r *reading) readLoop(task *play.Task) {
	loop := task.Loop
	if loop == nil {
		return
	}
	r.readValue(loop.Terms.Value)
	r.readValue(loop.Control)
	r.readExpression(get(loop.Control, "break_when"))
	if loop.Lookup != "" {
		r.readLookup(loop.Lookup, func() []value.Value { return r.view.stored(loop.Terms.Value)(r.view.inLoopTerms(task)) })
	}
}

func (r *reading) isSurelyDelegated() bool {
	written := r.task.Keyword(play.DelegateTo)
	if !value.Truth(written) {
		return false
	}
	isNoName := func(v value.Value) bool { return v.Type() != "str" || value.Text(v) == "" }
	return !strings.Contains(value.Text(written), "omit") && !slices.ContainsFunc(r.view.stored(written)(r.view.view), isNoName)
}

func (r *reading) readValue(v value.Value) {
	eachText(v, func(text value.String) {
		if text.IsTemplate() {
			r.readTemplate(r.analysisOf(text.Text, false))
		}
	})
}

// readExpression reads a value whose texts are expressions. A template among them gives the expression.
func (r *reading) readExpression(v value.Value) {
	eachText(v, func(text value.String) {
		if text.Origin == nil || text.Text == "" {
			return
		}
		if !text.IsTemplate() {
			r.readTemplate(r.analysisOf(text.Text, true))
			return
		}
		r.readTemplate(r.analysisOf(text.Text, false))
		r.readTemplate(r.analysisOf(text.Text, true))
		for _, given := range names(r.view.stored(text)(r.view.view)) {
			r.readTemplate(r.analysisOf(strings.ReplaceAll(given, wildcard, "_"), true))
		}
	})
}

// analysisOf returns what a text uses, or nil if it has a fault.
func (r *reading) analysisOf(text string, isExpression bool) *jinja.Analysis {
	key := templateKey{text: text, isExpression: isExpression}
	analysis, isKnown := r.view.files.analyses[key]
	if !isKnown {
		analysis, _ = jinja.Analyze(text, isExpression) // The inspection has noted any fault that a run can meet.
		r.view.files.analyses[key] = analysis
	}
	return analysis
}

func (r *reading) readTemplate(analysis *jinja.Analysis) {
	if analysis == nil {
		return
	}
	// What lists variables comes first, since it tells which a computed name means.
	for _, isListing := range []bool{true, false} {
		for _, use := range analysis.Lookups {
			if lookup := lookups.Find(use.Name); isListing == (lookup != nil && lookup.Reads.Input == lookups.VariableNames) {
				r.readLookup(use.Name, func() []value.Value { return r.evaluate(use.Terms...) })
			}
		}
	}
	for _, pick := range analysis.Picks {
		switch {
		case r.isRuledOut(pick):
		case pick.Var == magic.AllVars:
			r.readAmongAll(pick.Keys, r.readVariable)
		default:
			r.readVariable(pick.Var, pick.Keys)
		}
	}
	for i := range analysis.Peers {
		r.readPeer(&analysis.Peers[i])
	}
	if slices.ContainsFunc(analysis.Filters, func(name string) bool { return strings.HasSuffix(name, "expandvars") }) {
		r.uses.Env = append(r.uses.Env, wildcard)
	}
}

func (r *reading) evaluate(expressions ...jinja.Expr) (values []value.Value) {
	for _, expression := range expressions {
		values = append(values, r.view.expression(expression)(r.view.view)...)
	}
	return values
}

func (r *reading) readLookup(name string, terms func() []value.Value) {
	r.uses.HasLookup = true
	if strings.HasSuffix(name, "merge_variables") {
		r.list(terms())
		r.withoutNote(func() { r.readNamed([]string{wildcard}, nil, r.readVariable) })
	}
	lookup := lookups.Find(name)
	if lookup == nil || len(r.view.library.Sources(python.Lookup, name, true)) > 0 {
		r.uses.Env = append(r.uses.Env, wildcard)
		r.readForPython()
		return
	}
	switch lookup.Reads.Input { //nolint:exhaustive // the others read neither variables nor the environment
	case lookups.Environment:
		r.uses.Env = append(r.uses.Env, names(terms())...)
	case lookups.Command, lookups.Network:
		r.uses.Env = append(r.uses.Env, wildcard)
	case lookups.Variables:
		r.readNamed(names(terms()), nil, r.readVariable)
	case lookups.VariableNames:
		r.list(terms())
	}
}

// list notes the regular expressions by which the task lists variables.
func (r *reading) list(terms []value.Value) {
	for _, term := range names(terms) {
		if expression, err := regexp.Compile(term); err == nil && !IsPattern(term) {
			r.listed = append(r.listed, expression)
		}
	}
}

// withoutNote calls read, and forgets the secrets that it leaves open.
func (r *reading) withoutNote(read func()) {
	known := len(r.uses.Open)
	read()
	r.uses.Open = r.uses.Open[:known]
}

// readForPython reads the variables from which a lookup in Python takes its options, if a host may run it.
func (r *reading) readForPython() {
	if !r.view.trial.HostsRunLookups {
		return
	}
	for _, name := range sortedKeys(r.secrets) {
		if strings.HasPrefix(name, "ansible_") && !play.IsPassword(name) {
			r.readVariable(name, nil)
		}
	}
}

// readAmongAll reads the variables that the first of some keys names among all. With no key, that may be any.
func (r *reading) readAmongAll(keys []jinja.Expr, read func(string, []jinja.Expr)) {
	if len(keys) == 0 {
		r.readNamed([]string{wildcard}, nil, read)
	} else {
		r.readNamed(names(r.evaluate(keys[0])), keys[1:], read)
	}
}

// readNamed reads the variables of some names. A name that only a run can tell takes no secret,
// unless the task has listed that one.
func (r *reading) readNamed(patterns []string, keys []jinja.Expr, read func(string, []jinja.Expr)) {
	var open []string
	for _, pattern := range patterns {
		if !IsPattern(pattern) {
			read(pattern, keys)
			continue
		}
		for _, name := range r.analyser.namesThatFit(pattern) {
			if slices.ContainsFunc(r.listed, func(expression *regexp.Regexp) bool { return expression.MatchString(name) }) {
				read(name, keys)
			} else {
				open = append(open, name)
			}
		}
	}
	if len(open) == 0 || r.isOpen {
		return
	}
	uses, followed := r.uses, r.followed
	r.uses = &Uses{}
	r.followed = map[string]bool{}
	r.isOpen = true
	for _, name := range open {
		read(name, keys)
	}
	r.isOpen = false
	for _, use := range r.uses.Secrets {
		uses.Open = append(uses.Open, use.Name)
	}
	uses.Peers = append(uses.Peers, r.uses.Peers...)
	uses.Env = append(uses.Env, r.uses.Env...)
	r.uses = uses
	r.followed = followed
}

func (r *reading) readPeer(read *jinja.PeerRead) {
	hosts, mayBeOwn := r.hostsOf(read)
	var key []jinja.Expr
	if read.Name != nil {
		key = []jinja.Expr{read.Name}
	}
	r.hasReadWhole = r.hasReadWhole || read.Name == nil
	onlyPicks := r.task.picksKeys || r.task.Loop != nil || r.task.Traits().Store == catalog.AsSet
	switch {
	case mayBeOwn && read.Name == nil && onlyPicks:
		r.withoutNote(func() { r.readAmongAll(key, r.readOwn) })
	case mayBeOwn:
		r.readAmongAll(key, r.readOwn)
	}
	if len(hosts) == 0 {
		return
	}
	for _, name := range names(r.evaluate(key...)) {
		if !IsPattern(name) {
			r.uses.Peers = append(r.uses.Peers, PeerRead{Name: name, Hosts: hosts})
		}
	}
}

// hostsOf returns the patterns of the other hosts that a read of hostvars can mean, and whether it can mean this one.
func (r *reading) hostsOf(read *jinja.PeerRead) (hosts []string, mayBeOwn bool) {
	hosts, isKnown := r.peerHosts[read]
	if !isKnown {
		anyHost := r.view.newView(r.view.task, ownHost)
		hosts = names(r.view.expression(read.Host)(anyHost))
		if anyHost.dependsOnHost() {
			hosts = names(r.evaluate(read.Host))
		}
		if len(hosts) == 0 || len(hosts) > maxNamedPeers {
			hosts = []string{AnyPeer}
		}
		for i, host := range hosts {
			if host != ownHost {
				hosts[i] = strings.ReplaceAll(r.view.project.Inventory.Graph().Canonical(host), ownHost, wildcard)
			}
		}
		if !anyHost.dependsOnHost() {
			r.peerHosts[read] = hosts
		}
	}
	others := slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return host == ownHost })
	if len(others) < len(hosts) || slices.Contains(others, AnyPeer) {
		return others, true
	}
	r.view.noteHostSpecific(magic.Hostname)
	return others, slices.ContainsFunc(others, func(pattern string) bool { return Matches(pattern, r.view.host) })
}

// readOwn reads one of the host's variables as hostvars shows it.
func (r *reading) readOwn(name string, keys []jinja.Expr) {
	before := r.isOutsideTask
	r.isOutsideTask = true
	r.readVariable(name, keys)
	r.isOutsideTask = before
}

func (r *reading) readVariable(name string, keys []jinja.Expr) {
	key := fmt.Sprintf("%s %p %t %p", name, r.view.task, r.isOutsideTask, keys)
	if r.followed[key] {
		return
	}
	r.followed[key] = true
	for loaded := range r.view.variables.inclusions {
		vars := r.Play.Units.VarsFiles[loaded.path].Vars
		switch {
		case loaded.host != AnyHost && !r.isThisHost(loaded.host, name, loaded):
		case loaded.name == name:
			r.readIncluded(vars, keys)
		case loaded.register == name && (len(keys) == 0 || slices.Contains(names(r.evaluate(keys[0])), "ansible_facts")):
			r.readIncluded(vars, nil)
		case vars.Has(name):
			r.uses.HasIncluded = true
		}
	}
	for _, defined := range r.definitions(name) {
		r.readDefinition(name, defined, keys)
	}
}

// isThisHost reports whether an inclusion for one host, that gives a variable, is for the one that reads.
func (r *reading) isThisHost(host, name string, loaded inclusion) bool {
	if loaded.name != name && loaded.register != name {
		return true
	}
	r.view.noteHostSpecific(magic.Hostname)
	return host == r.view.host
}

// readIncluded reads the variables of a file that has become one variable.
func (r *reading) readIncluded(vars *value.Dict, keys []jinja.Expr) {
	r.uses.HasIncluded = true
	patterns := []string{wildcard}
	if len(keys) > 0 {
		patterns = names(r.evaluate(keys[0]))
		keys = keys[1:]
	}
	for name, v := range vars.Named() {
		if slices.ContainsFunc(patterns, func(pattern string) bool { return Matches(pattern, name) }) {
			r.readDefinition(name, v, keys)
		}
	}
}

// definitions returns those of a variable that can count. What a set_fact gives has been read at that task.
func (r *reading) definitions(name string) (values []value.Value) {
	v := r.view
	isMerged := v.project.Settings.MergeHashes
	if extra, isExtra := v.project.ExtraVars.Get(name); isExtra {
		values = append(values, extra)
		if !isMerged {
			return values
		}
	}
	if v.variables.inInventory[name] {
		v.noteHostSpecific(name)
	}
	candidates := v.precedence.candidates(name, v.task, v.variables.inventory[v.host], v.gains.values[v.host][name])
	candidates = slices.DeleteFunc(candidates, func(c candidate) bool {
		isOffWay := c.from != nil && v.task == r.task.Task && r.isWayKnown && !r.isOnWay[c.from]
		return isOffWay || (r.isOutsideTask && c.level != inInventory && c.level != setByTask)
	})
	if !isMerged {
		candidates, _ = aboveFloor(candidates)
	}
	for _, c := range candidates {
		if c.hosts != nil {
			v.noteHostSpecific(magic.Hostname)
		}
		if c.setter == nil && !c.isWholeFile && (c.hosts == nil || c.hosts[v.host]) {
			values = append(values, c.value)
		}
	}
	if !r.isOutsideTask && !slices.ContainsFunc(candidates, func(c candidate) bool { return c.from != nil }) {
		values = append(values, v.precedence.exported[name]...)
	}
	return values
}

func (r *reading) readDefinition(name string, defined value.Value, keys []jinja.Expr) {
	var path [][]string
	parts := []value.Value{defined}
	if value.HasTemplate(defined) || IsSecret(name, defined) {
		path, parts = r.follow(defined, keys)
	}
	if IsSecret(name, defined) {
		r.uses.Secrets = append(r.uses.Secrets, SecretUse{Name: name, Value: defined, Keys: path})
	}
	r.readValue(value.NewList(parts...))
}

// follow returns the patterns that some keys give, as far as they lead through dicts, and the parts that they lead to.
func (r *reading) follow(whole value.Value, keys []jinja.Expr) (path [][]string, parts []value.Value) {
	parts = []value.Value{whole}
	for _, key := range keys {
		var dicts []*value.Dict
		for _, part := range parts {
			revealed, _ := value.Reveal(part)
			dict, isDict := revealed.(*value.Dict)
			if !isDict {
				return path, parts
			}
			dicts = append(dicts, dict)
		}
		patterns := names(r.evaluate(key))
		if len(patterns) == 0 {
			return path, parts
		}
		path = append(path, patterns)
		parts = nil
		for _, dict := range dicts {
			for member, v := range dict.All() {
				if KeyFits(patterns, member) {
					parts = append(parts, v)
				}
			}
		}
	}
	return path, parts
}

// KeyFits reports whether any of some patterns fits a dict's key.
func KeyFits(patterns []string, key value.Value) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Matches(pattern, value.Text(key)) })
}
