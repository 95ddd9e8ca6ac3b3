package kernel

import (
	"slices"
	"strings"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

type sysctlParams struct {
	Name         string `arg:"name,required" aliases:"key" doc:"The setting, such as net.ipv4.ip_forward."`
	Value        string `arg:"value" aliases:"val" doc:"Its value. Words such as yes and off become 1 and 0."`
	State        string `arg:"state" default:"present" choices:"present,absent" doc:"Whether the file has the setting."`
	Reload       bool   `arg:"reload" default:"true" doc:"Load the file if it changed, or if the kernel has another value."`
	Set          bool   `arg:"sysctl_set" default:"false" doc:"Give the kernel the value before writing the file."`
	IgnoreErrors bool   `arg:"ignoreerrors" default:"false" doc:"Let settings that the kernel lacks pass."`
	File         string `arg:"sysctl_file,path" default:"/etc/sysctl.conf" doc:"The file that keeps the setting."`
}

func sysctlModule(root machine.Root) *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "ansible.posix.sysctl", Doc: "Keeps a kernel setting in a file, and loads it.", Check: true,
		Rules: sdk.Rules{RequiredIf: []sdk.RequiredIf{{Option: "state", Equals: "present", Needs: []string{"value"}}}},
	}, func(t *sdk.Task, p *sysctlParams) (*sdk.Result, error) { return p.run(t, root) })
}

func (p *sysctlParams) run(t *sdk.Task, root machine.Root) (*sdk.Result, error) {
	present := p.State == "present"
	given, _ := t.Args().Get("value")
	switch {
	case p.Name == "":
		return nil, sdk.Failf("name cannot be blank")
	case present && given == sdk.None:
		return nil, sdk.Failf("value cannot be None")
	case present && p.Value == "":
		return nil, sdk.Failf("value cannot be blank")
	}
	p.Name, p.Value = strings.TrimSpace(p.Name), sysctlValue(p.Value)
	if strings.ContainsAny(p.Name, "=\n") || strings.Contains(p.Value, "\n") {
		return nil, sdk.Failf("cannot keep %q as one line of %s; give one setting a task", p.Name+"="+p.Value, p.File)
	}
	lines, err := root.Lines(p.File)
	if err != nil {
		return nil, err
	}
	lines, rewrite := p.edit(lines)
	stale := present && !slices.Equal(strings.Fields(root.Read(procPath(p.Name))), strings.Fields(p.Value))
	r := sdk.Changed(rewrite || stale && (p.Reload || p.Set))
	if !r.Changed || t.Check {
		return r, nil
	}
	if stale && p.Set {
		if err := p.sysctl(t, "setting "+p.Name+" failed", "-w", p.Name+"="+p.Value); err != nil {
			return nil, err
		}
	}
	if rewrite {
		if err := root.WriteLines(t, p.File, lines); err != nil {
			return nil, err
		}
	}
	if p.Reload {
		return r, p.sysctl(t, "Failed to reload sysctl", "-p", p.File)
	}
	return r, nil
}

func sysctlValue(text string) string {
	switch strings.ToLower(text) {
	case "y", "yes", "on", "true", "t":
		return "1"
	case "n", "no", "off", "false", "f":
		return "0"
	}
	return strings.TrimSpace(text)
}

// procPath is where the kernel shows a setting. In a dotted name a slash stands for a dot.
func procPath(name string) string {
	if i := strings.IndexAny(name, "./"); i >= 0 && name[i] == '.' {
		name = strings.NewReplacer(".", "/", "/", ".").Replace(name)
	}
	return "/proc/sys/" + name
}

// edit returns the file's new lines, and whether they give the setting another value.
func (p *sysctlParams) edit(lines []string) (edited []string, differs bool) {
	present, found, last := p.State == "present", false, ""
	for _, line := range lines {
		line = strings.TrimSpace(line)
		name, value, assigns := strings.Cut(line, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		switch {
		case !assigns || line[0] == '#' || line[0] == ';':
			edited = append(edited, line)
		case name != p.Name:
			edited = append(edited, name+"="+value)
		default:
			if present && !found {
				edited = append(edited, name+"="+p.Value)
			}
			found, last = true, value
		}
	}
	if present && !found {
		edited = append(edited, p.Name+"="+p.Value)
	}
	return edited, found != present || present && last != p.Value
}

func (p *sysctlParams) sysctl(t *sdk.Task, failure string, args ...string) error {
	program, err := t.FindProgram("sysctl")
	if err != nil {
		return err
	}
	if p.IgnoreErrors {
		args = slices.Insert(args, 0, "-e")
	}
	out, err := t.Exec(machine.Untranslated(slices.Insert(args, 0, program)...))
	if err != nil {
		return err
	}
	refused := out.RC != 0
	for line := range strings.SplitSeq(out.Stderr, "\n") { // some versions exit with 0 all the same
		refused = refused || strings.HasPrefix(line, `sysctl: setting key "`) &&
			(strings.HasSuffix(line, ": Invalid argument") || strings.HasSuffix(line, ": Read-only file system"))
	}
	if refused {
		return sdk.Failf("%s: %s%s", failure, out.Stdout, out.Stderr)
	}
	return nil
}
