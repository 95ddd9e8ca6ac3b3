package selinux

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

type booleanParams struct {
	Name        string `arg:"name,required" doc:"The boolean."`
	State       bool   `arg:"state,required" doc:"Its value."`
	Persistent  bool   `arg:"persistent" default:"false" doc:"Store the value in the policy, with setsebool."`
	IgnoreState bool   `arg:"ignore_selinux_state" default:"false" doc:"Go on if SELinux is disabled, as it seems to be in a chroot."`
}

func sebooleanModule(root machine.Root) *sdk.Module {
	spec := sdk.Spec{
		Name: "ansible.posix.seboolean", Check: true,
		Doc: "Sets an SELinux boolean. It is tested on a real policy store and on the files that it writes, not on a kernel with SELinux.",
	}
	return sdk.New(spec, func(t *sdk.Task, p *booleanParams) (*sdk.Result, error) {
		enabled := runningState(root) != "disabled"
		if !enabled && !p.IgnoreState {
			return nil, sdk.Failf("SELinux is disabled on this host.")
		}
		result := sdk.Changed(false).Set("name", p.Name).Set("persistent", p.Persistent).Set("state", p.State)
		policyDir := configDir + "/" + systemPolicy(root)
		name := p.Name
		renamed, _ := root.Lines(policyDir + "/booleans.subs_dist") // most policies have none
		for _, line := range renamed {
			if pair := strings.Fields(line); len(pair) == 2 && pair[0] == p.Name {
				name = pair[1]
			}
		}
		var err error
		if p.Persistent {
			result.Changed, err = persist(t, string(root)+policyDir, name, p.State)
		} else if enabled {
			result.Changed, err = activate(t, root, name, p.State)
		}
		return result, err
	})
}

func activate(t *sdk.Task, root machine.Root, name string, on bool) (changed bool, err error) {
	current := root.Read(kernelDir + "/booleans/" + name)
	if current == "" || strings.Contains(name, "/") {
		return false, sdk.Failf("Failed to determine current state for boolean %s", name)
	}
	if (current[0] == '1') == on {
		return false, nil
	}
	if err = tellKernel(t, root, "booleans/"+name, on); err == nil {
		err = tellKernel(t, root, "commit_pending_bools", true)
	}
	if err != nil {
		return false, sdk.Failf("Failed to set boolean %s to %s", name, sdk.Repr(on)).Because(err)
	}
	return true, nil
}

func persist(t *sdk.Task, policyDir, name string, on bool) (changed bool, err error) {
	versions := sdk.Glob(policyDir + "/policy/policy.[0-9]*")
	if len(versions) == 0 {
		return false, sdk.Failf("cannot store the boolean %q: there is no policy in %s. Install the SELinux policy's package", name, policyDir)
	}
	policy, err := sdk.ReadFile(slices.MaxFunc(versions, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }))
	if err != nil {
		return false, err
	}
	current, defined := compiledBoolean(policy, name)
	if !defined {
		return false, sdk.Failf("SELinux boolean %s is not defined in persistent policy", name)
	}
	if current == on || t.Check {
		return current != on, nil
	}
	program, err := t.FindProgram("setsebool")
	if err == nil {
		_, err = t.Exec(sdk.Cmd{Argv: []string{program, "-P", name, sdk.Pick(on, "1", "0")}, MustSucceed: true})
	}
	return true, err
}

// compiledBoolean finds the value that a boolean has at boot. A compiled policy
// holds it as little-endian words: the value, the length of the name, then the name.
func compiledBoolean(policy []byte, name string) (on, defined bool) {
	for state := range uint32(2) {
		entry := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, state), uint32(len(name)))
		if name != "" && bytes.Contains(policy, append(entry, name...)) {
			return state == 1, true
		}
	}
	return false, false
}
