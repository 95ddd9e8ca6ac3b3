package inventory

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/controller/project/charset"
	"krikri/internal/ansible/fqcn"
	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/internal/py/pyre"
	"krikri/internal/value"
)

// nativeFormats lists the inventory plugins that need no Python.
var nativeFormats = []string{"host_list", "advanced_host_list", "script", "auto", "constructed", "yaml", "ini", "toml"}

// defaultSource need not exist.
const defaultSource = "/etc/ansible/hosts"

func (inv *Inventory) reset() {
	inv.contents = contents{
		graph:     hosts.New(),
		hostVars:  map[string]*value.Dict{},
		groupVars: map[string]*value.Dict{},
		priority:  map[string]int{},
	}
	inv.forget()
}

func (inv *Inventory) readSources() error {
	inv.reset()
	parsed := false
	for _, name := range inv.sources {
		ok, err := inv.readSource(name, 0)
		if err != nil {
			return err
		}
		parsed = parsed || ok
	}
	if !parsed {
		inv.reset()
		if inv.Config.UnparsedIsFailed {
			return errors.New("No inventory was parsed, please check your configuration and options.")
		}
		if inv.Config.UnparsedWarning {
			inv.warn("No inventory was parsed, only implicit localhost is available")
		}
	}
	inv.graph.Settle()
	inv.forget()
	for _, host := range inv.graph.Names() {
		if inv.graph.HasGroup(host) {
			inv.warn("Found both group and host with same name: %s", host)
		}
	}
	return nil
}

// readSource reads a file, folder or host list, and reports whether any of it parsed.
func (inv *Inventory) readSource(name string, depth int) (parsed bool, err error) {
	info, statErr := os.Stat(name)
	var failures []*diag.Error
	switch {
	case statErr != nil && name == defaultSource:
		return false, nil
	case statErr == nil && info.IsDir():
		parsed, err = inv.readFolder(name, depth)
	default:
		parsed, failures, err = (&reader{Inventory: inv, name: name, info: info}).read()
		if parsed && statErr == nil {
			inv.files = append(inv.files, name)
		}
	}
	if parsed || err != nil {
		return parsed, err
	}
	for _, failure := range failures {
		inv.Warn(failure)
	}
	switch {
	case inv.Strict && statErr != nil && !isHostList(name):
		return false, diag.Errorf(diag.Pos{}, "cannot read the inventory %q: %v", name, errors.Unwrap(statErr))
	case inv.Strict && statErr == nil && info.IsDir() && depth > 0: // a subfolder with no sources in it
	case inv.Strict && filepath.Ext(name) != strings.ToLower(filepath.Ext(name)):
		return false, diag.Errorf(diag.Pos{}, "cannot read the inventory %q: its extension is not in lower case, so it was read as INI.", name).
			WithHelp("Rename it if it is YAML, JSON or TOML. Otherwise the warnings above say why.")
	case inv.Strict:
		return false, diag.Errorf(diag.Pos{}, "cannot read the inventory %q: it is in no known format.", name).
			WithHelp("The warnings above say why.")
	case inv.Config.AnyUnparsedIsFailed:
		return false, fmt.Errorf("Completely failed to parse inventory source %s", name)
	}
	inv.warn("Unable to parse %s as an inventory source", name)
	return false, nil
}

func (inv *Inventory) readFolder(dir string, depth int) (parsed bool, err error) {
	const maxDepth = 16
	if depth > maxDepth {
		return false, diag.Errorf(diag.Pos{}, "cannot read the inventory %q: folders nest too deeply; look for a link to a parent folder", dir)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return false, diag.Errorf(diag.Pos{}, "cannot read the inventory %q: %v", dir, errors.Unwrap(err))
	}
	for _, entry := range entries {
		ignored, err := inv.ignores(entry.Name())
		if err != nil {
			return false, err
		}
		if ignored {
			continue
		}
		ok, err := inv.readSource(filepath.Join(dir, entry.Name()), depth+1)
		if err != nil {
			return false, err
		}
		parsed = parsed || ok
	}
	return parsed, nil
}

// ignores reports whether an entry of an inventory folder is no source.
func (inv *Inventory) ignores(name string) (bool, error) {
	if name[0] == '.' || slices.Contains([]string{"host_vars", "group_vars", "vars_plugins"}, name) {
		return true, nil
	}
	for _, ending := range inv.Config.IgnoreExtensions {
		if strings.HasSuffix(name, ending) {
			return true, nil
		}
	}
	for _, pattern := range inv.Config.IgnorePatterns {
		re, err := pyre.Compile(pattern, 0)
		if err != nil {
			return false, fmt.Errorf("cannot use the inventory ignore pattern %q: %w", pattern, err)
		}
		if found, err := re.Contains(name); found || err != nil {
			return found, err
		}
	}
	return false, nil
}

// reader reads one file or host list into the inventory.
type reader struct {
	*Inventory
	name   string
	info   os.FileInfo // nil if there is no such file
	secret bool        // the file is vaulted
	loaded value.Value
	// badEncoding is set once the file has proved to be in an encoding that no format reads.
	badEncoding error
}

