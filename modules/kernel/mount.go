package kernel

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

type mountParams struct {
	Path      string `arg:"path,required,path" aliases:"name" doc:"The mount point."`
	Source    string `arg:"src,path" doc:"What is mounted there."`
	Type      string `arg:"fstype" doc:"The type of the file system."`
	Options   string `arg:"opts" doc:"The mount options, separated by commas. Other users can read them, in fstab and on command lines, so keep a secret in a file such as that of credentials=. Only the password of cifs or smb3, under ephemeral and remounted, is passed unseen."`
	OptsNoLog bool   `arg:"opts_no_log" default:"false" doc:"Mask the options in the result."`
	Dump      string `arg:"dump" default:"0" doc:"The fifth field of the line."`
	Pass      string `arg:"passno" default:"0" doc:"The sixth field: when fsck checks it."`
	State     string `arg:"state,required" choices:"absent,absent_from_fstab,mounted,present,unmounted,remounted,ephemeral" doc:"present and absent_from_fstab edit the table only; unmounted, remounted and ephemeral act on the mount only; mounted and absent do both."`
	Fstab     string `arg:"fstab" doc:"The table to use in place of /etc/fstab."`
	Boot      bool   `arg:"boot" default:"true" doc:"Mount it at boot; false adds the option noauto."`
	Backup    bool   `arg:"backup" default:"false" doc:"Keep a dated copy of the table before changing it."`
}

// mounter is one run of the module.
type mounter struct {
	*mountParams
	t      *sdk.Task
	root   machine.Root
	result *sdk.Result
}

const defaultFstab = "/etc/fstab"

func mountModule(root machine.Root) *sdk.Module {
	var rules sdk.Rules
	statesWithSource := []string{"mounted", "present", "ephemeral"}
	for _, state := range statesWithSource {
		rules.RequiredIf = append(rules.RequiredIf, sdk.RequiredIf{Option: "state", Equals: state, Needs: []string{"src", "fstype"}})
	}
	return sdk.New(sdk.Spec{
		Name: "ansible.posix.mount", Check: true, Rules: rules,
		Doc: "Keeps a line of fstab, and the mount that it describes. If mounting fails, the table is put back.",
	}, func(t *sdk.Task, p *mountParams) (*sdk.Result, error) {
		if slices.Contains(statesWithSource, p.State) && (p.Source == "" || p.Type == "") {
			return nil, sdk.Failf("cannot make %q %s: src and fstype must not be empty", p.Path, p.State)
		}
		m := mounter{p, t, root, new(sdk.Result)}
		m.settle()
		if err := m.run(); err != nil {
			return nil, err
		}
		t.Deprecate("Passing `warnings` to `exit_json` or `fail_json` is deprecated.", "2.23", "", "Use `AnsibleModule.warn` instead.")
		return m.result, nil
	})
}

// settle fills in the defaults, and reports them.
func (m mounter) settle() {
	if m.OptsNoLog && m.Options != "" {
		m.t.Mask(m.Options)
	}
	m.Options, m.Fstab = cmp.Or(m.Options, "defaults"), cmp.Or(m.Fstab, defaultFstab)
	m.Dump, m.Pass = cmp.Or(m.Dump, "0"), cmp.Or(m.Pass, "0")
	noauto := slices.Contains(strings.Split(m.Options, ","), "noauto")
	if m.Boot && noauto {
		m.t.Warnf("Ignore the 'boot' due to 'opts' contains 'noauto'.")
	} else if !m.Boot && !noauto {
		m.Options += ",noauto"
	}
	m.result.Set("name", m.Path).Set("opts", m.Options).Set("dump", m.Dump).Set("passno", m.Pass).
		Set("fstab", m.Fstab).Set("boot", sdk.Pick(m.Boot, "yes", "no")).Set("backup_file", "")
	if m.Source != "" {
		m.result.Set("src", m.Source)
	}
	if m.Type != "" {
		m.result.Set("fstype", m.Type)
	}
}

func (m mounter) run() error {
	switch m.State {
	case "unmounted":
		return m.unmount()
	case "remounted":
		m.result.Changed = true
		return m.t.Change(func() error { return m.remount("remounting") })
	case "ephemeral":
		if live, mounted := m.live(); mounted && !live.comesFrom(m.root, m.Source) {
			return sdk.Failf("Ephemeral mount point is already mounted with a different source than the specified one. " +
				"Failing in order to prevent an unwanted unmount or override operation. Try replacing this command with " +
				`a "state: unmounted" followed by a "state: ephemeral", or use a different destination path.`)
		}
		m.result.Changed = true
		return m.t.Change(m.activate)
	}
	return m.runOnTable()
}

