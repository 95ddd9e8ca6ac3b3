// Package become describes how an agent changes user, and names the settings that say so.
// The module SDK imports it, so it needs no library: the package resolve reads the settings.
package become

import (
	"slices"
	"strings"
)

// A Tool is a program that changes user, and whose effect the agent has without running it.
type Tool uint8

// The tools.
const (
	Sudo Tool = iota
	Doas
	// NoTool is a plain login, or su by itself.
	NoTool
)

// A Way says how a user is reached. The zero value is sudo with no flags, run by the
// agent's own user. Ways can be compared.
type Way struct {
	// From is the user whom Ansible would have logged in as. Empty means the agent's own.
	From string
	// Remote is set if Ansible would have logged in at all, as it does unless the connection is local.
	Remote bool
	Tool   Tool
	// Login, SetHome and KeepAll are sudo's -i, -H and -E. Keep holds the names that
	// --preserve-env lists, with commas.
	Login, SetHome, KeepAll bool
	Keep                    string
	// Su is set if su follows the tool. SuLogin, SuKeepAll and SuShell are its -l, -m and -s.
	Su, SuLogin, SuKeepAll bool
	SuShell                string
}

// IsLogin reports whether the user's shell reads its profile, and starts in the user's home.
func (w Way) IsLogin() bool { return w.Login || w.SuLogin }

// UsesShell reports whether a module is started by the user's shell.
func (w Way) UsesShell() bool { return w.Login || w.Su }

// A Setting is one option of a method, with its sources, the strongest first.
type Setting struct {
	Vars []string
	// Keyword is the name of a task's keyword, and Config that of a setting of ansible.cfg.
	// Either may be empty.
	Keyword, Config string
}

// SettingOf returns an option of a method: user, exe or flags.
func SettingOf(method, option string) Setting {
	return Setting{
		Vars:    []string{"ansible_" + method + "_" + option, "ansible_become_" + option},
		Keyword: "become_" + option,
		Config:  strings.ToUpper(method + "_" + option),
	}
}

// The settings that no method has a name of its own for.
var (
	MethodSetting = Setting{Vars: []string{"ansible_become_method"}, Keyword: "become_method"}
	ChdirSetting  = Setting{Vars: []string{"ansible_sudo_chdir"}, Config: "SUDO_CHDIR"}
)

// Vars lists the variables that the settings come from.
func Vars() []string {
	names := slices.Concat(MethodSetting.Vars, ChdirSetting.Vars)
	for _, method := range []string{"sudo", "su", "doas"} {
		for _, option := range []string{"user", "exe", "flags"} {
			names = append(names, SettingOf(method, option).Vars...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
