// Package project opens a user's project as ansible-playbook does: it reads the
// configuration, the vault passwords, the extra variables and the inventory, and
// compiles the playbooks.
package project

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/controller/compile"
	"krikri/controller/project/config"
	"krikri/controller/project/inventory"
	"krikri/controller/project/loader"
	"krikri/controller/project/vault"
	"krikri/internal/ansible/helper"
	"krikri/internal/ansible/kv"
	"krikri/internal/diag"
	"krikri/internal/masking"
	"krikri/internal/py/ospath"
	"krikri/internal/terminal/console"
	"krikri/internal/value"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// Flags holds ansible-playbook's options.
type Flags struct {
	Inventory, Extra, Tags, SkipTags []string
	Limit, StartAt                   string
	Check, Diff, ForceHandlers       bool
	Verbosity, Forks                 int
	Connection, User                 string
	Become                           bool
	BecomeUser, BecomeMethod         string
	ModulePath                       []string
	VaultIDs, VaultPasswordFiles     []string
	AskVaultPassword                 bool
	// FlushCache keeps a run from the facts that earlier ones have cached or reported.
	FlushCache bool
	// Strict makes an inventory source that cannot be read an error.
	Strict bool
	// PlaybookDirs lists the folders of the playbooks that are to be compiled, where plugins may lie.
	PlaybookDirs []string
	// NoPrompts answers each vars_prompt with its default, in silence.
	NoPrompts bool
}

// Project is an opened project.
type Project struct {
	Flags
	Console   *console.Console
	Config    *config.Config
	Keyring   *vault.Keyring
	Loader    *loader.Loader
	Inventory *inventory.Inventory
	ExtraVars *value.Dict
	Settings  play.Settings
	Playbook  *compile.Playbook
	// Warn takes the warnings about playbooks and files of variables. At first it is the console's.
	Warn func(*diag.Error)
	// Started is false if --start-at-task names no task.
	Started bool

	// releases holds what Close calls.
	releases []func()
}

// Close ends the processes that have run the project's plugins.
func (p *Project) Close() {
	for _, release := range p.releases {
		release()
	}
}

func (p *Project) atEnd(release func()) { p.releases = append(p.releases, release) }

// Open reads all but the playbooks. Warnings go to errs.
func Open(flags Flags, out, errs io.Writer) (*Project, error) {
	p := &Project{Flags: flags}
	cwd, err := ospath.WorkDir()
	if err != nil {
		return nil, err
	}
	var warnings []*diag.Error
	if p.Config, warnings, err = config.Load(os.LookupEnv, os.Environ(), cwd); err != nil {
		return nil, err
	}
	c := p.Config
	for _, dirs := range flags.ModulePath {
		for _, dir := range filepath.SplitList(dirs) {
			abs, _ := ospath.Abs(dir)
			c.Library = slices.Insert(c.Library, 0, abs)
		}
	}
	p.readSettings()
	p.openConsole(out, errs)
	p.Warn = p.Console.Warn
	for _, warning := range warnings {
		p.Console.Warn(warning)
	}
	if c.File == "" {
		p.Console.Verbose(1, "No config file found; using defaults")
	} else {
		p.Console.Verbose(1, "Using "+c.File+" as config file")
	}
	if err := p.openVault(); err != nil {
		return nil, err
	}
	if p.Settings.Rejected, err = p.readRejectedModules(); err != nil {
		return nil, err
	}
	if p.ExtraVars, err = p.readExtraVars(); err != nil {
		return nil, err
	}
	if err := p.openInventory(); err != nil {
		p.Close()
		return p, err
	}
	return p, nil
}