// read tries each enabled format in order. As in Ansible, what a format read
// before it failed stays. An error ends the reading of the whole inventory.
func (r *reader) read() (parsed bool, failures []*diag.Error, err error) {
	var scriptFailure error
	for _, plugin := range r.Config.InventoryPlugins {
		format := fqcn.Short(plugin)
		parse := r.parser(format)
		if !slices.Contains(nativeFormats, format) {
			parse = func() error { return r.readWithPlugin(plugin) }
		}
		if parse == nil {
			continue
		}
		failure := parse()
		_, isPlugins := errors.AsType[pluginError](failure)
		switch {
		case errors.Is(failure, errDeclined):
			continue
		case isPlugins && r.Strict:
			return false, nil, r.pluginFailed(failure)
		case failure == nil && format == "ini" && r.isProgram():
			r.misread = r.programFailed(scriptFailure)
			if r.Strict {
				return false, nil, r.misread
			}
			return true, nil, nil
		case failure == nil:
			return true, nil, nil
		case r.badEncoding != nil && r.Strict:
			return false, nil, r.badEncoding
		case r.badEncoding != nil:
			return false, []*diag.Error{diag.From(r.badEncoding)}, nil //nolint:nilerr // it is a warning, as other failures are
		case format == "script" && r.Strict && r.isProgram():
			return false, nil, r.programFailed(failure)
		case format == "script":
			scriptFailure = failure
		}
		failures = append(failures, &diag.Error{Msg: fmt.Sprintf("Failed to parse inventory with '%s' plugin.", plugin), Cause: r.place(failure, plugin)})
	}
	return false, failures, nil
}

// place gives a format's error the origin that Ansible shows. Under Strict an exact place is kept.
func (r *reader) place(err error, plugin string) *diag.Error {
	cause := *diag.From(err)
	source := diag.Pos{File: fmt.Sprintf("<inventory plugin '%s' with source '%s'>", plugin, r.name)}
	switch {
	case cause.Origin.IsZero():
		cause.Origin = source
	case r.Strict:
	case plugin == "yaml":
		cause.Origin = source
		cause.Help = ""
	case plugin == "ini":
		cause.Origin.Line = 0
	}
	return &cause
}

// parser returns the function that reads the source in a format, or nil if the
// source cannot be in that format.
func (r *reader) parser(format string) func() error {
	if r.info == nil {
		if strings.Contains(r.name, ",") && (format == "host_list" || format == "advanced_host_list") {
			return func() error { return r.readHostList(format != "host_list") }
		}
		return nil
	}
	extension := filepath.Ext(r.name)
	mayBeYAML := extension == "" || slices.Contains(r.Config.YAMLExtensions, extension)
	switch {
	case format == "script" && r.info.Mode()&0o111 != 0:
		return r.readScript
	case format == "auto" && (extension == ".yml" || extension == ".yaml"):
		return r.readPluginConfig
	case format == "constructed" && (mayBeYAML || extension == ".config"):
		return r.readPluginConfig
	case format == "yaml" && mayBeYAML:
		return r.readYAML
	case format == "ini" && extension != ".toml":
		return r.readINI
	case format == "toml" && extension == ".toml":
		return r.readTOML
	}
	return nil
}

func (r *reader) content() (data []byte, err error) {
	data, r.secret, err = r.Loader.Read(r.name)
	if err != nil {
		return nil, err
	}
	r.badEncoding = charset.Check(r.name, data)
	return data, r.badEncoding
}

// document returns the file as YAML.
func (r *reader) document() (value.Value, error) {
	if r.loaded != nil {
		return r.loaded, nil
	}
	data, err := r.content()
	if err == nil {
		r.loaded, err = r.Loader.Parse(data, r.name)
	}
	return r.loaded, err
}

func isHostList(name string) bool {
	_, err := os.Stat(name)
	return err != nil && strings.Contains(name, ",")
}

func (r *reader) readHostList(ranges bool) error {
	for item := range strings.SplitSeq(r.name, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		if ranges {
			if err := r.addHosts(item, hosts.Ungrouped, nil); err != nil {
				return err
			}
			continue
		}
		name, port, _ := hosts.ParseAddress(item)
		r.addHost(name, hosts.Ungrouped, port)
	}
	return nil
}

func (r *reader) readPluginConfig() error {
	doc, err := r.document()
	if err != nil {
		return err
	}
	settings, _ := doc.(*value.Dict)
	plugin, ok := settings.Get("plugin")
	if !ok {
		return fmt.Errorf("no root 'plugin' key found, '%s' is not a valid YAML inventory plugin config file", r.name)
	}
	if fqcn.Short(value.Text(plugin)) == "constructed" {
		return r.readConstructed(settings)
	}
	err = r.readWithPlugin(value.Text(plugin))
	if errors.Is(err, errDeclined) {
		return pluginError{fmt.Errorf("inventory source '%s' could not be verified by inventory plugin '%s'", r.name, value.Text(plugin))}
	}
	return err
}
