package helper

import (
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/py/configparser"
	"krikri/internal/py/ospath"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// setting returns a list with what ansible.cfg gives a plugin's option, or an empty list.
// A release holds only the names of such options, since their values may be credentials.
func (h *Helper) setting(section, key string, isPath bool) (value.Value, error) {
	isSet := slices.Contains(texts(value.At(h.Config, play.PluginOptionsSetting)), section+"."+key)
	if !isSet {
		return value.NewList(), nil
	}
	published := value.Text(value.At(h.Config, "CONFIG_FILE"))
	data, _, err := h.Control.Tree.ReadFile(h.Control.Tree.Local(published))
	if err != nil {
		return nil, diag.Errorf(diag.Pos{}, "cannot read the option %s of [%s]: this host does not have %s", key, section, published).
			WithHelp("Send the file with --include, or give the option in the lookup's arguments.").Of(diag.Withheld)
	}
	sections, err := configparser.Parse(strings.ReplaceAll(string(data), "\r\n", "\n"), configparser.Dialect{InlineComments: true})
	found := value.NewList()
	for _, each := range sections {
		for _, option := range each.Options {
			if each.Name != section || option.Name != key {
				continue
			}
			text := strings.Trim(strings.TrimSpace(option.Value), `"'`)
			if isPath && !strings.HasPrefix(text, "$") && !ospath.IsRooted(text) {
				text = filepath.Join(filepath.Dir(h.Control.Tree.Local(published)), text)
			}
			found.Append(value.Str(text))
		}
	}
	return found, err
}
