package needs

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/magic"
)

// This file follows a reading from the names of variables to the parts of their definitions.

// maxNamedPeers is how many hosts one read of hostvars can name, before it counts as a read of all.
const maxNamedPeers = 256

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
	r.uses.Own = appendNew(r.uses.Own, name)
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
