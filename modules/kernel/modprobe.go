package kernel

import (
	"path/filepath"
	"slices"
	"strings"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

type modprobeParams struct {
	Name       string `arg:"name,required" doc:"The kernel module."`
	State      string `arg:"state" default:"present" choices:"absent,present" doc:"Whether it is loaded."`
	Params     string `arg:"params" default:"" doc:"The parameters that it is loaded with."`
	Persistent string `arg:"persistent" default:"disabled" choices:"disabled,absent,present" doc:"Whether /etc/modules-load.d and /etc/modprobe.d load it at boot; disabled leaves them alone."`
}

func modprobeModule(root machine.Root) *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "community.general.modprobe", Check: true,
		Doc: "Loads or unloads a kernel module. It is tested against a stand-in for modprobe, not a real kernel.",
	}, func(t *sdk.Task, p *modprobeParams) (*sdk.Result, error) {
		r := new(sdk.Result).Set("name", p.Name).Set("params", p.Params).Set("state", p.State)
		if p.Name == "" || p.Name[0] == '-' || strings.ContainsAny(p.Name, "/ \n") {
			return nil, r.Failf("cannot use %q as a kernel module; give its name, such as br_netfilter", p.Name)
		}
		if err := p.load(t, root, r); err != nil || p.Persistent == "disabled" {
			return r, err
		}
		var options []string
		for param := range strings.FieldsSeq(p.Params) {
			options = append(options, "options "+p.Name+" "+param)
		}
		if err := p.persist(t, root, r, "/etc/modules-load.d", []string{p.Name}, []string{p.Name}); err != nil {
			return nil, err
		}
		return r, p.persist(t, root, r, "/etc/modprobe.d", []string{"options", p.Name}, options)
	})
}

// loaded reports whether the kernel has the module, loaded or built in.
func (p *modprobeParams) loaded(root machine.Root) bool {
	name := strings.ReplaceAll(p.Name, "-", "_")
	builtin := root.Read("/lib/modules/" + root.Read("/proc/sys/kernel/osrelease") + "/modules.builtin")
	return strings.Contains("\n"+root.Read("/proc/modules"), "\n"+name+" ") ||
		strings.Contains(strings.ReplaceAll(builtin, "-", "_")+"\n", "/"+name+".ko\n")
}

func (p *modprobeParams) load(t *sdk.Task, root machine.Root, r *sdk.Result) error {
	program, err := t.FindProgram("modprobe")
	present := p.State == "present"
	if err != nil || p.loaded(root) == present {
		return err
	}
	params, err := sdk.SplitWords(p.Params)
	if err != nil {
		return r.Failf("cannot split the params %q: %s; close each quote", p.Params, err)
	}
	args := sdk.Pick(present, append([]string{p.Name}, params...), []string{"-r", p.Name})
	start := sdk.Pick(t.Check, []string{program, "-n"}, []string{program})
	out, err := sdk.Pick(t.Check, t.Query, t.Exec)(sdk.Command(append(start, args...)...))
	if err != nil {
		return err
	}
	if out.RC != 0 {
		return r.Failf("%s", out.Stderr).With("rc", out.RC).With("stdout", out.Stdout).With("stderr", out.Stderr)
	}
	r.Changed = t.Check || !present || p.loaded(root) // an alias, or an install command, may load nothing by this name
	if !r.Changed && out.Stderr != "" {
		t.Warnf("%s", out.Stderr)
	}
	return nil
}

// persist makes want the only lines in a folder that begin with the words of
// key. Others are commented out, and the wanted ones go in the module's own file.
func (p *modprobeParams) persist(t *sdk.Task, root machine.Root, r *sdk.Result, dir string, key, want []string) error {
	if p.Persistent == "absent" {
		want = nil
	}
	own := filepath.Join(dir, p.Name+".conf")
	var have []string
	edited := map[string][]string{}
	for _, name := range root.List(dir) {
		path := filepath.Join(dir, name)
		if !strings.HasSuffix(name, ".conf") {
			continue
		}
		lines, err := root.Lines(path)
		if err != nil {
			return err
		}
		var kept []string
		found := len(have)
		for _, line := range lines {
			code, _, _ := strings.Cut(line, "#")
			words := strings.Fields(code)
			if len(words) < len(key) || !slices.Equal(words[:len(key)], key) {
				kept = append(kept, line)
				continue
			}
			if len(words) == len(key) {
				have = append(have, strings.Join(key, " "))
			}
			for _, word := range words[len(key):] {
				have = append(have, strings.Join(key, " ")+" "+word)
			}
			if path != own || want == nil {
				kept = append(kept, "#"+line)
			}
		}
		if len(have) > found || path == own && want != nil {
			edited[path] = kept
		}
	}
	set := func(lines []string) []string { return slices.Compact(slices.Sorted(slices.Values(lines))) }
	if slices.Equal(set(have), set(want)) {
		return nil
	}
	if want != nil {
		edited[own] = append(edited[own], want...)
	}
	r.Changed = true
	return t.Change(func() error {
		for path, lines := range edited {
			if err := root.WriteLines(t, path, lines); err != nil {
				return err
			}
		}
		return nil
	})
}
