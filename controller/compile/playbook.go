package compile

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/py/ospath"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// importedBy is what a playbook takes over from those that import it.
type importedBy struct {
	chain      []string // the paths of those playbooks, the outermost first
	dirs       []string // the folders whose group_vars and host_vars apply
	collection string   // the collection that holds the playbook, if one does
	vars       *value.Dict
	when, tags []value.Value
}

// playbook compiles the plays of a file, and of those that it imports.
func (c *compiler) playbook(path string, from importedBy) ([]*Play, error) {
	if slices.Contains(from.chain, path) {
		return nil, cycleError("playbooks", from.chain, path)
	}
	from.chain = append(slices.Clip(from.chain), path)
	c.addFolder(filepath.Dir(path))
	loaded, err := c.load(path)
	if err != nil {
		return nil, err
	}
	loaded, _ = value.Reveal(loaded)
	entries, isList := loaded.(*value.List)
	switch {
	case value.IsNone(loaded):
		return nil, parseError(diag.Pos{}, "Empty playbook, nothing to do: %s", path)
	case !isList:
		return nil, parseError(value.OriginOf(loaded), "A playbook must be a list of plays, got a %s instead: %s", loaded.Type(), path)
	case entries.Len() == 0:
		return nil, parseError(value.OriginOf(loaded), "A playbook must contain at least one play: %s", path)
	}
	var plays []*Play
	for _, entry := range entries.Items() {
		keys, ok := entry.(*value.Dict)
		if !ok {
			return nil, parseError(value.OriginOf(entry), "playbook entries must be either valid plays or 'import_playbook' statements")
		}
		more, err := c.entry(keys, filepath.Dir(path), from)
		if err != nil {
			return nil, err
		}
		plays = append(plays, more...)
	}
	return plays, nil
}

func importsPlaybook(key string) bool {
	return catalog.Of(catalog.Builtin + fqcn.Short(key)).ImportsPlaybook
}

// entry compiles a play, or an import_playbook.
func (c *compiler) entry(keys *value.Dict, dir string, from importedBy) ([]*Play, error) {
	for key, target := range keys.Named() {
		if importsPlaybook(key) {
			return c.importPlaybook(keys, target, dir, from)
		}
	}
	p, err := c.play(keys, dir, from)
	return []*Play{p}, err
}

func (c *compiler) importPlaybook(keys *value.Dict, target value.Value, dir string, from importedBy) ([]*Play, error) {
	for key := range keys.All() {
		if name := value.Text(key); !importsPlaybook(name) && !onImportPlaybook.takes(name) {
			return nil, invalidAttribute(key, "PlaybookInclude")
		}
	}
	if _, ok := target.(value.String); !ok {
		return nil, parseError(value.OriginOf(keys), "playbook import parameter must be a string indicating a file path, got %s instead", target.Type())
	}
	vars, err := variables(keys)
	if err != nil {
		return nil, err
	}
	from.vars = vars.Clone().Update(from.vars)
	from.when = append(slices.Clip(from.when), play.AsList(get(keys, "when"))...)
	from.tags = append(slices.Clip(from.tags), tagList(get(keys, "tags"))...)
	rendered, err := c.renderer.Context(c.outermost(jinja.Vars(from.vars), dir, nil)).Resolve(target)
	if err != nil {
		return nil, diag.Wrap(err, value.OriginOf(target), "Error processing keyword 'import_playbook'.").Of(diag.Parse)
	}
	name := strings.TrimSpace(value.Text(rendered))
	path, collection := c.Router.Playbook(name)
	if path == "" {
		path = resolve(dir, name)
		collection = c.Router.CollectionOf(path)
	}
	from.collection = cmp.Or(collection, from.collection)
	from.dirs = []string{filepath.Dir(path)}
	return c.playbook(path, from)
}

// outermost lays the variables that beat all others over a static scope. role is
// nil outside a role.
func (c *compiler) outermost(scope jinja.Scope, dir string, role *roleSource) jinja.Scope {
	variables := c.Magic
	variables.PlaybookDir = dir
	if role != nil {
		variables.Role = &magic.Role{Role: role.Role}
	}
	return Layers{&variables, jinja.Vars(c.Extra), scope}
}

// cycleError is the error for a chain of imports that comes to one of its own links again.
func cycleError(what string, chain []string, again string) *diag.Error {
	chain = append(slices.Clone(chain[slices.Index(chain, again):]), again)
	return diag.Errorf(diag.Pos{}, "cannot load %s that bring in each other:\n  %s", what, strings.Join(chain, "\n  -> ")).
		WithHelp("Remove one of these references, or make it a dynamic include with a condition.")
}

func get(d *value.Dict, key string) value.Value {
	v, _ := d.Get(key)
	return v
}

func resolve(dir, name string) string {
	if name = ospath.ExpandUser(name); filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}
