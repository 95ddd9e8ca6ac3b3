package packages

import (
	"slices"
	"strings"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

type aptParams struct {
	Names             []string `arg:"package" aliases:"pkg,name" doc:"Packages: a name or wildcard, with an optional =VERSION or >=VERSION."`
	State             string   `arg:"state" default:"present" choices:"absent,build-dep,fixed,latest,present" doc:"What is to become of them."`
	Deb               string   `arg:"deb,path" doc:"The path or URL of a .deb file to install."`
	Upgrade           string   `arg:"upgrade" default:"no" choices:"dist,full,no,safe,yes" doc:"Upgrade all packages; dist and full may also remove some."`
	Update            *bool    `arg:"update_cache" aliases:"update-cache" doc:"Fetch the package lists first."`
	UpdateRetries     int      `arg:"update_cache_retries" default:"5" doc:"How often to try fetching the lists."`
	UpdateMaxDelay    int      `arg:"update_cache_retry_max_delay" default:"12" doc:"The longest pause between tries, in seconds."`
	CacheValidTime    int      `arg:"cache_valid_time" default:"0" doc:"Fetch the lists if they are older than this many seconds."`
	Purge             bool     `arg:"purge" default:"false" doc:"Remove configuration files too."`
	DefaultRelease    string   `arg:"default_release" aliases:"default-release" doc:"The release to prefer, as with apt-get -t."`
	Recommends        *bool    `arg:"install_recommends" aliases:"install-recommends" doc:"Whether to install recommended packages; by default as apt is configured."`
	Force             bool     `arg:"force" default:"false" doc:"Pass --force-yes, which turns off apt's safety checks."`
	DpkgOptions       string   `arg:"dpkg_options" default:"force-confdef,force-confold" doc:"Long options for dpkg, separated by commas."`
	Autoremove        bool     `arg:"autoremove" default:"false" doc:"Remove dependencies that nothing needs any more."`
	Autoclean         bool     `arg:"autoclean" default:"false" doc:"Delete downloaded packages that can no longer be fetched."`
	Clean             bool     `arg:"clean" default:"false" doc:"Delete all downloaded packages."`
	FailOnAutoremove  bool     `arg:"fail_on_autoremove" default:"false" doc:"Fail rather than remove any package."`
	PolicyRCD         *int     `arg:"policy_rc_d" doc:"The exit code of a temporary policy-rc.d; 101 keeps services from starting."`
	OnlyUpgrade       bool     `arg:"only_upgrade" default:"false" doc:"Pass over packages that are not installed."`
	ForceAptGet       bool     `arg:"force_apt_get" default:"false" doc:"Upgrade with apt-get even if aptitude is there."`
	Unauthenticated   bool     `arg:"allow_unauthenticated" default:"false" aliases:"allow-unauthenticated" doc:"Accept packages that are not signed."`
	AllowDowngrade    bool     `arg:"allow_downgrade" default:"false" aliases:"allow-downgrade,allow_downgrades,allow-downgrades" doc:"Accept a version older than the installed one."`
	AllowChangeHeld   bool     `arg:"allow_change_held_packages" default:"false" doc:"Change packages that are on hold."`
	LockTimeout       int      `arg:"lock_timeout" default:"60" doc:"The seconds to wait for another user of apt or dpkg."`
	InstallModuleDeps bool     `arg:"auto_install_module_deps" default:"true" doc:"Fetch the lists on a host that has neither them nor python3-apt, as Ansible does there. Nothing is installed."`
}

// apt is one run of the module.
type apt struct {
	*aptParams
	t    *sdk.Task
	root machine.Root
}

func aptModule(root machine.Root) *sdk.Module {
	spec := sdk.Spec{
		Name: "ansible.builtin.apt", Doc: "Installs, upgrades and removes Debian packages.", Check: true, Diff: true, Terminal: true,
		Rules: sdk.Rules{MutuallyExclusive: [][]string{{"deb", "package", "upgrade"}}},
	}
	return sdk.New(spec, func(t *sdk.Task, p *aptParams) (*sdk.Result, error) { return (&apt{p, t, root}).run() })
}

func (a *apt) run() (*sdk.Result, error) {
	if err := a.mend(); err != nil {
		return nil, err
	}
	if err := a.restorePolicy(); err != nil {
		return nil, err
	}
	upgrading := a.Upgrade != "no"
	onlyCache := len(a.Names) == 0 && !upgrading && a.Deb == ""
	if a.Clean {
		result, err := a.clean()
		if err != nil || onlyCache {
			return result, err
		}
	}
	cache, err := a.refresh()
	switch {
	case err != nil:
		return nil, err
	case onlyCache && (sdk.Or(a.Update, false) || a.CacheValidTime > 0):
		return cache.noteIn(sdk.Changed(cache.updated)), nil
	case upgrading:
		return a.upgrade(a.Upgrade)
	case a.Deb != "" && a.State != "present":
		return nil, sdk.Failf("deb only supports state=present")
	case a.Deb != "":
		return a.installFiles()
	case a.State == "latest" && slices.Contains(a.Names, "*"):
		if len(a.Names) > 1 {
			return nil, sdk.Failf("unable to install additional packages when upgrading all installed packages")
		}
		return a.upgrade("yes")
	}
	wanted, err := a.parseNames()
	switch {
	case err != nil:
		return nil, err
	case len(wanted) == 0 && a.Autoclean:
		return a.tidy("autoclean", "Del ")
	case len(wanted) == 0 && a.Autoremove:
		return a.tidy("autoremove", "The following packages will be REMOVED")
	case a.State == "absent":
		return a.remove(wanted)
	}
	return a.install(wanted, cache.noteIn(new(sdk.Result)))
}

func (a *apt) clean() (*sdk.Result, error) {
	out := new(sdk.Output)
	if !a.t.Check {
		var err error
		if out, err = a.t.Exec(sdk.Cmd{Argv: []string{"apt-get", "clean"}, Env: aptEnvironment()}); err != nil {
			return nil, err
		}
	}
	result := a.report(sdk.Changed(out.RC == 0), out)
	if out.RC != 0 {
		return nil, result.Failf("apt-get clean failed: %s", out.Stderr).With("rc", out.RC)
	}
	return result.Set("msg", out.Stdout), nil
}

// tidy runs autoclean or autoremove, which changed something if it printed sign.
func (a *apt) tidy(verb, sign string) (*sdk.Result, error) {
	out, err := a.aptGet(a.options(), flag(a.Purge, "--purge"), flag(a.Force, "--force-yes"), verb, flag(a.t.Check, "--simulate"))
	if err != nil {
		return nil, err
	}
	if out.RC != 0 {
		return nil, a.failure(new(sdk.Result), out, "apt-get "+verb)
	}
	return a.report(sdk.Changed(strings.Contains(out.Stdout, sign)), out), nil
}

const nothingToDo = "\n0 upgraded, 0 newly installed, 0 to remove"

func (a *apt) upgrade(mode string) (*sdk.Result, error) {
	program, verb := "apt-get", sdk.Pick(mode == "dist" || mode == "full", "dist-upgrade ", "upgrade --with-new-pkgs ")+flag(a.Autoremove, "--auto-remove")
	options := []string{
		flag(a.Force, "--force-yes"), flag(a.FailOnAutoremove, "--no-remove"),
		flag(a.Unauthenticated, "--allow-unauthenticated"), flag(a.AllowDowngrade, "--allow-downgrades"),
	}
	if mode != "dist" && !a.ForceAptGet && a.t.HasProgram("aptitude") {
		program, verb = "aptitude", sdk.Pick(mode == "full", "full-upgrade", "safe-upgrade")
		options = []string{flag(a.Force, "--assume-yes --allow-untrusted"), flag(a.Unauthenticated, "--allow-untrusted")}
		if a.FailOnAutoremove {
			a.t.Warnf("APTITUDE does not support '--no-remove', ignoring the 'fail_on_autoremove' parameter.")
		}
		if a.AllowDowngrade {
			a.t.Warnf("APTITUDE does not support '--allow-downgrades', ignoring the 'allow_downgrade' parameter.")
		}
	}
	out, err := a.manage(program, a.options(), strings.Join(options, " "), flag(a.t.Check, "--simulate"), verb+a.release())
	if err != nil {
		return nil, err
	}
	if out.RC != 0 {
		return nil, sdk.Failf("'%s %s' failed: %s", out.Argv[0], verb, out.Stderr).With("stdout", out.Stdout).With("rc", out.RC)
	}
	result := sdk.Changed(false).Set("msg", out.Stdout).Set("stdout", out.Stdout).Set("stderr", out.Stderr)
	if strings.Contains(out.Stdout, nothingToDo) || strings.Contains(out.Stdout, "\n0 packages upgraded, 0 newly installed, 0 to remove") {
		return result, nil
	}
	result.Changed = true
	return a.report(result, out), nil
}

func (a *apt) remove(wanted []request) (*sdk.Result, error) {
	status, err := readStatus(a.t, a.root)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, r := range wanted {
		if p := status.find(r.name); p.installed() && r.fits(p.version) || a.Purge && p != nil && p.state == "config-files" {
			names = append(names, quoted(r.text))
		}
	}
	if names == nil {
		return sdk.Changed(false), nil
	}
	list := strings.Join(names, " ")
	out, err := a.aptGet(a.options(), flag(a.Purge, "--purge"), flag(a.Force, "--force-yes"), flag(a.Autoremove, "--auto-remove"),
		flag(a.t.Check, "--simulate"), flag(a.AllowChangeHeld, "--allow-change-held-packages"), "remove", list)
	if err != nil {
		return nil, err
	}
	if out.RC != 0 {
		return nil, a.failure(new(sdk.Result), out, "apt-get remove "+list)
	}
	return a.report(sdk.Changed(true), out), nil
}
