package packages

import (
	"slices"
	"strings"

	"krikri/modules/internal/logins"
	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

type apkParams struct {
	State       string   `arg:"state" default:"present" choices:"present,installed,absent,removed,latest" doc:"Whether the packages are to be there, and at their newest."`
	Name        []string `arg:"name" doc:"The packages."`
	NoCache     bool     `arg:"no_cache" default:"false" doc:"Use no local copy of an index."`
	Repository  []string `arg:"repository" doc:"Repositories to use in place of the host's."`
	UpdateCache bool     `arg:"update_cache" default:"false" doc:"Fetch the indexes first."`
	Upgrade     bool     `arg:"upgrade" default:"false" doc:"Upgrade all packages."`
	Available   bool     `arg:"available" default:"false" doc:"In an upgrade, take the repositories' version even if it is older."`
	World       string   `arg:"world" default:"/etc/apk/world" doc:"The list of packages that were asked for. One that is installed only as a dependency is added to it."`
}

func apkModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "community.general.apk", Check: true, Rules: sdk.Rules{MutuallyExclusive: [][]string{{"name", "upgrade"}}},
		Doc: "Installs, upgrades and removes Alpine's packages. Check mode fetches no index. It is tested on the commands that it issues, not with a real apk.",
	}, runApk)
}

type apk struct {
	*apkParams
	t      *sdk.Task
	prefix []string // the program, with the options of every call
	// repositories is the list of them as a file's text, if one has a login that must stay off the command line.
	repositories string
}

func runApk(t *sdk.Task, p *apkParams) (*sdk.Result, error) {
	program, err := t.FindProgram("apk")
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(p.Name, func(name string) bool { return strings.TrimSpace(name) == "" }) {
		return nil, sdk.Failf("Package name(s) cannot be empty or whitespace-only")
	}
	a := apk{apkParams: p, t: t, prefix: sdk.Pick(p.NoCache, []string{program, "--no-cache"}, []string{program})}
	if slices.ContainsFunc(p.Repository, logins.Present) {
		a.repositories = strings.Join(p.Repository, "\n") + "\n"
		a.prefix = append(a.prefix, "--repositories-file", sdk.SecretPath)
	} else {
		for _, repository := range p.Repository {
			a.prefix = append(a.prefix, "--repository", repository, "--repositories-file", "/dev/null")
		}
	}
	if p.UpdateCache {
		if result, err := a.update(); err != nil || len(p.Name) == 0 && !p.Upgrade {
			return result, err
		}
	}
	switch {
	case p.Upgrade:
		return a.upgrade()
	case p.Name == nil:
		return nil, sdk.Failf("cannot tell what apk is to do: set name, upgrade or update_cache")
	case p.State == "absent" || p.State == "removed":
		return a.remove()
	}
	return a.install()
}

func (a apk) command(args ...string) sdk.Cmd {
	c := machine.Untranslated(slices.Concat(a.prefix, args)...)
	c.Secret = a.repositories
	return c
}

// ask returns what a query prints, and whether it succeeded.
func (a apk) ask(args ...string) (string, bool) {
	out, err := a.t.Query(a.command(args...))
	if err != nil {
		return "", false
	}
	return out.Stdout, out.RC == 0
}

// change makes a transaction, or in check mode simulates it. Its result lists the packages concerned.
func (a apk) change(verb, names []string) (*sdk.Result, *sdk.Output, error) {
	run := sdk.Pick(a.t.Check, a.t.Query, a.t.Exec)
	c := a.command(slices.Concat(verb, sdk.Pick(a.t.Check, []string{"--simulate"}, nil), names)...)
	c.Transaction = !a.t.Check
	out, err := run(c)
	if err != nil {
		return nil, nil, err
	}
	touched := []string{}
	for line := range strings.Lines(out.Stdout) { // such as "(1/2) Installing a (1.0-r0)"
		if _, step, _ := strings.Cut(line, ") "); strings.HasPrefix(line, "(") && len(strings.Fields(step)) > 1 {
			touched = append(touched, strings.Fields(step)[1])
		}
	}
	return sdk.Changed(out.RC == 0).Set("stdout", out.Stdout).Set("stderr", out.Stderr).Set("packages", touched), out, nil
}

