package project

import (
	"cmp"
	"os/exec"
	"path/filepath"

	"krikri/controller/project/config"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// readSettings lays the flags over the configuration.
func (p *Project) readSettings() {
	c := p.Config
	p.Settings = play.Settings{
		Display: event.Display{
			Verbosity:         max(p.Verbosity, c.Verbosity),
			HideSkipped:       !c.DisplaySkippedHosts,
			HideOK:            !c.DisplayOkHosts,
			FailedToStderr:    c.DisplayFailedStderr,
			YAML:              c.ResultFormat == "yaml",
			HideDeprecations:  !c.DeprecationWarnings,
			CustomStats:       c.ShowCustomStats,
			CheckMarkers:      c.CheckModeMarkers,
			TaskPathOnFailure: c.ShowTaskPathOnFailure,
			NoColour:          c.NoColor,
			ForceColour:       c.ForceColor,
			DiffContext:       new(c.DiffContext),
			Args:              c.DisplayArgsToStdout,
		},
		Selection:          play.Selection{Run: splitTags(c.TagsRun, p.Tags), Skip: splitTags(c.TagsSkip, p.SkipTags)},
		Check:              p.Check,
		Diff:               p.Diff || c.DiffAlways,
		Keywords:           p.defaultKeywords(),
		Config:             c.Values,
		MergeHashes:        c.HashBehaviour == "merge",
		SmartGathering:     c.Gathering == "smart",
		NamespacedFacts:    !c.InjectFactsAsVars,
		MissingHandlerOK:   !c.ErrorOnMissingHandler,
		BrokenConditionals: c.AllowBrokenConditionals,
		Extensions:         c.Jinja2Extensions,
	}
}

// defaultKeywords returns the keywords that flags and the configuration set for every task.
func (p *Project) defaultKeywords() play.Keywords {
	c := p.Config
	all := map[play.Keyword]value.Value{
		play.Connection:     value.Str(cmp.Or(p.Connection, c.Transport)),
		play.RemoteUser:     value.Str(cmp.Or(p.User, c.RemoteUser)),
		play.Become:         value.Bool(p.Become || c.Become),
		play.BecomeUser:     value.Str(cmp.Or(p.BecomeUser, c.BecomeUser)),
		play.BecomeMethod:   value.Str(cmp.Or(p.BecomeMethod, c.BecomeMethod)),
		play.BecomeExe:      value.Str(c.BecomeExe),
		play.BecomeFlags:    value.Str(c.BecomeFlags),
		play.AnyErrorsFatal: value.Bool(c.AnyErrorsFatal),
		play.NoLog:          value.Bool(c.NoLog),
		play.Timeout:        value.Int(c.TaskTimeout),
		play.Poll:           value.Int(c.PollInterval),
	}
	keywords := play.Keywords{}
	for name, v := range all {
		if value.Truth(v) {
			keywords[name] = value.Box{Value: v}
		}
	}
	return keywords
}

// invocation describes how the command was run. The inventory must have been read.
func (p *Project) invocation() magic.Invocation {
	return magic.Invocation{
		Forks:            cmp.Or(p.Forks, p.Config.Forks),
		Python:           ownPython(),
		ConfigFile:       p.Config.File,
		Limit:            p.Limit,
		Selection:        p.Settings.Selection,
		InventorySources: p.Inventory.Sources(),
	}
}

// ownPython returns the interpreter that Ansible would run under here, which has the libraries
// that modules on localhost expect. That is the one beside ansible-playbook, if there is one.
func ownPython() string {
	candidates := []string{"python3"}
	if playbook, err := exec.LookPath("ansible-playbook"); err == nil {
		installed, _ := filepath.EvalSymlinks(playbook)
		dir := filepath.Dir(installed)
		candidates = []string{filepath.Join(dir, "python3"), filepath.Join(dir, "python"), "python3"}
	}
	for _, candidate := range candidates {
		if python, err := exec.LookPath(candidate); err == nil {
			return python
		}
	}
	return "/usr/bin/python3"
}

// ForkLimit returns how many hosts may run a task at once, or zero for all.
// Ansible's default of five spares a control machine, which does no work for enrolled hosts.
func (p *Project) ForkLimit() int {
	if p.Forks == 0 && p.Config.Forks != config.Default().Forks {
		return p.Config.Forks
	}
	return p.Forks
}
