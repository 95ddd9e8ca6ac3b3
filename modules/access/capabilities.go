package access

import (
	"slices"
	"strings"

	"krikri/modules/sdk"
)

type capabilitiesParams struct {
	Path       string `arg:"path,required" aliases:"key" doc:"The program."`
	Capability string `arg:"capability,required" aliases:"cap" doc:"The capability with its flags, such as cap_net_raw=ep. Spell it as getcap prints it, or it counts as a change each time."`
	State      string `arg:"state" default:"present" choices:"absent,present" doc:"Whether the program must have it."`
}

func capabilitiesModule() *sdk.Module {
	return sdk.New(sdk.Spec{Name: "community.general.capabilities", Doc: "Gives a program a Linux capability, with setcap.", Check: true}, capabilities)
}

// capability's flags start with their operator.
type capability struct{ name, flags string }

func parseCapabilities(clause string) (parsed []capability) {
	at := strings.IndexAny(clause+"=", "=+-")
	for name := range strings.SplitSeq(clause[:at], ",") {
		parsed = append(parsed, capability{name, clause[at:]})
	}
	return parsed
}

func capabilities(t *sdk.Task, p *capabilitiesParams) (*sdk.Result, error) {
	path, wanted := strings.TrimSpace(p.Path), parseCapabilities(strings.ToLower(strings.TrimSpace(p.Capability)))
	if p.State == "present" && wanted[0].flags == "" {
		return nil, sdk.Failf("Couldn't find operator (one of: ('=', '-', '+'))")
	}
	current, err := capabilitiesOf(t, path)
	if err != nil {
		return nil, err
	}
	next := slices.DeleteFunc(slices.Clone(current), func(c capability) bool {
		return slices.ContainsFunc(wanted, func(w capability) bool { return w.name == c.name })
	})
	r := sdk.Changed(len(next) < len(current))
	if p.State == "present" {
		next, r.Changed = append(next, wanted...), slices.ContainsFunc(wanted, func(w capability) bool { return !slices.Contains(current, w) })
	}
	if r.Changed && t.Check {
		return r.Msgf("capabilities changed"), nil
	} else if r.Set("state", p.State); !r.Changed {
		return r, nil
	}
	var clauses []string
	for _, c := range next {
		clauses = append(clauses, c.name+c.flags)
	}
	setcap, err := t.FindProgram("setcap")
	if err != nil {
		return nil, err
	}
	out, err := t.Exec(sdk.Command(setcap, strings.Join(clauses, " "), path))
	if err != nil {
		return nil, err
	} else if out.RC != 0 {
		return nil, sdk.Failf("Unable to set capabilities of %s", path).With("stdout", out.Stdout).With("stderr", out.Stderr)
	}
	return r.Msgf("capabilities changed").Set("stdout", out.Stdout), nil
}

func capabilitiesOf(t *sdk.Task, path string) (current []capability, err error) {
	getcap, err := t.FindProgram("getcap")
	if err != nil {
		return nil, err
	}
	out, err := t.Query(sdk.Command(getcap, "-v", path))
	if err != nil {
		return nil, err
	}
	listed := strings.TrimSpace(strings.TrimPrefix(out.Stdout, path))
	if out.RC != 0 || out.Stderr != "" || strings.HasPrefix(listed, "(") {
		return nil, sdk.Failf("Unable to get capabilities of %s", path).With("stdout", strings.TrimSpace(out.Stdout)).With("stderr", out.Stderr)
	}
	for clause := range strings.FieldsSeq(listed) {
		if clause != "=" && !strings.HasPrefix(clause, "[") {
			current = append(current, parseCapabilities(clause)...)
		}
	}
	return current, nil
}
