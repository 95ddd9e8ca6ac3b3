package python

import (
	"archive/zip"
	"bytes"
	_ "embed"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"krikri/internal/diag"
)

//go:embed run_module.py
var runModule string

// Module is a Python module with all that it imports of Ansible, of collections and of the project.
type Module struct {
	name string // as Python imports it
	*closure
}

// IsModule reports whether a program is written against Ansible's Python library.
func IsModule(program []byte) bool {
	if bytes.IndexByte(program[:min(len(program), 1024)], 0) >= 0 || !bytes.Contains(program, []byte("module_utils")) {
		return false
	}
	return slices.ContainsFunc(imports(string(program), ""), func(i imported) bool { return strings.Contains(i.name, "module_utils") })
}

// Module gathers the module of a full name, which lies in file. The error says why it cannot run.
func (l *Library) Module(name, file string) (*Module, *diag.Error) {
	m := &Module{closure: l.newClosure()}
	parts := strings.SplitN(name, ".", 3)
	short := parts[len(parts)-1]
	switch {
	case strings.HasPrefix(name, "ansible.builtin."):
		m.name = "ansible.modules." + short
	case len(parts) < 3 || strings.HasPrefix(name, "ansible.legacy."):
		m.name, name = "ansible.legacy."+strings.NewReplacer(".", "_", "/", "_").Replace(short), short
	default:
		m.name = collections + "." + parts[0] + "." + parts[1] + ".plugins.modules." + short
	}
	m.add(imported{moduleUtils + ".basic", true})
	// The library imports these by a name that it computes.
	for _, direction := range []string{"c2m", "m2c"} {
		m.add(imported{name: moduleUtils + "._internal._json._profiles._module_legacy_" + direction})
	}
	m.addFile(m.name, file)
	return m, m.obstacle("the module '" + name + "'")
}

// Files lists the files that it is made of.
func (m *Module) Files() []string { return m.paths() }

// Archive returns a zip file that Python runs as the module. It reads the module's
// arguments, as a JSON object, from its standard input.
func (m *Module) Archive() ([]byte, error) {
	entries := map[string]string{"__main__.py": runModule, "module_name": m.name}
	packages := map[string]bool{}
	for name := range m.files {
		for pkg := parent(name); pkg != ""; pkg = parent(pkg) {
			packages[pkg] = true
		}
	}
	for pkg := range packages {
		if m.files[pkg] == "" {
			entries[strings.ReplaceAll(pkg, ".", "/")+"/__init__.py"] = ""
		}
	}
	for name, file := range m.files {
		suffix := ".py"
		if file == "" || filepath.Base(file) == "__init__.py" {
			suffix = "/__init__.py"
		}
		entries[strings.ReplaceAll(name, ".", "/")+suffix] = m.read(file).text
		if target := m.aliases[name]; target != "" {
			entries[strings.ReplaceAll(name, ".", "/")+suffix] = "import importlib, sys\nsys.modules[__name__] = importlib.import_module(" + strconv.Quote(target) + ")\n"
		}
	}
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		entry, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
		if err == nil {
			_, err = io.WriteString(entry, entries[name])
		}
		if err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}
