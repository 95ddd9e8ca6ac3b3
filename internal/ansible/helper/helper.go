// Package helper runs the plugins that are written in Python, in a process that starts on first
// use. A [Helper] runs filters, tests, lookups and actions wherever a task is evaluated. [Sources]
// runs inventory and vars plugins on the operator's machine.
package helper

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/ansible/python"
	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/value"
)

// Helper serves one run's plugins, to one goroutine.
type Helper struct {
	Library *python.Library
	// Control runs lookups. Filters and tests run on this machine, with its Env.
	Control *control.Machine
	Warn    func(*diag.Error)
	// Config holds the settings of ansible.cfg, by the names that the config lookup takes.
	Config *value.Dict
	// Interpreter, if set, returns the Python that the current host's variables name, or "".
	Interpreter func() string
	// WhileWaiting, if set, is called whenever the helper starts to wait for Python, and
	// what it returns when the wait is over.
	WhileWaiting func() (done func())
	// Shelf, if set, lends the helper its processes for each call.
	Shelf *Shelf

	borrowing bool
	processes map[processKey]*process
	checked   []string                  // the folders that warnOfBrokenFiles has been through
	gathered  map[string]*python.Plugin // by file
	aliases   *value.Dict               // the new names of modules that have moved
}

// A processKey tells apart the processes that one helper needs.
type processKey struct {
	// whole is set for one that loads Ansible itself, and does not stand in for it.
	whole bool
	// named is the interpreter that the host's variables name, if any.
	named string
}

// Close ends the processes. A later call starts them anew.
func (h *Helper) Close() {
	for _, p := range h.processes {
		p.stop()
	}
}

// Plugin implements jinja.Config.Plugins.
func (h *Helper) Plugin(name string, test bool) jinja.PluginFunc {
	kind := python.Filter
	if test {
		kind = python.Test
	}
	native := jinja.IsBuiltin(name, test)
	var failure error
	for _, source := range h.Library.Sources(kind, name, native) {
		operands := []value.Value{value.Str(string(kind)), value.Str(source.Module), value.Str(source.File), value.Str(source.Short)}
		has, err := h.call(source, nil, "has", operands...)
		failure = cmp.Or(failure, err)
		if err == nil && value.Truth(has) {
			h.warnOfBrokenFiles(source)
			return func(c *jinja.LookupCall) (value.Value, error) {
				return h.call(source, c, "apply", append(operands[:4:4], value.AsData(value.NewList(c.Terms...)), value.AsData(c.Options))...)
			}
		}
	}
	if failure == nil {
		return nil
	}
	if native {
		h.Warn(diag.Wrap(failure, diag.Pos{}, "The built-in %s '%s' is used, as a file of the project that may replace it cannot be loaded.", kind, name))
		return nil
	}
	return func(*jinja.LookupCall) (value.Value, error) { return nil, failure }
}

// warnOfBrokenFiles warns of the files beside a collection's plugin whose table of names fails.
// The others there are not loaded, since a collection may have hundreds.
func (h *Helper) warnOfBrokenFiles(source python.Source) {
	collection, _, isFull := python.SplitName(source.Name)
	folder := filepath.Dir(source.File)
	if !isFull || slices.Contains(h.checked, folder) {
		return
	}
	h.checked = append(h.checked, folder)
	for _, other := range h.Library.UnreadBeside(source) {
		_, err := h.call(other, nil, "has", value.Str(string(other.Kind)), value.Str(other.Module), value.Str(other.File), value.Str(""))
		if err != nil {
			name := collection + "." + strings.TrimSuffix(filepath.Base(other.File), ".py")
			h.Warn(diag.Errorf(diag.Pos{}, "Skipping %s plugins in %s; an error occurred while loading: %v", other.Kind, name, err))
		}
	}
}

// Lookups adds the Python lookups to the native ones.
func (h *Helper) Lookups(native func(string) jinja.LookupFunc) func(string) jinja.LookupFunc {
	return func(name string) jinja.LookupFunc {
		own := native(name)
		if name == python.VersionLookup {
			own = h.collectionVersion
		}
		sources := h.Library.Sources(python.Lookup, name, own != nil)
		if len(sources) == 0 {
			return own
		}
		return func(c *jinja.LookupCall) ([]value.Value, error) { return h.lookup(sources[0], c) }
	}
}

func (h *Helper) gather(source python.Source) (*python.Plugin, error) {
	if h.gathered == nil {
		h.gathered = map[string]*python.Plugin{}
		h.aliases = value.NewDict()
	}
	if h.processes == nil {
		h.processes = map[processKey]*process{}
	}
	if h.gathered[source.File] == nil {
		plugin, obstacle := h.Library.Plugin(source)
		if obstacle != nil {
			return nil, obstacle
		}
		h.gathered[source.File] = plugin
		for name, target := range plugin.Aliases() {
			h.aliases.Set(name, value.Str(target))
		}
	}
	return h.gathered[source.File], nil
}

// call sends a request to the process that can load a source. use is nil if no template is being rendered.
func (h *Helper) call(source python.Source, use *jinja.LookupCall, verb string, operands ...value.Value) (value.Value, error) {
	giveBack := h.borrow()
	defer giveBack()
	p, err := h.processFor(source)
	if err != nil {
		return nil, err
	}
	return p.call(h.Control.Context(), h.answererOf(use), verb, operands...)
}

func (h *Helper) answererOf(use *jinja.LookupCall) answerer {
	return func(verb string, operands []value.Value) (value.Value, error) { return h.answer(use, verb, operands) }
}

// processFor returns a running process that can import all that a source does.
func (h *Helper) processFor(source python.Source) (*process, error) {
	plugin, err := h.gather(source)
	if err != nil {
		return nil, err
	}
	key := processKey{whole: plugin.Whole}
	if h.Interpreter != nil {
		key.named = h.Interpreter()
	}
	if p := h.processes[key]; p != nil && !p.ended {
		return p, h.tellPaths(p, key)
	}
	p, err := startFirst(interpreters(h.Library.SiteDir(), key.named), h.environment(), func(p *process) error {
		p.whileWaiting = h.WhileWaiting
		return h.tellPaths(p, key)
	})
	if err != nil {
		return nil, fmt.Errorf("cannot run the %s '%s': %w", source.Kind, source.Name, err)
	}
	h.processes[key] = p
	return p, nil
}

// tellPaths tells a process where to import from, unless it knows.
func (h *Helper) tellPaths(p *process, key processKey) error {
	paths := value.NewList(value.Bool(key.whole), value.Str(h.Library.SiteDir()), value.Strings(h.Library.CollectionRoots()),
		value.Strings(h.Library.Dirs("module_utils")), h.aliases.Clone())
	if p.paths != nil && value.Equal(paths, p.paths) {
		return nil
	}
	if _, err := p.call(h.Control.Context(), h.answererOf(nil), "paths", paths.Items()...); err != nil {
		p.stop()
		return err
	}
	p.paths = paths
	return nil
}

func (h *Helper) environment() []string {
	env := os.Environ()
	for name, text := range h.Control.Env {
		env = append(env, name+"="+text)
	}
	return env
}
