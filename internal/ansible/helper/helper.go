// Package helper runs the filter, test and lookup plugins that are written in
// Python, in a process that starts on first use and lasts for the run.
package helper

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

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
	// WhileWaiting, if set, is called whenever the helper starts to wait for Python, and
	// what it returns when the wait is over.
	WhileWaiting func() (done func())
	// Shelf, if set, lends the helper its processes for each call.
	Shelf *Shelf

	borrowing bool
	// processes holds the process that stands in for Ansible, and under true the one that loads it.
	processes map[bool]*process
	gathered  map[string]*python.Plugin // by file
	aliases   *value.Dict               // the new names of modules that have moved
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
		h.gathered, h.processes, h.aliases = map[string]*python.Plugin{}, map[bool]*process{}, value.NewDict()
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
	plugin, err := h.gather(source)
	if err != nil {
		return nil, err
	}
	giveBack := h.borrow()
	defer giveBack()
	p := h.processes[plugin.Whole]
	if p == nil || p.ended {
		if p, err = h.start(); err != nil {
			return nil, fmt.Errorf("cannot run the %s '%s': %w", source.Kind, source.Name, err)
		}
		h.processes[plugin.Whole] = p
	}
	answer := func(verb string, operands []value.Value) (value.Value, error) {
		return h.answer(use, verb, operands)
	}
	paths := value.NewList(value.Bool(plugin.Whole), value.Str(h.Library.SiteDir()), value.Strings(h.Library.CollectionRoots()),
		value.Strings(h.Library.Dirs("module_utils")), h.aliases.Clone())
	if p.paths == nil || !value.Equal(paths, p.paths) {
		if _, err := p.call(h.Control.Context(), answer, "paths", paths.Items()...); err != nil {
			p.stop()
			return nil, err
		}
		p.paths = paths
	}
	return p.call(h.Control.Context(), answer, verb, operands...)
}

func (h *Helper) start() (*process, error) {
	env := os.Environ()
	for name, text := range h.Control.Env {
		env = append(env, name+"="+text)
	}
	candidates := python.Interpreters()
	// Where Ansible itself is installed, its own Python has the plugins' libraries.
	if site := h.Library.SiteDir(); site != "" {
		candidates = append([]string{filepath.Join(site, "../../../bin", filepath.Base(filepath.Dir(site)))}, candidates...)
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			p, err := start(path, env)
			if err == nil && h.WhileWaiting != nil {
				p.whileWaiting = h.WhileWaiting
			}
			return p, err
		}
	}
	return nil, errors.New("it is written in Python, which this host lacks. Install python3 in an earlier task")
}
