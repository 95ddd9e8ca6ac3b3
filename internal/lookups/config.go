package lookups

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/diag"
	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

// A pluginOption is an option of one of Ansible's own plugins.
type pluginOption struct {
	// variables lists those that set it, of which the first that is defined counts.
	variables []string
	// setting is its name in the configuration, if it has one. fallback is its default.
	setting  string
	fallback value.Value
	isNumber bool
}

// pluginOptions holds the options that the config lookup can read, by the plugin's type and name.
var pluginOptions = map[string]map[string]pluginOption{
	"connection ssh": {
		"host":             {variables: []string{"ansible_ssh_host", "ansible_host"}, fallback: value.None},
		"port":             {variables: []string{"ansible_ssh_port", "ansible_port"}, setting: "DEFAULT_REMOTE_PORT", fallback: value.None, isNumber: true},
		"remote_user":      {variables: []string{"ansible_ssh_user", "ansible_user"}, setting: "DEFAULT_REMOTE_USER", fallback: value.None},
		"private_key_file": {variables: []string{"ansible_ssh_private_key_file", "ansible_private_key_file"}, setting: "DEFAULT_PRIVATE_KEY_FILE", fallback: value.None},
		"timeout":          {variables: []string{"ansible_ssh_timeout"}, setting: "DEFAULT_TIMEOUT", fallback: value.Int(10), isNumber: true},
	},
	"shell sh": {
		"remote_tmp": {variables: []string{"ansible_remote_tmp"}, setting: "REMOTE_TMP", fallback: value.Str("~/.ansible/tmp")},
	},
	"become sudo": {
		"become_user":  {variables: []string{"ansible_sudo_user", "ansible_become_user"}, setting: "DEFAULT_BECOME_USER", fallback: value.Str("root")},
		"become_exe":   {variables: []string{"ansible_sudo_exe", "ansible_become_exe"}, setting: "DEFAULT_BECOME_EXE", fallback: value.Str("sudo")},
		"become_flags": {variables: []string{"ansible_sudo_flags", "ansible_become_flags"}, setting: "DEFAULT_BECOME_FLAGS", fallback: value.Str("-H -S -n")},
	},
}

func config(c *call) (values []value.Value, err error) {
	onMissing := strings.ToLower(c.text("on_missing", "error"))
	if !slices.Contains([]string{"error", "warn", "skip"}, onMissing) {
		c.invalid("on_missing", "error, warn or skip", value.Str(onMissing))
	}
	kind := c.text("plugin_type", "")
	plugin := fqcn.Short(c.text("plugin_name", ""))
	if (kind == "") != (plugin == "") {
		return nil, errors.New("Both plugin_type and plugin_name are required, cannot use one without the other.")
	}
	for _, term := range c.Terms {
		name := value.Text(term)
		if term.Type() != "str" {
			return nil, fmt.Errorf("Invalid setting identifier, %s is not a string.", name)
		}
		v, found := c.Config(name)
		origin := value.None
		if plugin != "" {
			if v, origin, err = pluginSetting(c, kind+" "+plugin, name); err != nil {
				return nil, err
			}
			found = true
		}
		switch {
		case found && c.flag("show_origin", false):
			values = append(values, value.NewList(v, origin))
		case found:
			values = append(values, v)
		case onMissing == "error":
			return nil, fmt.Errorf("Setting '%s' does not exist.", name)
		case onMissing == "warn":
			c.Warn(&diag.Error{Msg: "Skipping, did not find setting '" + name + "'."}, false)
		}
	}
	return values, nil
}

// pluginSetting returns the value of a plugin's option, and where that comes from.
func pluginSetting(c *call, plugin, name string) (v, origin value.Value, err error) {
	option, isKnown := pluginOptions[plugin][name]
	if !isKnown {
		return nil, nil, fmt.Errorf("cannot read the option '%s' of the plugin '%s': read its variable instead", name, plugin)
	}
	v, source, err := option.find(c)
	if err == nil && option.isNumber && !value.IsNone(v) {
		v, err = py.ToInt(v)
	}
	return v, value.Str(source), err
}

func (o pluginOption) find(c *call) (v value.Value, source string, err error) {
	for _, name := range o.variables {
		if v, defined, err := c.Variable(name); defined || err != nil {
			return v, "var: " + name, err
		}
	}
	if v, _ := c.Config(o.setting); value.Truth(v) && !value.Equal(v, o.fallback) {
		return v, "configuration", nil
	}
	return o.fallback, "default", nil
}
