package selinux

import (
	"fmt"
	"slices"
	"strings"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

type selinuxParams struct {
	Policy       *string `arg:"policy" doc:"The policy, such as targeted. Only state disabled needs none."`
	State        string  `arg:"state,required" choices:"enforcing,permissive,disabled" doc:"The mode. To or from disabled it takes a reboot, which reboot_required tells."`
	ConfigFile   string  `arg:"configfile" aliases:"conf,file" default:"/etc/selinux/config" doc:"The file that holds both for the next boot."`
	UpdateKernel bool    `arg:"update_kernel_param" default:"false" doc:"Also add or remove the kernel's argument selinux=0, if the host has grubby."`
}

func selinuxModule(root machine.Root) *sdk.Module {
	spec := sdk.Spec{
		Name: "ansible.posix.selinux", Check: true,
		Doc: "Sets SELinux's mode and policy, now and for later boots. It is tested on the files that it writes and the commands that it issues, not on a kernel with SELinux.",
	}
	return sdk.New(spec, func(t *sdk.Task, p *selinuxParams) (*sdk.Result, error) {
		return (&modeChange{selinuxParams: p, t: t, root: root}).run()
	})
}

type modeChange struct {
	*selinuxParams
	t    *sdk.Task
	root machine.Root
	said []string // a sentence for each change
}

func (c *modeChange) notef(format string, args ...any) {
	c.said = append(c.said, fmt.Sprintf(format, args...))
}

func (c *modeChange) run() (*sdk.Result, error) {
	if !sdk.IsFile(string(c.root) + c.ConfigFile) {
		return nil, sdk.Failf("Unable to find file %s", c.ConfigFile).With("details", "Please install SELinux-policy package, if this package is not installed previously.")
	}
	lines, err := c.root.Lines(c.ConfigFile)
	if err != nil {
		return nil, err
	}
	storedState, storedPolicy := stored(lines, "SELINUX"), stored(lines, "SELINUXTYPE")
	if sdk.Or(c.Policy, "") == "" {
		if c.State != "disabled" {
			return nil, sdk.Failf("Policy is required if state is not 'disabled'")
		}
		c.Policy = storedPolicy
	}
	booted, err := c.bootState()
	if err != nil {
		return nil, err
	}
	policy := sdk.Or(c.Policy, "None")
	if running := systemPolicy(c.root); running != policy {
		c.notef("Running SELinux policy changed from '%s' to '%s'", running, policy)
	}
	newPolicy, newState := sdk.Or(storedPolicy, "None") != policy, sdk.Or(storedState, "") != c.State
	if c.t.Check && (newPolicy || c.said != nil) {
		return sdk.Changed(true), nil
	}
	if newPolicy {
		if !sdk.Exists(string(c.root) + configDir + "/" + policy + "/policy") {
			return nil, sdk.Failf("Policy %s does not exist in /etc/selinux/", policy)
		}
		lines = store(lines, "SELINUXTYPE", policy)
		c.notef("SELinux policy configuration in '%s' changed from '%s' to '%s'", c.ConfigFile, sdk.Or(storedPolicy, "None"), policy)
	}
	switched, reboot, err := c.switchMode()
	if err != nil {
		return nil, err
	}
	if newState {
		lines = store(lines, "SELINUX", c.State)
		c.notef("Config SELinux state changed from '%s' to '%s'", sdk.Or(storedState, "None"), c.State)
	}
	if (newPolicy || newState) && !c.t.Check {
		if err := c.root.WriteLines(c.t, c.ConfigFile, lines); err != nil {
			return nil, err
		}
	}
	if err := c.setBootState(booted); err != nil {
		return nil, err
	}
	return sdk.Changed(switched || c.said != nil).Set("msg", strings.Join(c.said, ", ")).
		Set("configfile", c.ConfigFile).Set("policy", c.Policy).Set("state", c.State).Set("reboot_required", reboot), nil
}

// stored returns the first setting of a name, or nil.
func stored(lines []string, name string) *string {
	for _, line := range lines {
		if text, ok := strings.CutPrefix(line, name+"="); ok {
			return new(strings.TrimSpace(text))
		}
	}
	return nil
}

func store(lines []string, name, text string) []string {
	if stored(lines, name) == nil {
		return append(lines, name+"="+text)
	}
	for i, line := range lines {
		lines[i] = sdk.Pick(strings.HasPrefix(line, name+"="), name+"="+text, line)
	}
	return lines
}

// switchMode brings the running kernel as near to the state as it can come without a reboot.
func (c *modeChange) switchMode() (changed, reboot bool, err error) {
	switch running := runningState(c.root); {
	case running == c.State:
		return false, false, nil
	case running == "disabled":
		c.t.Warnf("Reboot is required to set SELinux state to '%s'", c.State)
		return false, true, nil
	case c.State != "disabled":
		c.notef("SELinux state changed from '%s' to '%s'", running, c.State)
	case running == "permissive":
		c.t.Warnf("SELinux state change will take effect next reboot")
		return false, true, nil
	default:
		c.t.Warnf("SELinux state temporarily changed from '%s' to 'permissive'. State change will take effect next reboot.", running)
	}
	return true, c.State == "disabled", tellKernel(c.t, c.root, "enforce", c.State == "enforcing")
}

// bootState tells whether the boot entries have SELinux enabled or disabled. It is empty if they are not to be changed.
func (c *modeChange) bootState() (state string, err error) {
	if !c.UpdateKernel {
		return "", nil
	} else if !c.t.HasProgram("grubby") {
		c.t.Warnf("The kernel's arguments are left as they are, since update_kernel_param needs grubby.")
		return "", nil
	}
	listing, err := c.grubby(c.t.Query, "--info=ALL")
	for line := range strings.Lines(listing) {
		if args, ok := strings.CutPrefix(strings.TrimSpace(line), "args="); ok {
			entry := sdk.Pick(slices.Contains(strings.Fields(strings.Trim(args, `"`)), "selinux=0"), "disabled", "enabled")
			state = sdk.Pick(state == "" || state == entry, entry, "<inconsistent>")
		}
	}
	return state, err
}

func (c *modeChange) setBootState(current string) (err error) {
	wanted := sdk.Pick(c.State == "disabled", "disabled", "enabled")
	if current == "" || current == wanted {
		return nil
	}
	c.notef("Kernel SELinux state changed from '%s' to '%s'", current, wanted)
	if !c.t.Check {
		_, err = c.grubby(c.t.Exec, "--update-kernel=ALL", sdk.Pick(wanted == "disabled", "--args", "--remove-args"), "selinux=0")
	}
	return err
}

func (c *modeChange) grubby(how func(sdk.Cmd) (*sdk.Output, error), args ...string) (string, error) {
	program, err := c.t.FindProgram("grubby")
	if err != nil {
		return "", err
	}
	out, err := how(sdk.Cmd{Argv: append([]string{program}, args...), MustSucceed: true})
	if err != nil {
		return "", sdk.Failf("unable to run grubby").Because(err)
	}
	return out.Stdout, nil
}
