// Package become reads Ansible's become_method, become_exe and become_flags. Together they
// make a command line such as "sudo -i" or "sudo su -", which the package turns into a
// [Way] that an agent can follow, or else refuses. The agent applies this to each task,
// and the publisher to those whose settings it can foresee.
package become

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/diag"
	"krikri/internal/py/shlex"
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
	Tool Tool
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

// settingOf returns an option of a method: user, exe or flags.
func settingOf(method, option string) Setting {
	return Setting{
		Vars:    []string{"ansible_" + method + "_" + option, "ansible_become_" + option},
		Keyword: "become_" + option,
		Config:  strings.ToUpper(method + "_" + option),
	}
}

var (
	methodSetting = Setting{Vars: []string{"ansible_become_method"}, Keyword: "become_method"}
	chdirSetting  = Setting{Vars: []string{"ansible_sudo_chdir"}, Config: "SUDO_CHDIR"}
)

// Vars lists the variables that Resolve may read.
func Vars() []string {
	names := slices.Concat(methodSetting.Vars, chdirSetting.Vars)
	for _, method := range []string{"sudo", "su", "doas"} {
		for _, option := range []string{"user", "exe", "flags"} {
			names = append(names, settingOf(method, option).Vars...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Resolve returns the way that a task's settings ask for, and the setting that names the
// user. read returns the text of a setting, which is empty if it is not set.
func Resolve(read func(Setting) string) (way Way, user Setting, err *diag.Error) {
	written := cmp.Or(read(methodSetting), "sudo")
	method := strings.TrimPrefix(fqcn.Short(written), "community.general.")
	family := method
	switch method {
	case "sudo", "su", "doas":
	case "sudosu":
		family = "sudo"
	default:
		return way, user, diag.Errorf(diag.Pos{}, "cannot use become_method %q: the agent changes user only as sudo, su, sudosu and doas do", written).
			WithHelp("The agent is root, and needs no other tool: set become_method to sudo.")
	}
	if dir := read(chdirSetting); dir != "" && method == "sudo" {
		return way, user, diag.Errorf(diag.Pos{}, "cannot use sudo's chdir, which is %q: the agent does not change folder as it changes user", dir).
			WithHelp("Give the command a chdir argument, or use become_flags -i to start in the user's home.")
	}
	way, err = parse(method, read(settingOf(family, "exe")), read(settingOf(family, "flags")))
	return way, settingOf(family, "user"), err
}

// parse reads the command line that a method makes of become_exe and become_flags.
func parse(method, exe, flags string) (Way, *diag.Error) {
	badExe := diag.Errorf(diag.Pos{}, "cannot use become_exe %q with become_method %s: the agent changes user itself, and runs no other program for it", exe, method).
		WithHelp("Drop become_exe. \"sudo su -\" works too, and gives a login.")
	program := strings.Replace(method, "sudosu", "sudo", 1)
	exeWords, err := shlex.Split(cmp.Or(exe, program))
	if err != nil || len(exeWords) == 0 {
		return Way{}, badExe
	}
	flagWords, err := shlex.Split(flags)
	if err != nil {
		return Way{}, diag.Errorf(diag.Pos{}, "cannot read become_flags %q: %v", flags, err)
	}
	words := slices.Concat(exeWords, flagWords)
	if method == "sudosu" {
		words = append(words, "su", "-l")
	}

	first := programName(words[0])
	su := slices.IndexFunc(words, func(word string) bool { return programName(word) == "su" })
	way := Way{Tool: NoTool, Su: su >= 0}
	switch {
	case first == "doas" && method == "doas" && !way.Su:
		return Way{Tool: Doas}, checkDoasFlags(words[1:])
	case method == "doas", method == "su" && !way.Su, first != "sudo" && first != "su":
		return Way{}, badExe
	case !way.Su:
		way.Tool = Sudo
		// Ansible's own flags are -H -S -n.
		way.SetHome = flags == ""
		refusal := way.readSudoFlags(words[1:])
		return way, refusal
	case first == "sudo":
		way.Tool = Sudo
		if refusal := way.readSudoFlags(words[1:su]); refusal != nil {
			return way, refusal
		}
	}
	refusal := way.readSuFlags(words[su+1:])
	return way, refusal
}

// programName returns which of the system's programs a word names. It is empty for a path
// in any other folder, which may be a wrapper that does anything.
func programName(word string) string {
	dir, name := filepath.Split(word)
	if !slices.Contains([]string{"", "/bin/", "/usr/bin/", "/usr/local/bin/", "/run/wrappers/bin/"}, dir) {
		return ""
	}
	// Ubuntu installs its two implementations under these names.
	if name == "sudo.ws" || name == "sudo-rs" {
		return "sudo"
	}
	return name
}