func (m mounter) runOnTable() error {
	before, err := m.root.Lines(m.Fstab)
	if err != nil {
		return err
	}
	entry := fstabEntry{escapeField(m.Source), escapeField(m.Path), escapeField(m.Type), escapeField(m.Options), escapeField(m.Dump), escapeField(m.Pass)}
	after := sdk.Pick(strings.HasPrefix(m.State, "absent"), entry.takeFrom, entry.putIn)(before)
	edited := !slices.Equal(before, after)
	_, mounted := m.live()
	m.result.Changed = edited || m.State == "mounted" && !mounted
	if !m.result.Changed || m.t.Check {
		return nil
	}
	if m.State == "absent" { // first, so that a busy mount keeps its line and the next run tries again
		if err := m.unmount(); err != nil {
			return err
		}
	}
	if edited {
		if err := m.t.BackupIf(m.Backup, string(m.root)+m.Fstab, m.result); err != nil {
			return err
		}
		if err := m.root.WriteLines(m.t, m.Fstab, after); err != nil {
			return err
		}
	}
	switch {
	case m.State == "absent" && sdk.IsDir(m.Path):
		if err := os.Remove(m.Path); err != nil {
			return sdk.Failf("Error rmdir %s: %s", m.Path, sdk.OSErrorText(err))
		}
	case m.State == "mounted":
		if err = m.activate(); err != nil && edited {
			return cmp.Or(m.root.WriteLines(m.t, m.Fstab, before), err)
		}
	}
	return err
}

// activate mounts or remounts. On failure it removes the folders that it made.
func (m mounter) activate() (err error) {
	if _, mounted := m.live(); mounted {
		return m.remount("mounting")
	}
	var missing []string
	for dir := m.Path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
			missing = append(missing, dir)
		}
	}
	if err := m.t.WillChange(); err != nil {
		return err
	}
	if len(missing) > 0 {
		if err := os.MkdirAll(m.Path, 0o777); err != nil {
			return sdk.Failf("Error making dir %s: %s", m.Path, sdk.OSErrorText(err))
		}
	}
	if err = m.mount("mounting"); err != nil {
		for _, dir := range missing {
			_ = os.Remove(dir) // one that something else has filled stays
		}
	}
	return err
}

// command runs mount or umount. doing words its failure.
func (m mounter) command(doing, name string, args ...string) error {
	program, err := m.t.FindProgram(name)
	if err != nil {
		return err
	}
	if name == "mount" && m.State != "ephemeral" && m.Fstab != defaultFstab {
		args = append(args, "-T", m.Fstab)
	}
	_, env := m.publicOptions()
	out, err := m.t.Exec(sdk.Cmd{Argv: slices.Concat([]string{program}, args, []string{m.Path}), Env: env})
	if err == nil && out.RC != 0 {
		return sdk.Failf("Error %s %s: %s%s", doing, m.Path, out.Stdout, out.Stderr)
	}
	return err
}

func (m mounter) mount(doing string) error {
	if m.State == "ephemeral" {
		options, _ := m.publicOptions()
		return m.command(doing, "mount", "-t", m.Type, "-o", options, m.Source)
	}
	return m.command(doing, "mount")
}

func (m mounter) unmount() error {
	if _, mounted := m.live(); !mounted {
		return nil
	}
	m.result.Changed = true
	return m.t.Change(func() error { return m.command("unmounting", "umount") })
}

// remount changes a mount in place, or else unmounts it and mounts it again.
func (m mounter) remount(doing string) error {
	explicit := m.State != "mounted" && m.Options != "defaults"
	options, _ := m.publicOptions()
	if m.command(doing, "mount", "-o", "remount"+sdk.Pick(explicit, ","+options, "")) == nil {
		return nil
	}
	if explicit && m.State == "remounted" {
		return sdk.Failf("Options were specified with remounted, but the remount command failed. Failing in order to prevent an " +
			`unexpected mount result. Try replacing this command with a "state: unmounted" followed by a "state: mounted" ` +
			"using the full desired mount options instead.")
	}
	if err := m.command(doing, "umount"); err != nil {
		return err
	}
	return m.mount(doing)
}
