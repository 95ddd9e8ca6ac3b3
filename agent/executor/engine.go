package executor

import (
	"context"
	"os"
	"strings"

	"krikri/agent/helper"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/lookups"
	"krikri/protocol/event"
)

func (e *Executor) newEngine() *jinja.Engine {
	settings := &e.Fleet.Settings
	warn := func(warning *diag.Error, deprecation bool) {
		if deprecation {
			e.notice(event.Deprecation, warning, false)
		} else {
			e.warn(warning)
		}
	}
	e.lookups = lookups.Env{
		Files: e.Files, Config: settings.Config.Get, Warn: warn, PasswordDir: e.PasswordDir,
		Deadline: func() context.Context { return e.ctx },
		Getenv: func(name string) (string, bool) {
			if text, sealed := settings.Env[name]; sealed {
				return text, true
			}
			return os.LookupEnv(name)
		},
		MatchHosts: func(pattern string) ([]string, error) {
			names, _, err := e.graph().Match(pattern)
			return names, err
		},
	}
	e.helper = &helper.Helper{Library: e.library, Files: e.Files, Env: settings.Env, Deadline: e.lookups.Deadline, Warn: e.warn}
	return jinja.New(jinja.Config{Extensions: settings.Extensions, AllowBrokenConditionals: settings.BrokenConditionals,
		Warn: warn, Files: e.Files, Lookups: e.helper.Lookups(lookups.Table(e.lookups)), Plugins: e.helper.Plugin})
}

func expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return home + "/" + rest
		}
	}
	return path
}
