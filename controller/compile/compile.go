// Package compile turns a playbook into plays that an agent can execute.
//
// Compile reads all that is static: plays, roles and imports. What a dynamic
// include brings in is added later, through a Play's Load methods: for a release,
// every file that its name can match; under play, the one that a host asks for.
package compile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"krikri/controller/compile/routing"
	"krikri/controller/project/config"
	"krikri/controller/project/loader"
	"krikri/internal/ansible/helper"
	"krikri/internal/ansible/python"
	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/lookups"
	"krikri/internal/py/ospath"
	"krikri/internal/value"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// MaxDepth bounds the nesting of blocks, imports and role dependencies.
const MaxDepth = 4000

// Options holds what a compile needs.
type Options struct {
	Loader *loader.Loader
	Config *config.Config
	// Extra holds --extra-vars, and Magic the settings and the inventory from which
	// magic variables are computed. Both may be used in static names.
	Extra         *value.Dict
	Magic         magic.Variables
	ForceHandlers bool
	Rejected      play.Rejected
	// Ask answers a vars_prompt. ok is false if nobody can be asked.
	Ask  func(Prompt) (answer string, ok bool, err error)
	Warn func(*diag.Error)
	// MatchHosts serves the inventory_hostnames lookup.
	MatchHosts func(pattern string) ([]string, error)
	// AtEnd, if set, is given what to call once the playbook is no longer used.
	AtEnd func(release func())
}

// Playbook is the plays of one or more playbook files, in order.
type Playbook struct {
	Files []File
	Plays []*Play
}

// File is one playbook that was named on the command line.
type File struct {
	Name  string // as it was given; empty for the task of OneTask
	Plays []*Play
}

// Play is a compiled play, with what only the controller needs of it.
type Play struct {
	*play.Play
	// keys holds the play's keywords as they are written. Schedule renders some of them.
	keys *value.Dict
	// Static holds the variables that are known without a host.
	Static jinja.Scope
	// Dirs lists the playbook folders whose group_vars and host_vars apply.
	Dirs []string

	*compiler
	finder finder
	reader taskReader
	// tasks holds every task by its ID, less one, and places where each of them stands.
	tasks  []*play.Task
	places []*place
	roles  map[string]*roleSource
	// added holds the units in the order in which they were added or changed.
	added []play.Units
	// importing holds the keys of the files and roles that are being read, the outermost first.
	importing []string
	// staticNames counts the static names that have been rendered. A file that has any
	// can differ from one import to the next.
	staticNames int
}

// A compiler holds what all the plays of a playbook share.
type compiler struct {
	Options
	Router *routing.Router
	// Engine evaluates templates for the analysis, and runs no Python. renderer renders what is
	// settled before a run, with the plugins of helper.
	Engine   *jinja.Engine
	renderer *jinja.Engine
	helper   *helper.Helper
	// configured holds the folders of plugins that the configuration names, by their kind.
	configured map[string][]string
	// playCount is how many plays have been compiled.
	playCount int
}

// Compile reads playbooks. A name may be a collection's playbook.
func Compile(names []string, options Options) (*Playbook, error) {
	c := newCompiler(options)
	book := &Playbook{}
	for _, name := range names {
		plays, err := c.namedPlaybook(name)
		if err != nil {
			return nil, err
		}
		book.Files = append(book.Files, File{Name: name, Plays: plays})
		book.Plays = append(book.Plays, plays...)
	}
	for _, p := range book.Plays {
		p.Plugins = c.PluginPaths()
	}
	return book, nil
}

// namedPlaybook compiles a playbook that the command line names.
func (c *compiler) namedPlaybook(name string) ([]*Play, error) {
	path, collection := c.Router.Playbook(name)
	if path == "" {
		var err error
		if path, err = playbookPath(name); err != nil {
			return nil, err
		}
		collection = c.Router.CollectionOf(path)
	}
	return c.playbook(path, importedBy{dirs: []string{filepath.Dir(path)}, collection: collection})
}

