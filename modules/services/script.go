package services

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

// script is a service of System V init or of OpenRC.
type script struct {
	t                        *sdk.Task
	root                     machine.Root
	name, arguments, pattern string
}

func (s script) path() string { return string(s.root) + "/etc/init.d/" + s.name }

// cmd calls the script through the host's wrapper, which gives it a clean environment.
func (s script) cmd(verb string) (sdk.Cmd, error) {
	extra, err := sdk.SplitWords(s.arguments)
	argv := []string{s.path(), verb}
	for _, wrapper := range []string{"service", "rc-service"} {
		if path, err := s.t.FindProgram(wrapper); err == nil && s.root == "" {
			argv = []string{path, s.name, verb}
		}
	}
	return sdk.Command(append(argv, extra...)...), err
}

// running looks for pattern among the processes, or else asks the script.
func (s script) running() (bool, error) {
	if s.pattern != "" {
		return slices.ContainsFunc(s.root.List("/proc"), func(pid string) bool {
			return pid[0] <= '9' && strings.Contains(strings.ReplaceAll(s.root.Read("/proc/"+pid+"/cmdline"), "\x00", " "), s.pattern)
		}), nil
	}
	c, err := s.cmd("status")
	if err != nil {
		return false, err
	}
	out, err := s.t.Query(c)
	if err != nil || out.RC != 0 {
		return false, err
	}
	// Some scripts exit with 0 whatever they have to say.
	said := strings.ReplaceAll(strings.ToLower(out.Stdout), strings.ToLower(s.name), "")
	return strings.Count(said, "\n") > 1 ||
		!slices.ContainsFunc([]string{"stop", "is dead", "dead but", "not running", "crashed"}, func(word string) bool { return strings.Contains(said, word) }), nil
}

// perform runs verbs in turn, with a pause between them, up to the first that fails.
func (s script) perform(pause time.Duration, verbs ...string) (verb string, out *sdk.Output, err error) {
	out = new(sdk.Output)
	for i := 0; i < len(verbs) && !s.t.Check && out.RC == 0; i++ {
		if i > 0 {
			if err := s.t.Sleep(pause); err != nil {
				return "", nil, err
			}
		}
		verb = verbs[i]
		c, err := s.cmd(verb)
		if err == nil {
			out, err = s.t.Exec(c)
		}
		if err != nil {
			return "", nil, err
		}
	}
	return verb, out, nil
}

// startsIn reports whether a script has a start link in a runlevel, which may be a wildcard.
func startsIn(root machine.Root, name, runlevel string) bool {
	return slices.ContainsFunc([]string{"/etc/rc", "/etc/init.d/rc"}, func(base string) bool {
		links, _ := filepath.Glob(string(root) + base + runlevel + ".d/S??" + name)
		return len(links) > 0
	})
}

// setBoot makes or removes the start links, in the given runlevels or in the script's own.
func (s script) setBoot(enabled bool, runlevels []string) (*sdk.Output, error) {
	var commands [][]string
	switch {
	case s.t.Check:
	case s.t.HasProgram("update-rc.d"):
		commands = [][]string{{"update-rc.d", s.name, "defaults"}, append([]string{"update-rc.d", s.name, sdk.Pick(enabled, "enable", "disable")}, runlevels...)}
	case s.t.HasProgram("chkconfig"):
		commands = [][]string{{"chkconfig", "--add", s.name}, {"chkconfig", s.name, sdk.Pick(enabled, "on", "off")}}
		if len(runlevels) > 0 {
			commands[1] = slices.Insert(commands[1], 1, "--level", strings.Join(runlevels, ""))
		}
	case s.t.HasProgram("insserv"):
		commands = [][]string{{"insserv", sdk.Pick(enabled, "-d", "-r"), s.name}}
	default:
		return nil, sdk.Failf("cannot change whether %q starts at boot: the host has none of update-rc.d, chkconfig and insserv", s.name)
	}
	out := new(sdk.Output)
	for _, argv := range commands {
		path, err := s.t.FindProgram(argv[0])
		if err != nil {
			return nil, err
		}
		if out, err = s.t.Exec(sdk.Cmd{Argv: append([]string{path}, argv[1:]...), MustSucceed: true}); err != nil {
			return nil, err
		}
	}
	return out, nil
}
