package python

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/diag"
)

// Plugin is a source with all that it imports.
type Plugin struct {
	// Whole is set if it uses more of Ansible than the helper stands in for, so that Ansible itself must be loaded.
	Whole bool
	*closure
}

// stoodIn reports whether the helper has its own version of a module of Ansible's.
func stoodIn(name string) bool {
	return slices.ContainsFunc([]string{"ansible.errors", "ansible.plugins.lookup.LookupBase", "ansible.utils.display", "ansible.utils.unsafe_proxy",
		"ansible.template.Templar", "ansible.template.trust_as_template", "ansible.template.is_trusted_as_template"},
		func(own string) bool { return within(name, own) || within(own, name) })
}

// Plugin gathers what a source imports. The error says why it cannot run.
func (l *Library) Plugin(source Source) (*Plugin, *diag.Error) {
	p := &Plugin{closure: l.newClosure()}
	if within(source.Module, collections) {
		p.add(imported{name: parent(source.Module)})
	}
	p.addFile(source.Module, source.File)
	if source.Kind == Action {
		p.others = append(p.others, imported{name: "ansible.plugins.action", certain: true})
	}
	p.addSubPlugins(source)
	for _, other := range p.others {
		if within(other.name, "ansible") && !stoodIn(other.name) {
			if p.Whole = l.SiteDir() != ""; !p.Whole && other.certain {
				p.missing = append(p.missing, other.name)
			}
		}
	}
	// The stand-in's loader has only these members.
	text := l.read(source.File).text
	for _, member := range []string{"get_basedir", "get_text_file_contents", "_get_file_contents", "load_from_file", "path_dwim_relative", "path_dwim"} {
		text = strings.ReplaceAll(text, "._loader."+member+"(", "")
	}
	p.Whole = p.Whole || (strings.Contains(text, "._loader.") && l.SiteDir() != "")
	return p, p.obstacle("the " + string(source.Kind) + " '" + source.Name + "'")
}

// addSubPlugins adds the folder in which a collection by custom keeps what its plugins import by a computed name.
func (p *Plugin) addSubPlugins(source Source) {
	pkg, _, isInCollection := strings.Cut(source.Module, ".plugins.")
	dir, _, _ := strings.Cut(source.File, "/"+strings.ReplaceAll(pkg, ".", "/")+"/")
	namesFolder := func(file string) bool { return strings.Contains(p.read(file).text, "sub_plugins") }
	if !isInCollection || !within(pkg, collections) || !slices.ContainsFunc(p.paths(), namesFolder) {
		return
	}
	for _, file := range packageFiles(filepath.Join(dir, strings.ReplaceAll(pkg, ".", "/"), "plugins/sub_plugins")) {
		if name, isPython := strings.CutSuffix(file[len(dir)+1:], ".py"); isPython {
			missing := p.missing
			p.add(imported{name: strings.TrimSuffix(strings.ReplaceAll(name, "/", "."), ".__init__")})
			// What one of them lacks stops only the task that chooses it.
			p.missing = missing
		}
	}
}

// Aliases gives the new name of each module that it imports by a former one.
func (p *Plugin) Aliases() map[string]string { return p.aliases }

// SeeksFiles reports whether it looks for files in the project.
func (p *Plugin) SeeksFiles() bool {
	return slices.ContainsFunc(p.paths(), func(file string) bool {
		return strings.Contains(p.read(file).text, ".find_file_in_search_path(") || strings.Contains(p.read(file).text, "._loader.path_dwim")
	})
}

// Files lists the files that it is made of, with the libraries that it takes from
// beside Ansible. Their compiled extensions suit only this machine, and are left out.
func (p *Plugin) Files() []string {
	files, seen := p.paths(), map[string]bool{"ansible": !p.Whole, collections: true, "": true}
	pending := slices.Clone(p.others)
	if p.Whole {
		pending = append(pending, imported{name: "jinja2"}, imported{name: "yaml"}, imported{name: "packaging"}, imported{name: "resolvelib"})
		// Ansible reads this file of each collection that it imports from.
		for name := range p.files {
			if rest, ok := strings.CutPrefix(name, collections+"."); ok && strings.Count(rest, ".") == 1 && isFile(p.runtimeFile(rest)) {
				files = append(files, p.runtimeFile(rest))
			}
		}
	}
	for ; len(pending) > 0; pending = pending[1:] {
		top, _, _ := strings.Cut(pending[0].name, ".")
		if seen[top] || p.SiteDir() == "" {
			continue
		}
		seen[top], files = true, append(files, metadataFiles(p.SiteDir(), top)...)
		for _, file := range packageFiles(filepath.Join(p.SiteDir(), top)) {
			if files = append(files, file); top != "ansible" && strings.HasSuffix(file, ".py") {
				pending = append(pending, slices.DeleteFunc(imports(p.read(file).text, top), func(i imported) bool { return !i.certain })...)
			}
		}
	}
	return files
}

// metadataFiles lists the files from which a package learns its own version.
func metadataFiles(site, pkg string) (files []string) {
	entries, _ := os.ReadDir(site)
	for _, entry := range entries {
		if strings.HasPrefix(strings.ToLower(entry.Name()), strings.ToLower(pkg)+"-") {
			files = append(files, filepath.Join(site, entry.Name(), "METADATA"), filepath.Join(site, entry.Name(), "PKG-INFO"))
		}
	}
	return slices.DeleteFunc(files, func(file string) bool { return !isFile(file) })
}

func packageFiles(root string) (files []string) {
	if isFile(root + ".py") {
		return []string{root + ".py"}
	}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !slices.Contains([]string{".pyc", ".pyi", ".so", ".ps1", ".psm1", ".cs"}, filepath.Ext(path)) {
			files = append(files, path)
		}
		return nil
	})
	return files
}
