package compile

import (
	"slices"

	"krikri/protocol/play"
)

// PluginPaths says where the plugins of all that has been compiled so far lie.
func (c *compiler) PluginPaths() play.PluginPaths {
	return play.PluginPaths{
		Folders:     slices.Clone(c.Router.Folders),
		Collections: slices.Clone(c.Router.Roots),
		Configured: map[string][]string{
			"library":        c.Config.Library,
			"module_utils":   c.Config.ModuleUtils,
			"filter_plugins": c.Config.FilterPlugins,
			"test_plugins":   c.Config.TestPlugins,
			"lookup_plugins": c.Config.LookupPlugins,
		},
	}
}
