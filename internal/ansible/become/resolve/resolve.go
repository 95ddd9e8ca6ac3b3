// Package resolve reads Ansible's become_method, become_exe and become_flags. Together they
// make a command line such as "sudo -i" or "sudo su -", which the package turns into a
// [become.Way] that an agent can follow, or else refuses. The agent applies this to each task,
// and the publisher to those whose settings it can foresee.
package resolve

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/ansible/become"
	"krikri/internal/ansible/fqcn"
	"krikri/internal/diag"
	"krikri/internal/py/shlex"
)

// Way returns the way that a task's settings ask for, and the setting that names the
// user. read returns the text of a setting, which is empty if it is not set.
func Way(read func(become.Setting) string) (way become.Way, user become.Setting, err *diag.Error) {
	written := cmp.Or(read(become.MethodSetting), "sudo")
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
	if dir := read(become.ChdirSetting); dir != "" && method == "sudo" {
		return way, user, diag.Errorf(diag.Pos{}, "cannot use sudo's chdir, which is %q: the agent does not change folder as it changes user", dir).
			WithHelp("Give the command a chdir argument, or use become_flags -i to start in the user's home.")
	}
	way, err = parse(method, read(become.SettingOf(family, "exe")), read(become.SettingOf(family, "flags")))
	return way, become.SettingOf(family, "user"), err
}

// parse reads the command line that a method makes of become_exe and become_flags.
func parse(method, exe, flags string) (become.Way, *diag.Error) {
	badExe := diag.Errorf(diag.Pos{}, "cannot use become_exe %q with become_method %s: the agent changes user itself, and runs no other program for it", exe, method).
		WithHelp("Drop become_exe. \"sudo su -\" works too, and gives a login.")
	program := strings.Replace(method, "sudosu", "sudo", 1)
	exeWords, err := shlex.Split(cmp.Or(exe, program))
	if err != nil || len(exeWords) == 0 {
		return become.Way{}, badExe
	}
	flagWords, err := shlex.Split(flags)
	if err != nil {
		return become.Way{}, diag.Errorf(diag.Pos{}, "cannot read become_flags %q: %v", flags, err)
	}
	words := slices.Concat(exeWords, flagWords)
	if method == "sudosu" {
		words = append(words, "su", "-l")
	}

	first := programName(words[0])
	su := slices.IndexFunc(words, func(word string) bool { return programName(word) == "su" })
	way := become.Way{Tool: become.NoTool, Su: su >= 0}
	switch {
	case first == "doas" && method == "doas" && !way.Su:
		return become.Way{Tool: become.Doas}, checkDoasFlags(words[1:])
	case method == "doas", method == "su" && !way.Su, first != "sudo" && first != "su":
		return become.Way{}, badExe
	case !way.Su:
		way.Tool = become.Sudo
		// Ansible's own flags are -H -S -n.
		way.SetHome = flags == ""
		refusal := readSudoFlags(&way, words[1:])
		return way, refusal
	case first == "sudo":
		way.Tool = become.Sudo
		if refusal := readSudoFlags(&way, words[1:su]); refusal != nil {
			return way, refusal
		}
	}
	refusal := readSuFlags(&way, words[su+1:])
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
