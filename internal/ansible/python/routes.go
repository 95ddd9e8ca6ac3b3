package python

import (
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/value"
)

const builtin = "ansible.builtin"

// MaxRedirects bounds a chain of redirects, which may be a circle.
const MaxRedirects = 20

// SplitName parts a full name into its collection and the rest.
func SplitName(name string) (collection, short string, ok bool) {
	parts := strings.SplitN(name, ".", 3)
	if len(parts) < 3 || strings.ContainsAny(name, "/ ") || slices.Contains(parts, "") {
		return "", name, false
	}
	return parts[0] + "." + parts[1], parts[2], true
}

// runtimeFile returns the file that says where a collection's plugins have moved, or "".
func (l *Library) runtimeFile(collection string) string {
	if collection != builtin {
		if dir := l.Collection(collection); dir != "" {
			return filepath.Join(dir, "meta/runtime.yml")
		}
	} else if site := l.SiteDir(); site != "" {
		return filepath.Join(site, "ansible/config/ansible_builtin_runtime.yml")
	}
	return ""
}

// Runtime returns the entry under some keys of a collection's meta/runtime.yml, or nil.
func (l *Library) Runtime(collection string, keys ...string) value.Value {
	return l.read(l.runtimeFile(collection)).at(keys...)
}

// redirect returns the full name to which a collection has moved a plugin of some kind, or "".
func (l *Library) redirect(collection, kind, name string) string {
	target, _ := value.At(l.Runtime(collection, "plugin_routing", kind, name), "redirect").(value.String)
	if target.Text != "" {
		l.noteFollowed(collection)
	}
	return target.Text
}

func (l *Library) noteFollowed(collection string) {
	if file := l.runtimeFile(collection); !slices.Contains(l.followed, file) {
		l.followed = append(l.followed, file)
	}
}

// follow returns where a plugin lies at the end of its redirects.
func (l *Library) follow(collection, kind, name string) (string, string) {
	for range MaxRedirects {
		next, short, moved := SplitName(l.redirect(collection, kind, name))
		if !moved {
			break
		}
		collection, name = next, short
	}
	return collection, name
}

// Redirections lists the files whose redirects have been followed.
func (l *Library) Redirections() []string { return l.followed }

// movedModule returns the name under which Python finds a module_utils that has moved, or "".
func (l *Library) movedModule(name string) string {
	collection := builtin
	short, ok := strings.CutPrefix(name, moduleUtils+".")
	if !ok {
		if collection, short, ok = strings.Cut(strings.TrimPrefix(name, collections+"."), ".plugins.module_utils."); !ok {
			return ""
		}
	}
	target := l.redirect(collection, "module_utils", short)
	if to, rest, ok := SplitName(target); ok && !within(target, collections) {
		return collections + "." + to + ".plugins.module_utils." + rest
	}
	return target
}
