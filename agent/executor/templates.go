package executor

import (
	"maps"
	"slices"

	"krikri/agent/job"
	"krikri/agent/peers"
	"krikri/internal/ansible/helper"
	"krikri/internal/ansible/python"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/lookups"
	"krikri/protocol/event"
	"krikri/protocol/play"
)

// templates is a run's template engine, with its lookups and its Python plugins.
type templates struct {
	engine  *jinja.Engine
	lookups lookups.Env
	library *python.Library
	helper  *helper.Helper
}

func newTemplates(release *job.Release, fleet *peers.Fleet, now *current, out *output, passwordDir string) *templates {
	settings := &release.Fleet.Settings
	warn := func(warning *diag.Error, deprecation bool) {
		level := event.Warning
		if deprecation {
			level = event.Deprecation
		}
		out.notice(level, warning, false)
	}
	t := &templates{}
	t.library = &python.Library{
		Local: release.Files.Local,
		Paths: func() play.PluginPaths { return pluginPaths(now.play) },
		Site:  func() string { return fleet.Project.PythonSite(pluginPaths(now.play).Site) },
	}
	t.lookups = lookups.Env{
		Control:     fleet.Control,
		Config:      settings.Config.Get,
		Warn:        warn,
		PasswordDir: passwordDir,
		MatchHosts: func(pattern string) ([]string, error) {
			names, _, err := fleet.View.Graph().Match(pattern)
			return names, err
		},
	}
	t.helper = &helper.Helper{Library: t.library, Control: fleet.Control, Config: settings.Config, Interpreter: namedPython(now, settings)}
	t.helper.Warn = func(warning *diag.Error) { warn(warning, warning.Kind == diag.Deprecated) }
	t.engine = jinja.New(jinja.Config{
		Extensions:              settings.Extensions,
		AllowBrokenConditionals: settings.BrokenConditionals,
		Warn:                    warn,
		Control:                 fleet.Control,
		Lookups:                 t.helper.Lookups(lookups.Table(t.lookups)),
		Plugins:                 t.helper.Plugin,
	})
	return t
}

// close ends the processes that run Python plugins.
func (t *templates) close() { t.helper.Close() }

// pluginPaths returns a play's paths, with the roles that it has loaded since it was
// compiled. p is nil between plays.
func pluginPaths(p *play.Play) play.PluginPaths {
	if p == nil {
		return play.PluginPaths{}
	}
	paths := p.Plugins
	for _, key := range slices.Sorted(maps.Keys(p.Units.Roles)) {
		folder := p.Units.Roles[key].Path
		if !slices.Contains(paths.Folders, folder) {
			paths.Folders = append(slices.Clip(paths.Folders), folder)
		}
	}
	return paths
}
