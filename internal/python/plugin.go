package python

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/diag"
)

// Kind is a kind of plugin that templates call.
type Kind string

// The kinds of plugin.
const (
	Filter Kind = "filter"
	Test   Kind = "test"
	Lookup Kind = "lookup"
)

// Source is a file that may define a plugin.
type Source struct {
	Kind Kind
	// Name is the plugin's full name, and Short its name within the file.
	Name, Short  string
	Module, File string // as Python imports it, and its path
}

// SplitName parts a plugin's name, once it has followed its move to a collection.
// The collection is empty for a plugin that the project itself may hold.
func SplitName(kind Kind, name string) (collection, short string) {
	parts := strings.SplitN(name, ".", 3)
	if short = name; len(parts) == 3 {
		collection, short = parts[0]+"."+parts[1], parts[2]
	}
	moved := collection == "" || collection == "ansible.builtin"
	switch {
	case collection == "ansible.legacy":
		return "", short
	case moved && kind == Lookup && slices.Contains([]string{"dig", "dnstxt", "passwordstore"}, short):
		return "community.general", short
	}
	return collection, short
}

// Sources lists the files that may define a plugin, as far as their text tells.
// native says that Krikri has one of that name, which only a project's own replaces.
func (l *Library) Sources(kind Kind, name string, native bool) []Source {
	var own []Source
	if short := strings.TrimPrefix(name, "ansible.legacy."); !strings.Contains(short, ".") {
		own = l.sourcesIn(l.Dirs(string(kind)+"_plugins"), Source{Kind: kind, Name: short, Short: short, Module: "ansible_legacy_" + string(kind)})
	}
	if likely := l.likely(own, native); native || len(likely) > 0 {
		return likely
	}
	collection, short := SplitName(kind, name)
	if collection != "" && collection != "ansible.builtin" {
		if dir := l.Collection(collection); dir != "" {
			folder := strings.Trim("plugins."+string(kind)+"."+parent(short), ".")
			like := Source{Kind: kind, Name: collection + "." + short, Short: short[strings.LastIndexByte(short, '.')+1:], Module: collections + "." + collection + "." + folder}
			return l.likely(l.sourcesIn([]string{filepath.Join(dir, strings.ReplaceAll(folder, ".", "/"))}, like), false)
		}
	}
	if kind == Lookup || collection != "" {
		return nil
	}
	return own // one of them may compute its names
}

func (l *Library) sourcesIn(dirs []string, like Source) (sources []Source) {
	if l.listings == nil {
		l.listings = map[string][]string{}
	}
	for _, dir := range dirs {
		if _, known := l.listings[dir]; !known {
			l.listings[dir] = nil
			entries, _ := os.ReadDir(dir)
			for _, entry := range entries {
				if stem, ok := strings.CutSuffix(entry.Name(), ".py"); ok && stem != "__init__" && stem != "" && stem[0] != '.' {
					l.listings[dir] = append(l.listings[dir], stem)
				}
			}
		}
		for _, stem := range l.listings[dir] {
			source := like
			source.Module, source.File = like.Module+"."+stem, filepath.Join(dir, stem+".py")
			sources = append(sources, source)
		}
	}
	return sources
}

// likely keeps the sources that give the plugin's name as a key, or else, unless
// strict, those that mention it. A lookup is named by its file.
func (l *Library) likely(sources []Source, strict bool) []Source {
	var keyed, mentioning []Source
	for _, s := range sources {
		named := filepath.Base(s.File) == s.Short+".py"
		if s.Kind == Lookup {
			if named {
				return []Source{s}
			}
			continue
		}
		text, _ := l.read(s.File)
		if text = strings.ReplaceAll(text, `"`, `'`); strings.Contains(text, "'"+s.Short+"':") || strings.Contains(text, "'"+s.Short+"' :") {
			keyed = append(keyed, s)
		} else if !strict && (named || strings.Contains(text, s.Short)) {
			mentioning = append(mentioning, s)
		}
	}
	return append(keyed, mentioning...)
}

// Plugin is a source with all that it imports.
type Plugin struct {
	// Whole is set if it uses more of Ansible than the helper stands in for, so that Ansible itself must be loaded.
	Whole bool
	*closure
}

// stoodIn reports whether the helper has its own version of a module of Ansible's.
func stoodIn(name string) bool {
	return slices.ContainsFunc([]string{"ansible.errors", "ansible.plugins.lookup.LookupBase", "ansible.utils.display", "ansible.utils.unsafe_proxy"},
		func(own string) bool { return within(name, own) || within(own, name) })
}

// Plugin gathers what a source imports. The error says why it cannot run.
func (l *Library) Plugin(source Source) (*Plugin, *diag.Error) {
	p := &Plugin{closure: l.newClosure()}
	if within(source.Module, collections) {
		p.add(imported{name: parent(source.Module)})
	}
	p.addFile(source.Module, source.File)
	for _, other := range p.others {
		if within(other.name, "ansible") && !stoodIn(other.name) {
			if p.Whole = l.SiteDir() != ""; !p.Whole && other.certain {
				p.missing = append(p.missing, other.name)
			}
		}
	}
	// The stand-in's templar has only these two members.
	text := strings.NewReplacer("_templar.template(", "", "_templar.available_variables", "", "_templar._available_variables", "").Replace(l.sources[source.File])
	p.Whole = p.Whole || (strings.Contains(text, "_templar.") && l.SiteDir() != "")
	return p, p.obstacle("the " + string(source.Kind) + " '" + source.Name + "'")
}

// Files lists the files that it is made of, with the libraries that it takes from
// beside Ansible. Their compiled extensions suit only this machine, and are left out.
func (p *Plugin) Files() []string {
	files, seen := p.paths(), map[string]bool{"ansible": !p.Whole, collections: true, "": true}
	pending := slices.Clone(p.others)
	if p.Whole {
		pending = append(pending, imported{name: "jinja2"}, imported{name: "yaml"}, imported{name: "packaging"}, imported{name: "resolvelib"})
	}
	for ; len(pending) > 0; pending = pending[1:] {
		top, _, _ := strings.Cut(pending[0].name, ".")
		if seen[top] || p.SiteDir() == "" {
			continue
		}
		seen[top], files = true, append(files, metadataFiles(p.SiteDir(), top)...)
		for _, file := range packageFiles(filepath.Join(p.SiteDir(), top)) {
			if files = append(files, file); top != "ansible" && strings.HasSuffix(file, ".py") {
				text, _ := p.read(file)
				pending = append(pending, slices.DeleteFunc(imports(text, top), func(i imported) bool { return !i.certain })...)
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

// VersionLookup is the lookup that reads a collection's Manifest.
const VersionLookup = "community.general.collection_version"

// Manifest returns the file that holds a collection's version, or "".
func (l *Library) Manifest(collection string) string {
	dir := l.Collection(collection)
	for _, name := range []string{"MANIFEST.json", "galaxy.yml"} {
		if file := filepath.Join(dir, name); dir != "" && isFile(file) {
			return file
		}
	}
	return ""
}