// openConsole makes the console, which also writes to the file of log_path if that can be opened.
func (p *Project) openConsole(out, errs io.Writer) {
	options := console.Options{Out: out, Err: errs, Display: p.Settings.Display, Check: p.Settings.Check}
	var err error
	if p.Config.LogPath != "" {
		options.Log, err = openLog(p.Config.LogPath, options)
		options.Secrets = &masking.Known{}
	}
	p.Console = console.New(options)
	if err != nil {
		p.Console.Warn(diag.Errorf(diag.Pos{}, "cannot write the log that log_path names: %v", err))
	}
}

// openLog returns a console that appends to a file.
func openLog(path string, options console.Options) (*console.Console, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	options.Out = file
	options.Err = file
	options.ForceColour = false
	return console.New(options), nil
}

func (p *Project) openVault() (err error) {
	c := p.Config
	options := vault.Options{IDs: p.VaultIDs, PasswordFiles: p.VaultPasswordFiles, Ask: p.AskVaultPassword, Warn: p.Console.Warn}
	if p.Keyring, err = vault.Open(options.With(c)); err != nil {
		return err
	}
	p.Loader = loader.NewLoader(p.Keyring, func(warning *diag.Error) { p.Warn(warning) })
	p.Loader.DuplicateKeys = c.DuplicateDictKey
	p.Loader.Extensions = c.YAMLExtensions
	p.Loader.Secrets = p.Console.Secrets
	return nil
}

// readExtraVars lays the variables of each -e over those before it.
func (p *Project) readExtraVars() (*value.Dict, error) {
	all := value.NewDict()
	for _, text := range p.Extra {
		if text == "" {
			continue
		}
		parsed, err := p.parseExtra(text)
		if err != nil {
			return nil, err
		}
		more, ok := parsed.(*value.Dict)
		if !ok {
			return nil, diag.Errorf(diag.Pos{}, "Invalid extra vars data supplied. '%s' could not be made into a dictionary", text).Of(diag.Usage)
		}
		if p.Settings.MergeHashes {
			all, _ = value.Merge(all, more).(*value.Dict)
		} else {
			all.Update(more)
		}
	}
	return all, nil
}

// parseExtra reads one -e, which is @FILE, YAML or key=value text.
func (p *Project) parseExtra(text string) (value.Value, error) {
	const origin = "<CLI option '-e'>"
	switch text[0] {
	case '@':
		return p.Loader.Load(text[1:])
	case '/', '.':
		return nil, diag.Errorf(diag.Pos{}, "Please prepend extra_vars filename '%s' with '@'", text).Of(diag.Usage)
	case '{', '[':
		return p.Loader.Parse([]byte(text), origin)
	}
	return kv.Parse(value.Trusted(text, diag.Pos{File: origin}), false)
}

func (p *Project) openInventory() (err error) {
	sources := p.Flags.Inventory
	if len(sources) == 0 {
		sources = p.Config.Inventory
	}
	options := inventory.Options{Loader: p.Loader, Config: p.Config, Warn: p.Console.Warn, Strict: p.Strict, ExtraVars: p.ExtraVars, Python: ownPython()}
	options.FlushCache = p.FlushCache
	options.Plugins = &helper.Sources{Folders: p.PlaybookDirs, Env: p.Keyring.Conceal(os.Environ())}
	p.atEnd(options.Plugins.Close)
	// A project for ansible-pull needs no inventory, so its lack is worth no warning.
	if p.Strict && p.WithoutInventory() {
		sources = nil
		options.Strict = false
		options.Warn = nil
	}
	if p.Inventory, err = inventory.Load(sources, options); err != nil {
		return err
	}
	// A release with no inventory goes to every enrolled host, which nobody has asked for here.
	if p.Strict && len(p.Inventory.Graph().Names()) == 0 && !p.mayLackHosts() {
		return diag.Errorf(diag.Pos{}, "cannot use the inventory %q: it names no host", strings.Join(sources, ", ")).
			WithHelp("Add its hosts. To publish to every enrolled host, as under ansible-pull, give \"-i localhost,\" in its place.")
	}
	p.Settings.Magic = p.invocation().Record()
	return p.Inventory.Limit(p.Limit)
}

