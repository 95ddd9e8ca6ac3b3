// Package inventory reads Ansible's inventory sources, selects hosts by pattern
// and works out each host's inventory variables.
package inventory

import (
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

	"krikri/controller/project/charset"
	"krikri/controller/project/config"
	"krikri/controller/project/loader"
	"krikri/internal/ansible/helper"
	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/internal/py/ospath"
	"krikri/internal/value"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// Options holds what loading needs. The zero value means Ansible's defaults.
type Options struct {
	Loader *loader.Loader
	Config *config.Config
	// Warn is told of warnings; a deprecation has the kind diag.Deprecated.
	Warn func(*diag.Error)
	// Strict makes a source that cannot be read an error.
	Strict bool
	// Python is the interpreter of the implicit localhost.
	Python string
	// ExtraVars is for a constructed source that sets use_extra_vars.
	ExtraVars *value.Dict
	// Plugins runs the plugins that are written in Python. Whoever gives it closes it.
	Plugins *helper.Sources
	// FlushCache keeps those from using what they have cached.
	FlushCache bool
}

// Inventory is hosts, groups and their variables. It may be read from several
// goroutines, while none changes it.
type Inventory struct {
	Options
	sources []string
	limit   []string
	// added replays AddHost and AddToGroup after a refresh.
	added []func() bool

	contents

	// The rest is what has been worked out from the contents and the disk. mu guards it.
	mu      sync.Mutex
	layers  map[string]*value.Dict     // the merged group levels, by groups and playbook folders
	folders map[string]bool            // whether a group_vars or host_vars folder exists
	entries map[string]map[string]bool // the names in such a folder, with and without extension
	// varsPlugins is nil until activeVarsPlugins has found them. fromPython holds what they have returned.
	varsPlugins []string
	fromPython  map[string]*value.Dict
}

// contents is what the sources say.
type contents struct {
	graph     *hosts.Graph
	hostVars  map[string]*value.Dict
	groupVars map[string]*value.Dict
	priority  map[string]int // ansible_group_priority, by group
	files     []string       // those that have been read as sources
	// misread is the failure of a program whose text was read as INI in its place.
	misread error
}

// Load reads sources in order: files, folders and comma-separated host lists.
func Load(sources []string, opts Options) (*Inventory, error) {
	if opts.Config == nil {
		opts.Config = config.Default()
	}
	if opts.Warn == nil {
		opts.Warn = func(*diag.Error) {}
	}
	if opts.Loader == nil {
		opts.Loader = loader.NewLoader(nil, opts.Warn)
	}
	if opts.Plugins == nil {
		opts.Plugins = &helper.Sources{}
	}
	inv := &Inventory{Options: opts}
	for _, name := range sources {
		name = ospath.ExpandUser(name)
		if abs, err := ospath.Abs(name); err == nil && name != "" && !isHostList(name) {
			name = abs
		}
		if name != "" {
			inv.sources = append(inv.sources, name)
		}
	}
	if err := inv.readSources(); err != nil {
		return nil, err
	}
	return inv, nil
}

// Refresh reads the sources and their variable files anew. Hosts and groups
// that were added since stay. After an error the inventory is as it was.
func (inv *Inventory) Refresh() error {
	inv.Loader.Forget()
	inv.Plugins.Close()
	fresh := &Inventory{Options: inv.Options, sources: inv.sources}
	fresh.FlushCache = true
	if err := fresh.readSources(); err != nil {
		return err
	}
	fresh.graph.NameLocalhost(inv.graph.Localhost(play.Localhost))
	inv.contents = fresh.contents
	inv.varsPlugins = nil
	inv.forget()
	for _, again := range inv.added {
		again()
	}
	return nil
}

// Sources returns the sources, with paths made absolute.
func (inv *Inventory) Sources() []string { return inv.sources }

// Files returns the files that the sources consist of.
func (inv *Inventory) Files() []string { return inv.files }

// Graph returns the hosts and groups. Refresh replaces it.
func (inv *Inventory) Graph() *hosts.Graph { return inv.graph }

// IsImplicit reports whether host is the localhost that no source names.
func (inv *Inventory) IsImplicit(host string) bool {
	return hosts.IsLocalhost(host) && !inv.graph.Has(host)
}

func (inv *Inventory) warn(format string, args ...any) {
	inv.Warn(diag.Errorf(diag.Pos{}, format, args...))
}

// Limit narrows all later answers of Hosts. A term @FILE stands for the file's
// lines. An empty pattern lifts the limit.
func (inv *Inventory) Limit(pattern string) error {
	var terms []string
	for _, term := range hosts.Split(pattern) {
		path, fromFile := strings.CutPrefix(term, "@")
		if !fromFile {
			terms = append(terms, term)
			continue
		}
		data, err := os.ReadFile(path)
		if errors.Is(err, syscall.EISDIR) {
			return diag.Errorf(diag.Pos{}, `Limit starting with "@" must be a file, not a directory: %s`, path)
		}
		if err != nil {
			return diag.Errorf(diag.Pos{}, "Unable to find limit file %s", path)
		}
		if err := charset.Check(path, data); err != nil {
			return err
		}
		lines := strings.Fields(strings.TrimPrefix(string(data), "\ufeff"))
		if len(lines) == 0 {
			// Ansible takes such a file for no limit, so a search that found no host would select them all.
			return diag.Errorf(diag.Pos{}, "cannot limit to the hosts in %q: the file is empty", path).
				WithHelp("Name a host in it, or leave out --limit if every host is meant.")
		}
		terms = append(terms, lines...)
	}
	inv.limit = terms
	return nil
}

// LimitTerms returns the terms of the limit, with those of its files.
func (inv *Inventory) LimitTerms() []string { return inv.limit }

// Hosts returns the hosts that a pattern, or a list of them, selects within the limit.
func (inv *Inventory) Hosts(patterns ...string) ([]string, error) {
	names, err := inv.checked(inv.graph.Match(patterns...))
	if err != nil || inv.limit == nil {
		return names, err
	}
	limited, err := inv.checked(inv.graph.MatchTerms(inv.limit))
	if err != nil {
		return nil, err
	}
	allowed := make(map[string]bool, len(limited))
	for _, name := range limited {
		allowed[name] = true
	}
	return slices.DeleteFunc(names, func(name string) bool { return !allowed[name] }), nil
}

// CheckTargets does what Ansible does before the first play: it warns of an
// empty inventory, and fails if pattern and limit leave none of its hosts.
func (inv *Inventory) CheckTargets(pattern string) error {
	empty := len(inv.graph.Names()) == 0
	if empty && inv.Config.LocalhostWarning && !hosts.IsLocalhost(pattern) {
		inv.warn("provided hosts list is empty, only localhost is available. Note that the implicit localhost does not match 'all'")
	}
	names, err := inv.Hosts(pattern)
	if err == nil && len(names) == 0 && !empty {
		return diag.Errorf(diag.Pos{}, "Specified inventory, host pattern and/or --limit leaves us with no hosts to target.")
	}
	return err
}

// checked treats the terms that matched no host as host_pattern_mismatch says.
func (inv *Inventory) checked(names, unmatched []string, err error) ([]string, error) {
	for _, term := range unmatched {
		problem := diag.Errorf(diag.Pos{}, "Could not match supplied host pattern, ignoring: %s", term)
		switch inv.Config.HostPatternMismatch {
		case "error":
			return nil, problem
		case "warning":
			inv.Warn(problem)
		}
	}
	return names, err
}

// AddHost does the work of add_host, and reports whether anything changed.
func (inv *Inventory) AddHost(name string, groups []string, vars *value.Dict) (changed bool) {
	return inv.record(func() bool {
		changed := !inv.graph.Has(name)
		if changed {
			inv.graph.AddHost(name, hosts.All)
			inv.hostVars[name] = value.NewDict().Set(magic.InventoryFile, value.None).Set(magic.InventoryDir, value.None)
		}
		merged := inv.combine(inv.hostVars[name].Clone(), vars)
		changed = changed || !value.Equal(merged, inv.hostVars[name])
		inv.hostVars[name] = merged
		for _, group := range groups {
			if inv.graph.AddHost(name, inv.addGroup(group)) {
				changed = true
			}
		}
		return changed
	})
}

// AddToGroup does the work of group_by, and reports whether anything changed.
func (inv *Inventory) AddToGroup(host, group string, parents []string) (changed bool) {
	return inv.record(func() bool {
		group := inv.groupName(group)
		changed := inv.graph.AddGroup(group)
		for _, parent := range parents {
			linked, err := inv.graph.AddChild(inv.addGroup(parent), group)
			if err != nil {
				inv.warn("%v", err)
			}
			changed = changed || linked
		}
		if inv.IsImplicit(host) {
			inv.hostVars[host] = inv.implicitVars()
		} else if !inv.graph.Has(host) {
			return changed // it left the inventory in a refresh
		}
		return inv.graph.AddHost(host, group) || changed
	})
}

// record makes a change, and keeps it to be made again after a refresh.
func (inv *Inventory) record(change func() bool) bool {
	settled := func() bool {
		changed := change()
		inv.graph.Settle()
		inv.forget()
		return changed
	}
	inv.added = append(inv.added, settled)
	return settled()
}
