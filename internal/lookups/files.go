package lookups

import (
	"errors"
	"fmt"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/jinja/py"
	"krikri/internal/project"
	"krikri/internal/value"
)

// searchOf returns where the task of a context finds its files.
func searchOf(c *jinja.Context, files *project.Tree) project.Search {
	s := project.Search{Tree: files, Playbook: "."}
	if dir, ok := c.Lazy("playbook_dir"); ok {
		s.Playbook = value.Text(dir)
	}
	dirs, _ := c.Lazy("ansible_search_path")
	list, _ := dirs.(*value.List)
	for _, dir := range list.Items() {
		s.Dirs = append(s.Dirs, value.Text(dir))
	}
	return s
}

func (c *call) search() project.Search { return searchOf(c.Context, c.Files) }

func (c *call) find(sub, name string) (string, bool) {
	path, err := c.search().Find(sub, py.ExpandUser(name))
	return path, err == nil
}

func (c *call) warnMissing(name string) {
	c.Warn(&diag.Error{Msg: "Unable to find '" + name + "' in expected paths (use -vvvvv to see paths)"}, false)
}

func (c *call) read(path string) (string, error) {
	data, secret, err := c.Files.ReadFile(path)
	if secret {
		c.MarkSecret()
	}
	return string(data), err
}

// readOption returns the text of the file that the options file and encoding describe.
func (c *call) readOption(fallback string) (string, error) {
	name := c.text("file", fallback)
	path, ok := c.find("files", name)
	if !ok {
		c.warnMissing(name)
		return "", fmt.Errorf("cannot find the file '%s': put it beside the playbook or in a files folder", name)
	}
	data, err := c.read(path)
	if err != nil {
		return "", err
	}
	return py.Decode(data, c.text("encoding", "utf-8"), "surrogateescape")
}

func file(c *call, name string) ([]value.Value, error) {
	path, ok := c.find("files", name)
	if !ok {
		return nil, fmt.Errorf("Unable to access the file '%s': File not found. Use -vvvvv to see paths searched.", name)
	}
	text, err := c.read(path)
	if err != nil {
		return nil, diag.Wrap(err, diag.Pos{}, "Unable to access the file '%s'.", name)
	}
	if c.flag("lstrip", false) {
		text = strings.TrimLeftFunc(text, py.IsSpace)
	}
	if c.flag("rstrip", true) {
		text = strings.TrimRightFunc(text, py.IsSpace)
	}
	return one(text), nil
}

func unvault(c *call, name string) ([]value.Value, error) {
	path, ok := c.find("files", name)
	if !ok {
		c.warnMissing(name)
		return nil, fmt.Errorf("Unable to find file matching %q", name)
	}
	text, err := c.read(path)
	return one(text), err
}

// fileGlob matches in the first folder that has a match. Only a pattern's last part may hold wildcards.
func fileGlob(c *call, pattern string) ([]value.Value, error) {
	dir, base := py.SplitPath(pattern)
	var dirs []string
	if dir == "" {
		search := c.search()
		if len(search.Dirs) == 0 {
			search.Dirs = []string{search.Playbook}
		}
		for _, dir := range search.Dirs {
			dirs = append(dirs, py.JoinPath(dir, "files"), dir)
		}
	} else if found, ok := c.find("files", dir); ok {
		dirs = []string{found}
	} else {
		c.warnMissing(dir)
	}
	for _, dir := range dirs {
		if paths := py.GlobFiles(c.Files, py.JoinPath(dir, base)); len(paths) > 0 {
			return value.Strings(paths).Items(), nil
		}
	}
	return nil, nil
}

// subfolder returns where first_found looks first: a loop goes by the task's
// module, and a call from a template uses none.
func (c *call) subfolder() string {
	switch {
	case !c.Loop:
		return ""
	case strings.Contains(c.Action, "template"):
		return "templates"
	case strings.Contains(c.Action, "var"):
		return "vars"
	}
	return "files"
}

func firstFound(c *call) ([]value.Value, error) {
	names, skip, err := jinja.FirstFound(c.Terms, c.Options)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if path, ok := c.find(c.subfolder(), name); ok {
			return one(path), nil
		}
	}
	if skip {
		return nil, nil
	}
	return nil, errors.New("No file was found when using first_found.")
}
