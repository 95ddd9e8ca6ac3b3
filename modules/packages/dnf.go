package packages

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/py/fnmatch"
	"krikri/modules/sdk"
)

// DNFOptions is the options that dnf and dnf5 share.
type DNFOptions struct {
	Names            []string `arg:"name" default:"" aliases:"pkg" doc:"Packages, capabilities, @groups, or paths and URLs of .rpm files."`
	State            string   `arg:"state" choices:"absent,installed,latest,present,removed" doc:"What is to become of them; by default present, or with autoremove absent."`
	List             string   `arg:"list" doc:"List instead: installed, updates, available, repos, or a package."`
	AllowDowngrade   bool     `arg:"allow_downgrade" default:"false" doc:"Install a version older than the installed one."`
	AllowErasing     bool     `arg:"allowerasing" default:"false" doc:"Remove packages that are in the way."`
	Autoremove       bool     `arg:"autoremove" default:"false" doc:"Remove dependencies that nothing needs any more."`
	Best             *bool    `arg:"best" doc:"Insist on the newest version."`
	NoBest           *bool    `arg:"nobest" doc:"The opposite of best."`
	Bugfix           bool     `arg:"bugfix" default:"false" doc:"With latest, take only bug fixes."`
	Security         bool     `arg:"security" default:"false" doc:"With latest, take only security updates."`
	UpdateOnly       bool     `arg:"update_only" default:"false" doc:"With latest, pass over packages that are not installed."`
	SkipBroken       bool     `arg:"skip_broken" default:"false" doc:"Pass over packages that cannot be installed."`
	WeakDependencies bool     `arg:"install_weak_deps" default:"true" doc:"Install recommended packages."`
	UpdateCache      bool     `arg:"update_cache" default:"false" aliases:"expire-cache" doc:"Fetch the metadata anew."`
	CacheOnly        bool     `arg:"cacheonly" default:"false" doc:"Fetch no metadata."`
	DownloadOnly     bool     `arg:"download_only" default:"false" doc:"Download, and install nothing."`
	DownloadDir      string   `arg:"download_dir" doc:"Where download_only puts the packages."`
	ConfFile         string   `arg:"conf_file" doc:"The configuration file."`
	InstallRoot      string   `arg:"installroot" default:"/" doc:"The root folder to install into."`
	ReleaseVer       string   `arg:"releasever" doc:"The release to install from."`
	EnableRepos      []string `arg:"enablerepo" default:"" doc:"Repositories to use for this task."`
	DisableRepos     []string `arg:"disablerepo" default:"" doc:"Repositories to leave out of this task."`
	EnablePlugins    []string `arg:"enable_plugin" default:"" doc:"Plugins to use for this task."`
	DisablePlugins   []string `arg:"disable_plugin" default:"" doc:"Plugins to leave out of this task."`
	Exclude          []string `arg:"exclude" default:"" doc:"Packages to leave alone."`
	DisableExcludes  string   `arg:"disable_excludes" doc:"Whose configured exclusions to lift: all, main or a repository's."`
	DisableGPGCheck  bool     `arg:"disable_gpg_check" default:"false" doc:"Accept packages that are not signed."`
	SSLVerify        bool     `arg:"sslverify" default:"true" doc:"Whether to check the repositories' certificates."`
	Verify           bool     `arg:"validate_certs" default:"true" doc:"Whether to check the certificate for a package's URL."`
	LockTimeout      int      `arg:"lock_timeout" default:"30" doc:"The seconds to wait for another user of dnf."`
	InstallRepoquery bool     `arg:"install_repoquery" default:"true" doc:"A relic of yum. As in Ansible, nothing is installed with either value."`
}

type dnfParams struct {
	DNFOptions
	Backend string `arg:"use_backend" default:"auto" choices:"auto,dnf,yum,yum4,dnf4,dnf5" doc:"Which generation of dnf to run."`
}

type dnf5Params struct {
	DNFOptions
	InstallModuleDeps bool `arg:"auto_install_module_deps" default:"true" doc:"Whether Ansible may install its Python bindings. Krikri needs none, so with either value nothing is installed."`
}

func dnfSpec(name, doc string, also ...string) sdk.Spec {
	return sdk.Spec{Name: name, Also: also, Doc: doc, Check: true, Diff: true, Rules: sdk.Rules{MutuallyExclusive: [][]string{{"name", "list"}, {"best", "nobest"}}}}
}

func dnfModule() *sdk.Module {
	return sdk.New(dnfSpec("ansible.builtin.dnf", "Installs, upgrades and removes RPM packages.", "ansible.builtin.yum"),
		func(t *sdk.Task, p *dnfParams) (*sdk.Result, error) {
			programs := map[string][]string{"dnf5": {"dnf5"}, "dnf4": {"dnf-3", "dnf"}, "yum4": {"dnf-3", "dnf"}}[p.Backend]
			return runDNF(t, &p.DNFOptions, sdk.Pick(programs == nil, []string{"dnf", "dnf5"}, programs))
		})
}

func dnf5Module() *sdk.Module {
	return sdk.New(dnfSpec("ansible.builtin.dnf5", "Installs, upgrades and removes RPM packages with dnf5."),
		func(t *sdk.Task, p *dnf5Params) (*sdk.Result, error) {
			return runDNF(t, &p.DNFOptions, []string{"dnf5"})
		})
}