func playbookPath(name string) (string, error) {
	info, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", diag.Errorf(diag.Pos{}, "the playbook: %s could not be found", name)
	case err != nil:
		return "", err
	case info.IsDir():
		return "", diag.Errorf(diag.Pos{}, "the playbook: %s does not appear to be a file", name)
	}
	return ospath.Abs(name)
}

// Task returns the task with an ID, or nil.
func (p *Play) Task(id int) *play.Task {
	if id < 1 || id > len(p.tasks) {
		return nil
	}
	return p.tasks[id-1]
}

// Tasks returns every task compiled so far, in the order of their IDs.
func (p *Play) Tasks() []*play.Task { return p.tasks }

// Size is a number that grows whenever a Load method adds a task, a file, a role, or a
// way from one role to another.
func (p *Play) Size() int {
	size := len(p.tasks) + len(p.Units.TaskFiles) + len(p.Units.VarsFiles)
	for _, role := range p.roles {
		size += 1 + len(role.users)
	}
	return size
}

func (p *Play) newTask(kind play.Kind, origin diag.Pos, at *place) *play.Task {
	task := &play.Task{Kind: kind, ID: len(p.tasks) + 1, Origin: origin}
	p.tasks = append(p.tasks, task)
	p.places = append(p.places, at)
	return task
}

func parseError(at diag.Pos, format string, args ...any) *diag.Error {
	return diag.Errorf(at, format, args...).Of(diag.Parse)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// OneTask compiles a play of one task, which gathers no facts.
func OneTask(pattern string, task *value.Dict, dir string, options Options) (*Playbook, error) {
	dir, err := ospath.Abs(dir)
	if err != nil {
		return nil, err
	}
	c := newCompiler(options)
	c.addFolder(dir)
	keys := value.NewDict().
		Set("hosts", value.Str(pattern)).
		Set("gather_facts", value.Bool(false)).
		Set("strategy", value.Str("free")).
		Set("tasks", value.NewList(task))
	p, err := c.play(keys, dir, importedBy{dirs: []string{dir}})
	if err != nil {
		return nil, err
	}
	p.Plugins = c.PluginPaths()
	// The strategy only keeps one host from holding up the results of the others.
	p.Free = false
	return &Playbook{Files: []File{{Plays: []*Play{p}}}, Plays: []*Play{p}}, nil
}

func newCompiler(options Options) *compiler {
	c := &compiler{Options: options, configured: configuredPlugins(options.Config)}
	c.Router = &routing.Router{
		Roots:             slices.Clone(c.Config.CollectionsPath),
		Site:              sync.OnceValue(python.FindSite),
		Configured:        c.configured["library"],
		ConfiguredActions: c.configured[python.ActionFolder],
		Warn:              c.Warn,
		ChecksGroups:      c.Config.ValidateGroupMetadata,
	}
	native := lookups.Table(lookups.Env{Config: c.Config.Values.Get, MatchHosts: c.MatchHosts})
	c.Engine = jinja.New(jinja.Config{Extensions: c.Config.Jinja2Extensions, Lookups: native})
	c.helper = &helper.Helper{
		Library: &python.Library{Paths: c.PluginPaths, Site: c.Router.Site},
		Control: control.This(),
		Config:  c.Config.Values,
		Warn:    c.Warn,
	}
	c.renderer = jinja.New(jinja.Config{Extensions: c.Config.Jinja2Extensions, Lookups: c.helper.Lookups(native), Plugins: c.helper.Plugin})
	if c.AtEnd != nil {
		c.AtEnd(c.helper.Close)
	}
	return c
}

// addFolder lets a playbook use the collections and modules that lie beside it.
func (c *compiler) addFolder(dir string) {
	if root := filepath.Join(dir, "collections"); !slices.Contains(c.Router.Roots, root) {
		c.Router.Roots = slices.Insert(c.Router.Roots, 0, root)
	}
	c.Router.AddFolder(dir)
}

// load reads a playbook or a file of tasks.
func (c *compiler) load(path string) (value.Value, error) {
	loaded, err := c.Loader.Load(path)
	if diag.Is(err, diag.NotFound) {
		return nil, play.NoFile(path)
	}
	return loaded, err
}
