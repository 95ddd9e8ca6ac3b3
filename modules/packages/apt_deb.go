package packages

import (
	"slices"
	"strings"

	"krikri/modules/sdk"
)

// installFiles installs .deb files with dpkg, after their missing dependencies.
func (a *apt) installFiles() (*sdk.Result, error) {
	files := strings.Split(a.Deb, ",")
	if strings.Contains(a.Deb, "://") {
		path, err := downloadFile(a.t, a.Deb, true)
		if err != nil {
			return nil, err
		}
		files = []string{path}
	}
	status, err := readStatus(a.t, a.root)
	if err != nil {
		return nil, err
	}
	due, err := a.dueFiles(files, status)
	if err != nil {
		return nil, err
	}
	result := sdk.Changed(false).Set("stdout", "").Set("stderr", "").Set("diff", "")
	if due == nil {
		return result, nil
	}
	if err := a.prepareFor(due, status, result); err != nil {
		return nil, err
	}
	argv := []string{"dpkg"}
	for _, option := range append(strings.Split(a.DpkgOptions, ","), flag(a.t.Check, "simulate"), flag(a.Force, "force-all")) {
		if option != "" {
			argv = append(argv, "--"+option)
		}
	}
	argv = append(argv, "-i")
	for _, file := range due {
		argv = append(argv, file.path)
	}
	out, err := a.changePackages(sdk.Cmd{Argv: argv, Env: aptEnvironment()})
	if err != nil {
		return nil, err
	}
	stdout, _ := result.Fields().Get("stdout")
	stderr, _ := result.Fields().Get("stderr")
	out.Stdout, out.Stderr = sdk.Text(stdout)+out.Stdout, sdk.Text(stderr)+out.Stderr
	if out.RC != 0 {
		return nil, result.Failf("%s failed", strings.Join(argv, " ")).With("stdout", out.Stdout).With("stderr", out.Stderr)
	}
	return a.report(sdk.Changed(true), out), nil
}

// debFile is what a .deb says of itself.
type debFile struct {
	*debPackage
	path, recommends    string
	conflicts, replaces []relation
	isDowngrade         bool
}

func (a *apt) readDeb(path string) (*debFile, error) {
	if !sdk.Exists(path) {
		return nil, sdk.Failf("Unable to install package: E:Could not open file %s - open (2: No such file or directory)", path)
	}
	out, err := a.t.Query(sdk.Cmd{Argv: []string{"dpkg-deb", "--field", "--", path}, Env: aptEnvironment()})
	if err != nil {
		return nil, err
	}
	var file *debFile
	for fields := range paragraphs(out.Stdout) {
		file = &debFile{
			debPackage: newDebPackage(fields), path: path, recommends: fields["Recommends"],
			conflicts: slices.Concat(parseRelations(fields["Conflicts"])...), replaces: slices.Concat(parseRelations(fields["Replaces"])...),
		}
	}
	if out.RC != 0 || file == nil {
		return nil, sdk.Failf("Unable to install package: %s", strings.TrimSpace(out.Stderr))
	}
	return file, nil
}

// dueFiles returns the files that are to be installed, and refuses one that cannot be.
func (a *apt) dueFiles(paths []string, status *dpkgStatus) (due []*debFile, _ error) {
	architectures := append(strings.Fields(a.root.Read("/var/lib/dpkg/arch")), status.native)
	for _, path := range paths {
		file, err := a.readDeb(path)
		if err != nil {
			return nil, err
		}
		arch := status.archOf(file.debPackage)
		p := status.find(file.name + ":" + arch)
		file.isDowngrade = p.installed() && compareDebian(p.version, file.version) > 0
		switch {
		case !p.installed() && a.OnlyUpgrade, p.whole() && compareDebian(p.version, file.version) == 0:
			continue
		case a.Force:
		case !slices.Contains(architectures, arch):
			return nil, sdk.Failf("Wrong architecture '%s' -- Run dpkg --add-architecture to add it and update afterwards", arch)
		case file.isDowngrade && !a.AllowDowngrade:
			return nil, sdk.Failf("A later version is already installed")
		}
		due = append(due, file)
	}
	return due, nil
}

// prepareFor installs what some files depend on, once it is known that they fit the host.
func (a *apt) prepareFor(files []*debFile, status *dpkgStatus, result *sdk.Result) error {
	var wanted []request
	for _, file := range files {
		// Packages that belong together are often taken back one by one, which Ansible lets pass.
		if !a.Force && !file.isDowngrade {
			if err := checkFit(file, files, status); err != nil {
				return err
			}
		}
		missing, err := a.missing(file, files, status)
		if err != nil {
			return err
		}
		wanted = append(wanted, missing...)
	}
	// These options are not meant for the dependencies.
	params := *a.aptParams
	params.OnlyUpgrade = false
	params.Autoremove = false
	_, err := (&apt{&params, a.t, a.root}).install(wanted, result)
	return err
}
