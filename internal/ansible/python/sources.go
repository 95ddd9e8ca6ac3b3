package python

import (
	"path/filepath"
	"slices"
	"strings"
)

// Kind is a kind of plugin that runs where a task is evaluated.
type Kind string

// The kinds of plugin.
const (
	Filter Kind = "filter"
	Test   Kind = "test"
	Lookup Kind = "lookup"
	Action Kind = "action plugin"
)

// Source is a file that may define a plugin.
type Source struct {
	Kind Kind
	// Name is the plugin's full name, and Short its name within the file.
	Name, Short  string
	Module, File string // as Python imports it, and its path
}

// Sources lists the files that may define a plugin, as far as their text tells.
// native says that Krikri has one of that name, which only a project's own replaces.
func (l *Library) Sources(kind Kind, name string, native bool) []Source {
	var own []Source
	collection, short, full := SplitName(name)
	if !full || collection == "ansible.legacy" {
		collection, own = builtin, l.OwnSources(kind, short)
	}
	if likely := l.likely(own, native); native || len(likely) > 0 {
		return likely
	}
	if collection, short = l.follow(collection, string(kind), short); collection == builtin {
		if kind == Lookup {
			return nil
		}
		return own // one of them may compute its names
	}
	dir := l.Collection(collection)
	if dir == "" {
		return nil
	}
	folder := strings.Trim("plugins."+string(kind)+"."+parent(short), ".")
	like := Source{Kind: kind, Name: collection + "." + short, Short: short[strings.LastIndexByte(short, '.')+1:], Module: collections + "." + collection + "." + folder}
	return l.likely(l.sourcesIn([]string{filepath.Join(dir, strings.ReplaceAll(folder, ".", "/"))}, like), false)
}

// OwnSources lists every file of a kind that the project holds outside collections, as sources of a name.
func (l *Library) OwnSources(kind Kind, name string) []Source {
	return l.sourcesIn(l.Dirs(string(kind)+"_plugins"), Source{Kind: kind, Name: name, Short: name, Module: "ansible_legacy_" + string(kind)})
}

// UnreadBeside lists the files beside a source whose text does not tell which plugins they define.
func (l *Library) UnreadBeside(source Source) []Source {
	like := source
	like.Module = parent(source.Module)
	return slices.DeleteFunc(l.sourcesIn([]string{filepath.Dir(source.File)}, like), func(other Source) bool {
		text := l.read(other.File).text
		return other.File == source.File || tableOf(text, other.Kind) != text
	})
}

// Home returns the collection in which a plugin is sought, or "" if that is none.
func (l *Library) Home(kind Kind, name string) string {
	collection, short, full := SplitName(name)
	if !full || collection == "ansible.legacy" {
		collection = builtin
	}
	if collection, _ = l.follow(collection, string(kind), short); collection == builtin {
		return ""
	}
	return collection
}

func (l *Library) sourcesIn(dirs []string, like Source) (sources []Source) {
	for _, dir := range dirs {
		for _, stem := range l.stems(dir) {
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
		text := strings.ReplaceAll(l.read(s.File).text, `"`, `'`)
		if table := tableOf(text, s.Kind); strings.Contains(table, "'"+s.Short+"':") || strings.Contains(table, "'"+s.Short+"' :") {
			keyed = append(keyed, s)
		} else if !strict && (named || strings.Contains(text, s.Short)) {
			mentioning = append(mentioning, s)
		}
	}
	return append(keyed, mentioning...)
}

// tableOf returns the part of a source that may hold its table of names: all from
// the method that gives the table, if that returns a literal, or else the whole.
func tableOf(text string, kind Kind) string {
	_, rest, _ := strings.Cut(text, "def "+string(kind)+"s(")
	if _, returned, _ := strings.Cut(rest, "return "); strings.HasPrefix(returned, "{") && !strings.Contains(returned, "**") {
		return returned
	}
	return text
}
