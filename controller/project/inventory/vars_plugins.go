package inventory

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/ansible/helper"
	"krikri/internal/diag"
	"krikri/internal/value"
)

// ownVarsPlugin is the one that reads group_vars and host_vars. It is native.
const ownVarsPlugin = "host_group_vars"

func isOwnVarsPlugin(name string) bool {
	return slices.Contains([]string{ownVarsPlugin, fqcn.Builtin + ownVarsPlugin, fqcn.Legacy + ownVarsPlugin}, name)
}

// An entities is what a vars plugin is asked about: a host with its groups, or only groups.
type entities struct {
	host   string
	groups []string
}

// UsePluginFolders names the folders of all playbooks and roles, since they may hold vars plugins.
func (inv *Inventory) UsePluginFolders(folders []string) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.Plugins.Close()
	inv.Plugins.Folders = folders
	inv.varsPlugins = nil
	inv.forget()
}

// activeVarsPlugins returns the vars plugins that run, in their order. It starts Python only if there may be one that needs it.
func (inv *Inventory) activeVarsPlugins() (_ []string, err error) {
	if inv.varsPlugins != nil {
		return inv.varsPlugins, nil
	}
	enabled := inv.Config.EnabledVarsPlugins
	dirs := slices.Clone(inv.Config.VarsPlugins)
	for _, folder := range inv.Plugins.Folders {
		dirs = append(dirs, filepath.Join(folder, "vars_plugins"))
	}
	isPython := func(name string) bool { return !isOwnVarsPlugin(name) }
	if slices.ContainsFunc(enabled, isPython) || slices.ContainsFunc(dirs, holdsPython) {
		if enabled, err = inv.python().VarsPlugins(enabled, inv.soFar()); err != nil {
			return nil, diag.Wrap(err, diag.Pos{}, "cannot load the vars plugins.")
		}
	}
	inv.varsPlugins = append([]string{}, enabled...)
	return inv.varsPlugins, nil
}

func holdsPython(dir string) bool {
	entries, _ := os.ReadDir(dir) // most of these folders do not exist
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		return strings.HasSuffix(entry.Name(), ".py") && entry.Name() != "__init__.py"
	})
}

// addFromPlugins lays over vars what each vars plugin finds in each of dirs.
func (inv *Inventory) addFromPlugins(vars *value.Dict, dirs []string, about entities) error {
	plugins, err := inv.activeVarsPlugins()
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		for _, plugin := range plugins {
			switch {
			case !isOwnVarsPlugin(plugin):
				err = inv.addFromPython(vars, plugin, dir, about)
			case about.host != "":
				err = inv.addFiles(vars, filepath.Join(dir, "host_vars"), []string{about.host})
			default:
				err = inv.addFiles(vars, filepath.Join(dir, "group_vars"), about.groups)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// addFromPython lays a plugin's variables over vars. They are secret, since nothing tells where it has them from.
func (inv *Inventory) addFromPython(vars *value.Dict, plugin, dir string, about entities) error {
	key := strings.Join(append([]string{plugin, dir, about.host}, about.groups...), "\x00")
	if inv.fromPython[key] == nil {
		found, err := inv.python().Vars(plugin, dir, about.groups, helper.Host{Name: about.host, Vars: inv.hostVars[about.host]})
		if err != nil {
			return diag.Wrap(err, diag.Pos{}, "The vars plugin '%s' failed in %s.", plugin, dir)
		}
		marked := value.NewDict()
		for name, v := range found.All() {
			marked.SetKey(name, value.MarkSecret(v))
		}
		inv.Loader.Secrets.AddMarked(marked)
		inv.fromPython[key] = marked
	}
	inv.combine(vars, inv.fromPython[key])
	return nil
}
