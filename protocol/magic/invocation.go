package magic

import (
	"fmt"

	"krikri/internal/value"
	"krikri/protocol/play"
)

// The version of ansible-core whose behaviour Krikri has.
const (
	major    = 2
	minor    = 19
	revision = 3
)

// The variables that the publisher records in Settings.Magic.
const (
	versionName    = "ansible_version"
	forksName      = "ansible_forks"
	configFileName = "ansible_config_file"
	runTagsName    = "ansible_run_tags"
	skipTagsName   = "ansible_skip_tags"
	limitName      = "ansible_limit"
	sourcesName    = "ansible_inventory_sources"
)

// Invocation is how the operator ran the command.
type Invocation struct {
	Forks int
	// Python is the path of the control machine's interpreter.
	Python string
	// ConfigFile and Limit are empty if there is none.
	ConfigFile, Limit string
	Selection         play.Selection
	InventorySources  []string
}

// Record returns the variables that describe the invocation, for Settings.Magic.
func (in Invocation) Record() *value.Dict {
	text := value.Str(fmt.Sprintf("%d.%d.%d", major, minor, revision))
	version := value.NewDict().
		Set("string", text).
		Set("full", text).
		Set("major", value.Int(major)).
		Set("minor", value.Int(minor)).
		Set("revision", value.Int(revision))
	configFile := value.None
	if in.ConfigFile != "" {
		configFile = value.Str(in.ConfigFile)
	}
	runTags := in.Selection.Run
	if len(runTags) == 0 {
		runTags = []string{"all"}
	}
	record := value.NewDict().
		Set(versionName, version).
		Set(forksName, value.Int(in.Forks)).
		Set(PlaybookPython, value.Str(in.Python)).
		Set(configFileName, configFile).
		Set(runTagsName, value.Strings(runTags)).
		Set(skipTagsName, value.Strings(in.Selection.Skip))
	if in.Limit != "" {
		record.Set(limitName, value.Str(in.Limit))
	}
	return record.Set(sourcesName, value.Strings(in.InventorySources))
}

// recorded returns the entry of a variable that Record stores.
func recorded(name string) *Variable {
	compute := func(v *Variables) value.Value {
		if stored, ok := v.Settings.Magic.Get(name); ok {
			return stored
		}
		return nil
	}
	return &Variable{Name: name, Known: AtPublish, from: settings, compute: compute}
}
