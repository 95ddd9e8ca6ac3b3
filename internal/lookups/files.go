package lookups

import (
	"errors"
	"fmt"
	"strings"

	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/jinja/py"
	"krikri/internal/py/ospath"
	"krikri/internal/value"
)

// searchOf returns where the task of a context finds its files.
func searchOf(c *jinja.Context, machine *control.Machine) control.Search {
	s := control.Search{Machine: machine, Playbook: "."}
	if dir, ok := c.Lazy("playbook_dir"); ok {
		s.Playbook = machine.Local(value.Text(dir))
	}
	dirs, _ := c.Lazy("ansible_search_path")
	list, _ := dirs.(*value.List)
	for _, dir := range list.Items() {
		s.Dirs = append(s.Dirs, machine.Local(value.Text(dir)))
	}
	return s
}

func (c *call) search() control.Search { return searchOf(c.Context, c.Control) }

// find looks for a file in the subfolder that the lookup's entry declares.
func (c *call) find(name string) (string, bool) { return c.findIn(c.lookup.Reads.Subfolder, name) }

func (c *call) findIn(sub, name string) (string, bool) {
	path, err := c.search().Find(sub, name)
	c.fail(control.IfWithheld(err))
	return path, err == nil
}

func (c *call) warnMissing(name string) {
	if c.err != nil {
		return
	}
	c.Warn(&diag.Error{Msg: "Unable to find '" + name + "' in expected paths (use -vvvvv to see paths)"}, false)
}

func (c *call) read(path string) (string, error) {
	data, secret, err := c.Control.ReadFile(path)
	if secret {
		c.MarkSecret()
	}
	return string(data), err
}

// readOption returns the text of the file that the options file and encoding describe.
func (c *call) readOption() (string, error) {
	name := c.text("file", c.lookup.Reads.DefaultFile)
	path, ok := c.find(name)
	if !ok {
		c.warnMissing(name)
		return "", fmt.Errorf("cannot read '%s': No such file or directory. Put it beside the playbook or in a files folder", name)
	}
	data, err := c.read(path)
	if err != nil {
		return "", err
	}
	return py.Decode(data, c.text("encoding", "utf-8"), "surrogateescape")
}

func file(c *call, name string) ([]value.Value, error) {
	path, ok := c.find(name)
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
	path, ok := c.find(name)
	if !ok {
		c.warnMissing(name)
		return nil, fmt.Errorf("Unable to find file matching %q", name)
	}
	text, err := c.read(path)
	return one(text), err
}

// fileGlob matches in the first folder that has a match. Only a pattern's last part may hold wildcards.
func fileGlob(c *call, pattern string) ([]value.Value, error) {
	dir, base := ospath.Split(pattern)
	var dirs []string
	if dir == "" {
		search := c.search()
		if len(search.Dirs) == 0 {
			search.Dirs = []string{search.Playbook}
		}
		for _, dir := range search.Dirs {
			dirs = append(dirs, ospath.Join(dir, c.lookup.Reads.Subfolder), dir)
		}
	} else if found, ok := c.find(dir); ok {
		dirs = []string{found}
	} else {
		c.warnMissing(dir)
	}
	for _, dir := range dirs {
		paths, err := c.Control.GlobFiles(ospath.Join(dir, base))
		if len(paths) > 0 || err != nil {
			return value.Strings(paths).Items(), err
		}
	}
	return nil, nil
}

func firstFound(c *call) ([]value.Value, error) {
	names, skip, err := jinja.FirstFound(c.Terms, c.Options)
	if err != nil {
		return nil, err
	}
	// A call from a template looks in no subfolder.
	subfolder := ""
	if c.Loop {
		subfolder = LoopSubfolder(c.Action)
	}
	for _, name := range names {
		if path, ok := c.findIn(subfolder, name); ok {
			return one(path), nil
		}
	}
	if skip {
		return nil, nil
	}
	return nil, errors.New("No file was found when using first_found.")
}
