package accounts

import "krikri/modules/sdk"

type groupParams struct {
	Name      string `arg:"name,required" doc:"The group."`
	State     string `arg:"state" default:"present" choices:"absent,present" doc:"Whether it is to exist."`
	GID       *int   `arg:"gid" doc:"Its number."`
	System    bool   `arg:"system" default:"false" doc:"Give a new group a number from the system range."`
	Force     bool   `arg:"force" default:"false" doc:"Remove it even if it is a user's primary group."`
	Local     bool   `arg:"local" default:"false" doc:"Use libuser's tools, and count only /etc/group."`
	NonUnique bool   `arg:"non_unique" default:"false" doc:"Allow a number that another group has."`
	GIDMin    *int   `arg:"gid_min" doc:"The lowest number for a new group."`
	GIDMax    *int   `arg:"gid_max" doc:"The highest number for a new group."`
}

func groupModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "ansible.builtin.group", Doc: "Adds, renumbers and removes groups.", Check: true,
		Rules: sdk.Rules{RequiredIf: []sdk.RequiredIf{{Option: "non_unique", Equals: true, Needs: []string{"gid"}}}},
	}, runGroup)
}

func (p *groupParams) find(t *sdk.Task) (sdk.Group, bool) {
	if p.Local && rowOf("/etc/group", p.Name) == nil {
		return sdk.Group{}, false
	}
	return t.GroupByName(p.Name)
}

func (p *groupParams) validate(t *sdk.Task) error {
	switch {
	case !p.Local:
	case p.Force:
		return sdk.Failf("force is not a valid option for local, force=True and local=True are mutually exclusive")
	case p.GIDMin != nil || p.GIDMax != nil:
		return sdk.Failf("'%s' can not be used with 'local'", sdk.Pick(p.GIDMin != nil, "gid_min", "gid_max"))
	case p.GID != nil && p.State == "present":
		if other, taken := t.GroupByID(*p.GID); taken && other.Name != p.Name {
			return sdk.Failf("GID '%d' already exists with group '%s'", *p.GID, other.Name)
		}
	}
	return nil
}

func runGroup(t *sdk.Task, p *groupParams) (*sdk.Result, error) {
	if err := p.validate(t); err != nil {
		return nil, err
	}
	var tool string
	var o options
	group, exists := p.find(t)
	switch {
	case p.State == "absent" && exists:
		tool = "groupdel"
		o.addIf(p.Force, "-f")
	case p.State == "absent":
	case !exists:
		tool = "groupadd"
		o.addIf(p.System, "-r")
		addSet(&o, "-K", "GID_MIN=", p.GIDMin)
		addSet(&o, "-K", "GID_MAX=", p.GIDMax)
	case sdk.Or(p.GID, group.GID) != group.GID:
		tool = "groupmod"
	}
	if p.State == "present" {
		addSet(&o, "-g", "", p.GID)
		o.addIf(p.NonUnique, "-o")
	}
	result := sdk.Changed(tool != "")
	if t.Check && tool != "" && tool != "groupmod" {
		return result, nil
	}
	if tool != "" && onBusyBox(t, tool, "addgroup") {
		var err error
		if tool, o, err = p.forBusyBox(tool); err != nil {
			return nil, err
		}
	}
	if tool != "" {
		out, err := change(t, p.Local, tool, o, p.Name)
		if err != nil {
			return nil, err
		}
		if out.RC != 0 {
			return nil, sdk.Failf("%s", out.Stderr).With("name", p.Name)
		}
		noteOutput(result, out)
		group, exists = p.find(t)
	}
	if result.Set("name", p.Name).Set("state", p.State); exists {
		result.Set("system", p.System).Set("gid", group.GID)
	}
	return result, nil
}

func noteOutput(result *sdk.Result, out *sdk.Output) {
	if out.Stdout != "" {
		result.Set("stdout", out.Stdout)
	}
	if out.Stderr != "" {
		result.Set("stderr", out.Stderr)
	}
}