// WithoutInventory reports whether no inventory was asked for, and none lies in
// the default place.
func (p *Project) WithoutInventory() bool {
	if p.namesInventory() {
		return false
	}
	_, err := os.Stat(p.Config.Inventory[0])
	return err != nil
}

// namesInventory reports whether a flag or the configuration asks for an inventory.
func (p *Project) namesInventory() bool {
	return len(p.Flags.Inventory) > 0 || !slices.Equal(p.Config.Inventory, config.Default().Inventory)
}

// mayLackHosts reports whether an inventory with no host counts as none. The file that a
// package of Ansible puts in the default place does, since it holds only comments.
func (p *Project) mayLackHosts() bool {
	if p.namesInventory() {
		return false
	}
	info, err := os.Stat(p.Config.Inventory[0])
	return err != nil || (info.Mode().IsRegular() && info.Mode()&0o111 == 0)
}

// Magic returns the inputs of the magic variables that hold for every play and host.
func (p *Project) Magic() magic.Variables {
	return magic.Variables{Settings: &p.Settings, Inventory: magic.FixedInventory(p.Inventory.Graph())}
}

func (p *Project) compileOptions() compile.Options {
	matchHosts := func(pattern string) ([]string, error) {
		names, _, err := p.Inventory.Graph().Match(pattern)
		return names, err
	}
	return compile.Options{
		Loader:        p.Loader,
		Config:        p.Config,
		Extra:         p.ExtraVars,
		Magic:         p.Magic(),
		ForceHandlers: p.ForceHandlers,
		Rejected:      p.Settings.Rejected,
		Ask:           p.ask,
		Warn:          p.Warn,
		MatchHosts:    matchHosts,
		AtEnd:         p.atEnd,
	}
}

// Compile reads the playbooks.
func (p *Project) Compile(playbooks []string) (err error) {
	if p.Playbook, err = compile.Compile(playbooks, p.compileOptions()); err != nil {
		return err
	}
	p.usePluginFolders()
	p.nameLocalhost()
	p.Started = p.StartAt == "" || p.Playbook.StartAt(p.StartAt, p.Settings.Selection)
	return nil
}

// CompileTask makes a playbook of one task, as the ansible command does.
func (p *Project) CompileTask(pattern string, task *value.Dict, dir string) (err error) {
	p.Playbook, err = compile.OneTask(pattern, task, cmp.Or(dir, p.Config.PlaybookDir, "."), p.compileOptions())
	p.Started = true
	if err == nil {
		p.usePluginFolders()
		p.nameLocalhost()
	}
	return err
}

// usePluginFolders tells the inventory where the playbooks and their roles lie.
func (p *Project) usePluginFolders() {
	if plays := p.Playbook.Plays; len(plays) > 0 {
		p.Inventory.UsePluginFolders(plays[0].PluginPaths().Folders)
	}
}

// HostVars returns a host's inventory variables for a play.
func (p *Project) HostVars(host string, within *compile.Play) (*value.Dict, error) {
	return p.Inventory.Vars(host, within.Dirs)
}

// QuietHosts is Inventory.Hosts with no warnings, for a look ahead.
func (p *Project) QuietHosts(patterns []string) ([]string, error) {
	warn := p.Inventory.Warn
	p.Inventory.Warn = func(*diag.Error) {}
	defer func() { p.Inventory.Warn = warn }()
	return p.Inventory.Hosts(patterns...)
}

// splitTags returns each tag once, from lists whose items may hold several with commas.
func splitTags(lists ...[]string) (tags []string) {
	for _, list := range slices.Concat(lists...) {
		for tag := range strings.SplitSeq(list, ",") {
			if tag = strings.TrimSpace(tag); tag != "" && !slices.Contains(tags, tag) {
				tags = append(tags, tag)
			}
		}
	}
	return tags
}