// dnf is one run of either module.
type dnf struct {
	*DNFOptions
	t         *sdk.Task
	program   string
	installed []rpmPackage
	notes     []string
	// The specs that are left for dnf once rpm's database has been consulted.
	install, upgrade, remove []string
}

func runDNF(t *sdk.Task, p *DNFOptions, programs []string) (_ *sdk.Result, err error) {
	d := &dnf{DNFOptions: p, t: t}
	if d.program, err = t.FindProgram(programs[max(0, slices.IndexFunc(programs, t.HasProgram))]); err != nil {
		return nil, err
	}
	state := cmp.Or(strings.NewReplacer("installed", "present", "removed", "absent").Replace(p.State), sdk.Pick(p.Autoremove, "absent", "present"))
	switch {
	case p.Autoremove && state != "absent" && len(p.Names) == 0:
		return nil, sdk.Failf("Autoremove should be used alone or with state=absent").With("results", []string{})
	case p.List != "":
		return d.list()
	case p.UpdateCache && len(p.Names) == 0 && !p.Autoremove:
		return dnfResult(false, "Cache updated", nil), t.Change(func() error {
			_, err := d.call("makecache")
			return err
		})
	}
	if d.installed, err = d.rpm("-qa"); err != nil {
		return nil, err
	}
	for spec := range strings.SplitSeq(strings.Join(p.Names, ","), ",") {
		if err := d.consider(strings.TrimSpace(spec), state); err != nil {
			return nil, err
		}
	}
	return d.transact(p.Autoremove && state == "absent")
}

func dnfResult(changed bool, msg string, results []string) *sdk.Result {
	return sdk.Changed(changed).Set("msg", msg).Set("results", results).Set("rc", 0)
}

func (d *dnf) rpm(args ...string) ([]rpmPackage, error) {
	if filepath.Clean(d.InstallRoot) != "/" {
		args = append([]string{"--root", d.InstallRoot}, args...)
	}
	return queryRPMs(d.t, args...)
}

// consider decides what, if anything, dnf must be asked about one spec.
func (d *dnf) consider(spec, state string) error {
	switch {
	case spec == "":
		return nil
	case strings.Contains(spec, " ") && !strings.ContainsAny(spec, "@<>=(/"):
		return sdk.Failf("It appears that a space separated string of packages was passed in as an argument. " +
			"To operate on several packages, pass a comma separated string of packages or a list of packages.")
	case strings.HasSuffix(spec, ".rpm") || strings.Contains(spec, "://"):
		return d.considerFile(spec, state)
	case spec == "*" && state == "latest":
		d.upgrade = append(d.upgrade, spec)
		return nil
	case spec[0] == '@':
		d.considerGroup(spec, state)
		return nil
	}
	present := slices.ContainsFunc(d.installed, func(p rpmPackage) bool { return p.matches(spec) })
	if !present && !strings.ContainsAny(spec, "*<>=") {
		providers, err := d.rpm("-q", "--whatprovides", "--", spec)
		if present = len(providers) > 0; err != nil {
			return err
		}
	}
	switch wildcard := fnmatch.HasWildcard(spec); {
	case state == "absent" && present:
		d.remove = append(d.remove, spec)
	case state == "absent":
		d.notes = append(d.notes, "No match for argument: "+spec)
	case state == "latest" && d.UpdateOnly && !present:
		d.notes = append(d.notes, "Packages providing "+spec+" not installed due to update_only specified")
	case !present && !d.AllowDowngrade && slices.ContainsFunc(d.installed, func(p rpmPackage) bool { return p.newerThan(spec) }):
	case !present || wildcard && !d.UpdateOnly:
		d.install = append(d.install, spec)
	}
	if state == "latest" && present {
		d.upgrade = append(d.upgrade, spec)
	}
	return nil
}

func (d *dnf) considerGroup(spec, state string) {
	switch state {
	case "absent":
		d.remove = append(d.remove, spec)
		return
	case "latest":
		d.upgrade = append(d.upgrade, spec)
	}
	if state == "present" || !d.UpdateOnly {
		d.install, d.notes = append(d.install, spec), append(d.notes, sdk.Pick(strings.Contains(spec, ":"), "Module ", "Group ")+spec[1:]+" installed.")
	}
}

func (d *dnf) considerFile(spec, state string) (err error) {
	if strings.Contains(spec, "://") {
		if spec, err = downloadFile(d.t, spec, d.Verify); err != nil {
			return err
		}
	}
	held, err := queryRPMs(d.t, "-qp", "--nosignature", "--", spec)
	if err != nil {
		return err
	}
	if len(held) == 0 {
		return sdk.Failf("Error occurred attempting remote rpm operation: Could not open: %s", spec).With("results", []string{}).With("rc", 1)
	}
	file := held[0]
	i := slices.IndexFunc(d.installed, func(p rpmPackage) bool { return p.name == file.name && p.arch == file.arch })
	same := slices.Contains(d.installed, file)
	if state == "absent" {
		d.remove = append(d.remove, sdk.Pick(same, []string{file.String()}, nil)...)
		return nil
	}
	d.notes = append(d.notes, "Installed "+spec)
	if i < 0 && !d.UpdateOnly || i >= 0 && !same && (d.AllowDowngrade || d.installed[i].compareTo(cmp.Or(file.epoch, "0")+":"+file.version+"-"+file.release) < 0) {
		d.install = append(d.install, spec)
	}
	return nil
}
