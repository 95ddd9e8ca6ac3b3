package settings

import (
	"cmp"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

type timezoneParams struct {
	Name    string `arg:"name" doc:"The zone, such as Asia/Tokyo."`
	HWClock string `arg:"hwclock" aliases:"rtc" choices:"local,UTC" doc:"Which time the hardware clock keeps."`
}

const (
	zoneDir   = "/usr/share/zoneinfo/"
	localtime = "/etc/localtime"
)

// clock is one run of the module.
type clock struct {
	t    *sdk.Task
	root machine.Root
	did  []string
}

func timezoneModule(root machine.Root) *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "community.general.timezone", Check: true, Diff: true,
		Doc:   "Sets the time zone, through systemd if it runs. The hardware clock is tested against a stand-in for hwclock.",
		Rules: sdk.Rules{RequiredOneOf: [][]string{{"hwclock", "name"}}},
	}, func(t *sdk.Task, p *timezoneParams) (*sdk.Result, error) { return (&clock{t: t, root: root}).set(p) })
}

func (c *clock) set(p *timezoneParams) (*sdk.Result, error) {
	if p.Name != "" && (!filepath.IsLocal(p.Name) || !sdk.IsFile(string(c.root)+zoneDir+p.Name)) {
		return nil, sdk.Failf("Error message:\ngiven timezone \"%s\" is not available", p.Name)
	}
	r := new(sdk.Result)
	var before, after []any
	for _, setting := range []struct {
		key, have, want string
		apply           func(string) error
	}{
		{"name", c.zone(), p.Name, c.setZone},
		{"hwclock", sdk.Pick(strings.HasSuffix(c.root.Read("/etc/adjtime"), "LOCAL"), "local", "UTC"), p.HWClock, c.setHardware},
	} {
		if setting.want == "" {
			continue
		}
		before, after = append(before, setting.key, setting.have), append(after, setting.key, setting.want)
		if setting.have != setting.want {
			r.Changed = true
			if err := c.t.Change(func() error { return setting.apply(setting.want) }); err != nil {
				return nil, err
			}
		}
	}
	if c.did != nil {
		r.Set("msg", strings.Join(c.did, "\n"))
	}
	return r.Set("diff", sdk.DictOf("before", sdk.DictOf(before...), "after", sdk.DictOf(after...))), nil
}

// zone reads the zone from where systemd does, which spares starting its time service.
func (c *clock) zone() string {
	target, err := os.Readlink(string(c.root) + localtime)
	if _, name, ok := strings.Cut(target, "zoneinfo/"); ok {
		return name
	}
	if os.IsNotExist(err) {
		return "UTC"
	}
	named := cmp.Or(c.root.Read("/etc/timezone"), c.root.Variables("/etc/sysconfig/clock")["ZONE"])
	if named != "" && c.root.Read(zoneDir+named) == c.root.Read(localtime) {
		return named
	}
	return "n/a"
}

func (c *clock) execute(name string, args ...string) error {
	program, err := c.t.FindProgram(name)
	if err != nil {
		return err
	}
	argv := append([]string{program}, args...)
	c.did = append(c.did, "executed `"+strings.Join(argv, " ")+"`")
	_, err = c.t.Exec(sdk.Cmd{Argv: argv, MustSucceed: true})
	return err
}

// viaSystemd reports whether systemd's time service answers, which takes a message bus.
func (c *clock) viaSystemd() bool {
	if !c.root.BootedWithSystemd() {
		return false
	}
	out, err := c.t.Query(sdk.Command("timedatectl"))
	return err == nil && out.RC == 0
}

func (c *clock) setZone(name string) error {
	if c.viaSystemd() {
		return c.execute("timedatectl", "set-timezone", name)
	}
	path := string(c.root) + localtime
	draft := path + "." + rand.Text()
	if err := os.Symlink(zoneDir+name, draft); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		_ = os.Remove(draft) // the first error is the one to report
		return sdk.Failf("cannot replace %s: %s; if it is a mount point, set the zone outside the container", localtime, sdk.Strerror(err))
	}
	c.did = append(c.did, "linked "+localtime+" to "+zoneDir+name)
	if c.root.Exists("/etc/sysconfig/clock") {
		return c.assign("/etc/sysconfig/clock", "ZONE", `"`+name+`"`)
	}
	return c.root.WriteLines(c.t, "/etc/timezone", []string{name})
}

func (c *clock) setHardware(kept string) error {
	local := kept == "local"
	if c.viaSystemd() {
		return c.execute("timedatectl", "set-local-rtc", sdk.Pick(local, "yes", "no"))
	}
	if err := c.execute("hwclock", "--systohc", sdk.Pick(local, "--localtime", "--utc")); err != nil {
		return err
	}
	for _, file := range []string{"/etc/default/rcS", "/etc/sysconfig/clock"} {
		if c.root.Exists(file) {
			return c.assign(file, "UTC", sdk.Pick(local, "no", "yes"))
		}
	}
	return nil
}

// assign sets a variable in a file of shell assignments.
func (c *clock) assign(file, variable, value string) error {
	lines, err := c.root.Lines(file)
	if err != nil {
		return err
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, variable+"=") })
	return c.root.WriteLines(c.t, file, append(lines, variable+"="+value))
}
