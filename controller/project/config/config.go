// Package config reads ansible.cfg and the ANSIBLE_* variables.
package config

import (
	"os"
	"path/filepath"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/py/ospath"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// Config holds the settings that Krikri honours. Paths are absolute.
type Config struct {
	File string // the ansible.cfg in use, if any

	Home                                        string
	Inventory, RolesPath, CollectionsPath       []string
	Library, ModuleUtils                        []string
	FilterPlugins, TestPlugins, LookupPlugins   []string
	ActionPlugins, VarsPlugins                  []string
	EnabledVarsPlugins                          []string
	PlaybookDir, PluginFilters                  string
	YAMLExtensions                              []string
	HashBehaviour, Gathering, DuplicateDictKey  string
	ForceHandlers, AnyErrorsFatal               bool
	ValidateGroupMetadata                       bool
	ErrorOnMissingHandler                       bool
	InjectFactsAsVars, PrivateRoleVars          bool
	Jinja2Extensions                            []string
	AllowBrokenConditionals                     bool
	AnsibleManaged                              string
	Strategy, Transport, RemoteUser             string
	Become                                      bool
	BecomeExe, BecomeFlags                      string
	BecomeUser, BecomeMethod, InterpreterPython string
	Forks, TaskTimeout, PollInterval, Verbosity int
	TaskDebugger, DebuggerHeedsIgnoreErrors     bool
	NoLog                                       bool
	TagsRun, TagsSkip                           []string

	DiffAlways                               bool
	DiffContext                              int
	DisplaySkippedHosts, DisplayOkHosts      bool
	DisplayFailedStderr, DisplayArgsToStdout bool
	ShowCustomStats, ShowTaskPathOnFailure   bool
	CheckModeMarkers, DeprecationWarnings    bool
	ResultFormat, StdoutCallback, LogPath    string
	NoColor, ForceColor, CallbacksInExec     bool

	CallbacksEnabled, CallbackPlugins []string
	// These are the options of native callbacks, which check them only if they are enabled.
	JSONIndent, ProfileLimit, ProfileOrder string
	ProfileSummaryOnly                     bool

	CachePlugin, CacheDir, CachePrefix string
	CacheTimeout                       int // in seconds; zero is none

	VaultPasswordFile, VaultIdentity string
	VaultIdentityList                []string
	VaultIDMatch, AskVaultPass       bool

	// These concern only the vault command.
	VaultEncryptIdentity, VaultEncryptSalt string
	Editor, Pager                          string

	HostPatternMismatch, TransformInvalidGroupChars string
	UnparsedIsFailed, AnyUnparsedIsFailed           bool
	UnparsedWarning, LocalhostWarning               bool
	InventoryPlugins, Precedence                    []string
	IgnoreExtensions, IgnorePatterns                []string

	// Values holds every known setting under Ansible's name for it, for the config lookup.
	Values *value.Dict
}

// Default returns the settings that hold with no file and no variables.
func Default() *Config {
	c := &Config{Values: value.NewDict()}
	r := reader{getenv: func(string) (string, bool) { return "", false }, cwd: "/"}
	_ = r.fill(c) // the defaults are valid, as a test shows
	return c
}

// Load finds the configuration file and lays the environment over it. getenv
// reads the environment, and environ lists it. The warnings name the settings
// that have no effect.
func Load(getenv func(string) (string, bool), environ []string, cwd string) (*Config, []*diag.Error, error) {
	r := reader{getenv: getenv, cwd: cwd}
	c := &Config{File: r.find(), Values: value.NewDict()}
	if c.File != "" {
		var err error
		if r.entries, err = readINI(c.File); err != nil {
			return nil, r.warnings, err
		}
	}
	if err := r.fill(c); err != nil {
		return nil, r.warnings, err
	}
	r.warnOfUnknown(environ)
	if options := r.pluginOptions(); options != nil {
		c.Values.Set(play.PluginOptionsSetting, value.Strings(options))
	}
	return c, r.warnings, nil
}

// find returns the first configuration file that exists.
func (r *reader) find() string {
	var candidates []string
	if named, ok := r.getenv("ANSIBLE_CONFIG"); ok && named != "" {
		path := r.path(named, r.cwd)
		candidates = append(candidates, path, filepath.Join(path, "ansible.cfg"))
	}
	named := len(candidates)
	local := filepath.Join(r.cwd, "ansible.cfg")
	for i, path := range append(candidates, local, r.path("~/.ansible.cfg", r.cwd), "/etc/ansible/ansible.cfg") {
		if info, err := os.Stat(path); err != nil || info.IsDir() {
			continue
		}
		if dir, err := os.Stat(r.cwd); i == named && err == nil && dir.Mode()&0o002 != 0 {
			r.warn(diag.Pos{}, "Ansible is being run in a world writable directory (%s), ignoring it as an ansible.cfg source. "+
				"For more information see https://docs.ansible.com/ansible/devel/reference_appendices/config.html#cfg-in-world-writable-dir", r.cwd)
			continue
		}
		return path
	}
	return ""
}

// path expands ~ and variables in text, and resolves it against base.
func (r *reader) path(text, base string) string {
	text = os.Expand(strings.ReplaceAll(text, "{{CWD}}", r.cwd), func(name string) string {
		if v, ok := r.getenv(name); ok {
			return v
		}
		return "$" + name
	})
	text = ospath.Homes{LookupEnv: r.getenv, OfUser: ospath.HomeOf}.ExpandUser(text)
	if filepath.IsAbs(text) {
		return filepath.Clean(text)
	}
	return filepath.Join(base, text)
}