func (a apk) update() (_ *sdk.Result, err error) {
	out := &sdk.Output{}
	if !a.t.Check {
		if out, err = a.t.Exec(a.command("update")); err != nil {
			return nil, err
		}
	}
	result := sdk.Changed(out.RC == 0).Set("stdout", out.Stdout).Set("stderr", out.Stderr)
	if out.RC != 0 {
		return nil, result.Failf("could not update package db")
	}
	return result.Msgf("updated repository indexes"), nil
}

func (a apk) upgrade() (*sdk.Result, error) {
	result, out, err := a.change([]string{"upgrade"}, sdk.Pick(a.Available, []string{"--available"}, nil))
	if err != nil {
		return nil, err
	} else if out.RC != 0 {
		return nil, result.Failf("failed to upgrade packages")
	}
	result.Changed = !strings.HasPrefix(out.Stdout, "OK")
	return result.Set("msg", sdk.Pick(result.Changed, "upgraded packages", "packages already upgraded")), nil
}

func (a apk) install() (*sdk.Result, error) {
	var missing, outdated []string
	for _, name := range a.Name {
		if description, _ := a.ask("-v", "info", "--description", name); strings.HasPrefix(description, name+": virtual meta package") {
			listing, _ := a.ask("-v", "info", "--depends", name)
			for member := range strings.FieldsSeq(strings.TrimPrefix(listing, name+":")) {
				if a.outdated(member) {
					outdated = append(outdated, member)
				}
			}
			continue
		}
		world, err := sdk.ReadFile(a.World)
		if err != nil {
			return nil, sdk.Failf("cannot read the list of packages that world names: %s", sdk.OSErrorText(err))
		}
		if !slices.ContainsFunc(strings.Fields(string(world)), func(entry string) bool { return constrains(entry, name) }) {
			missing = append(missing, name)
		} else if a.outdated(name) {
			outdated = append(outdated, name)
		}
	}
	names := slices.Concat(missing, outdated)
	if len(names) == 0 {
		return sdk.Changed(false).Msgf("package(s) already installed"), nil
	}
	result, out, err := a.change(sdk.Pick(len(outdated) > 0, []string{"add", "--upgrade"}, []string{"add"}), names)
	if err != nil {
		return nil, err
	} else if out.RC != 0 {
		return nil, result.Failf("failed to install %s", sdk.Repr(names))
	}
	return result.Msgf("installed %s package(s)", sdk.Repr(names)), nil
}

// constrains reports whether an entry of the world is name, alone or with a version or repository.
func constrains(entry, name string) bool {
	rest, ok := strings.CutPrefix(entry, name)
	return ok && (rest == "" || strings.ContainsAny(rest[:1], "@=<>~"))
}

// outdated reports whether a package is wanted at its newest, and is not.
func (a apk) outdated(name string) bool {
	if a.State != "latest" {
		return false
	}
	listing, _ := a.ask("version", name)
	return slices.Contains(strings.Fields(listing), "<")
}

func (a apk) remove() (*sdk.Result, error) {
	installed := func(name string) bool {
		_, ok := a.ask("-v", "info", "--installed", name)
		return ok
	}
	names := slices.DeleteFunc(a.Name, func(name string) bool { return !installed(name) })
	if len(names) == 0 {
		return sdk.Changed(false).Msgf("package(s) already removed"), nil
	}
	result, out, err := a.change([]string{"del", "--purge"}, names)
	if err != nil {
		return nil, err
	}
	// apk succeeds also when it keeps a package that another needs.
	kept := sdk.Pick(a.t.Check, func(name string) bool { return !strings.Contains(out.Stdout, " "+name+" (") }, installed)
	if out.RC != 0 || slices.ContainsFunc(names, kept) {
		result.Changed = false
		return nil, result.Failf("failed to remove %s package(s)", sdk.Repr(names))
	}
	return result.Msgf("removed %s package(s)", sdk.Repr(names)), nil
}
