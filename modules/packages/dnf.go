package packages

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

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
	UpdateOnly       bool     `arg:"update_only" default:"false" doc:"Pass over packages that are not installed."`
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
	isDNF5    bool
	installed []rpmPackage
	notes     []string
	// The specs that are left for dnf once rpm's database has been consulted.
	install, upgrade, remove []string
	// reset lists the modules whose streams are to be enabled no longer.
	reset []string
}

func runDNF(t *sdk.Task, p *DNFOptions, programs []string) (_ *sdk.Result, err error) {
	d := &dnf{DNFOptions: p, t: t}
	if d.program, err = t.FindProgram(programs[max(0, slices.IndexFunc(programs, t.HasProgram))]); err != nil {
		return nil, err
	}
	state := cmp.Or(strings.NewReplacer("installed", "present", "removed", "absent").Replace(p.State), sdk.Pick(p.Autoremove, "absent", "present"))
	d.isDNF5 = filepath.Base(sdk.RealPath(d.program)) == "dnf5"
	for _, list := range []*[]string{&p.Names, &p.EnableRepos, &p.DisableRepos, &p.EnablePlugins, &p.DisablePlugins, &p.Exclude} {
		*list = splitItems(*list)
	}
	switch {
	case p.Autoremove && p.State != "" && p.State != "absent":
		return nil, sdk.Failf("Autoremove should be used alone or with state=absent").With("results", []string{})
	case p.ConfFile != "" && !sdk.Exists(p.ConfFile):
		return nil, sdk.Failf("cannot read configuration file").With("conf_file", p.ConfFile).With("results", []string{})
	case p.List != "":
		return d.list()
	case p.UpdateCache && len(p.Names) == 0 && !p.Autoremove:
		return dnfResult(false, "Cache updated", nil), t.Change(func() error {
			_, err := d.call("makecache")
			return err
		})
	}
	if err := d.mend(); err != nil {
		return nil, err
	}
	if d.installed, err = d.rpm("-qa"); err != nil {
		return nil, err
	}
	for _, spec := range p.Names {
		if err := d.consider(spec, state); err != nil {
			return nil, err
		}
	}
	if err := d.guardDependents(); err != nil {
		return nil, err
	}
	return d.transact()
}

func dnfResult(changed bool, msg string, results []string) *sdk.Result {
	return sdk.Changed(changed).Set("msg", msg).Set("results", results).Set("rc", 0)
}

func (d *dnf) rpm(args ...string) ([]rpmPackage, error) {
	if d.hasOwnRoot() {
		args = append([]string{"--root", d.InstallRoot}, args...)
	}
	return queryRPMs(d.t, args...)
}
