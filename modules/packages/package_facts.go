package packages

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

type packageFactsParams struct {
	Managers []string `arg:"manager" default:"auto" doc:"The package managers to ask: apt, rpm (also dnf, dnf5, yum, zypper), apk, pacman, portage or auto."`
	Strategy string   `arg:"strategy" default:"first" choices:"first,all" doc:"Whether to stop at the first manager that has packages."`
}

// packageSource lists the packages of one manager.
type packageSource struct {
	name, program string
	list          func(*sdk.Task, machine.Root) ([]*sdk.Dict, error)
}

func packageSources() []packageSource {
	return []packageSource{
		{"apk", "apk", listAPKs}, {"apt", "dpkg", listDebs}, {"pacman", "pacman", listPacman},
		{name: "pkg", program: "pkg"}, {name: "pkg_info", program: "pkg_info"},
		{"portage", "emerge", listPortage}, {"rpm", "rpm", listRPMs},
	}
}

func packageFactsModule(root machine.Root) *sdk.Module {
	spec := sdk.Spec{Name: "ansible.builtin.package_facts", Doc: "Lists the installed packages.", Check: true}
	return sdk.New(spec, func(t *sdk.Task, p *packageFactsParams) (*sdk.Result, error) {
		sources, named, err := p.choose()
		if err != nil {
			return nil, err
		}
		packages := sdk.NewDict()
		var tried []string
		for i, source := range sources {
			if packages.Len() > 0 && p.Strategy == "first" {
				break
			}
			tried = append(tried, source.name)
			if _, err := t.FindProgram(source.program); err != nil || source.list == nil {
				if i < named {
					t.Warnf("Requested package manager %s was not usable by this module: %v", source.name, sdk.Pick[any](err != nil, err, "it is not one of Linux"))
				}
				continue
			}
			entries, err := source.list(t, root)
			if err != nil {
				t.Warnf("Failed to retrieve packages with %s: %v", source.name, err)
			}
			if len(entries) == 0 {
				t.Warnf(`Found "%s" but no associated packages`, source.name)
			}
			for _, entry := range entries {
				name, _ := entry.Get("name")
				held, _ := packages.GetKey(name)
				others, _ := held.(*sdk.List)
				packages.SetKey(name, sdk.NewList(append(others.Items(), entry.Set("source", sdk.Str(source.name)))...))
			}
		}
		if packages.Len() == 0 {
			return nil, sdk.Failf("Could not detect a supported package manager from the following list: %s, "+
				"or the required Python library is not installed. Check warnings for details.", sdk.Repr(tried))
		}
		return sdk.Changed(false).Set("ansible_facts", sdk.DictOf("packages", packages)), nil
	})
}

// choose returns the managers to try, of which so many are named by the task.
func (p *packageFactsParams) choose() (sources []packageSource, named int, err error) {
	table := packageSources()
	aliases := strings.NewReplacer("dnf5", "rpm", "dnf", "rpm", "yum", "rpm", "zypper", "rpm", "pkg5", "pkg", "pkgng", "pkg", "openbsd_pkg", "pkg_info")
	rest, auto := slices.Clone(table), false
	for _, name := range p.Managers {
		is := func(s packageSource) bool { return s.name == aliases.Replace(strings.ToLower(name)) }
		if i := slices.IndexFunc(rest, is); i >= 0 {
			sources = append(sources, rest[i])
			rest = slices.Delete(rest, i, i+1)
		} else if strings.EqualFold(name, "auto") {
			auto = true
		} else if !slices.ContainsFunc(table, is) {
			return nil, 0, sdk.Failf("Unsupported package managers requested: %s", name)
		}
	}
	return append(sources, sdk.Pick(auto, rest, nil)...), len(sources), nil
}

func listDebs(t *sdk.Task, root machine.Root) ([]*sdk.Dict, error) {
	status, err := readStatus(t, root)
	if err != nil {
		return nil, err
	}
	var names []string
	installed := slices.DeleteFunc(slices.Clone(status.all), func(p *debPackage) bool { return !p.installed() })
	for _, p := range installed {
		names = append(names, p.name+flag(p.arch != status.native && p.arch != "all", ":"+p.arch))
	}
	origins := (&apt{new(aptParams), t, root}).origins(names)
	entries := make([]*sdk.Dict, len(installed))
	for i, p := range installed {
		entries[i] = sdk.DictOf("name", names[i], "version", p.version, "arch", p.arch, "category", p.section, "origin", origins[names[i]])
	}
	return entries, nil
}

func listRPMs(t *sdk.Task, _ machine.Root) (entries []*sdk.Dict, err error) {
	installed, err := queryRPMs(t, "-qa")
	for _, p := range installed {
		entry := sdk.DictOf("name", p.name, "version", p.version, "release", p.release, "epoch", nil, "arch", sdk.Pick[any](p.arch == "", nil, p.arch))
		if epoch, err := strconv.Atoi(p.epoch); err == nil {
			entry.Set("epoch", sdk.Int(epoch))
		}
		entries = append(entries, entry)
	}
	return entries, err
}

func listAPKs(t *sdk.Task, _ machine.Root) (entries []*sdk.Dict, _ error) {
	out, err := t.Query(sdk.Command("apk", "info", "-v"))
	if err != nil {
		return nil, err
	}
	if out.RC != 0 {
		return nil, fmt.Errorf("Unable to list packages rc=%d : %s", out.RC, out.Stderr)
	}
	for line := range strings.FieldsSeq(out.Stdout) {
		parts := strings.Split(line, "-")
		if n := len(parts) - 2; n > 0 {
			entries = append(entries, sdk.DictOf("name", strings.Join(parts[:n], "-"), "version", parts[n], "release", parts[n+1]))
		}
	}
	return entries, nil
}

func listPacman(_ *sdk.Task, root machine.Root) (entries []*sdk.Dict, _ error) {
	for _, dir := range root.List("/var/lib/pacman/local") {
		fields := map[string][]string{}
		for block := range strings.SplitSeq(root.Read("/var/lib/pacman/local/"+dir+"/desc"), "\n\n") {
			lines := strings.Split(block, "\n")
			fields[lines[0]] = lines[1:]
		}
		var provides []string
		for _, offer := range fields["%PROVIDES%"] {
			provides = append(provides, strings.Split(offer, "=")[0])
		}
		if text := func(name string) string { return strings.Join(fields[name], " ") }; text("%NAME%") != "" {
			entries = append(entries, sdk.DictOf("name", text("%NAME%"), "version", text("%VERSION%"), "arch", text("%ARCH%"),
				"provides", sdk.Pick[any](provides == nil, nil, provides)))
		}
	}
	return entries, nil
}

func listPortage(_ *sdk.Task, root machine.Root) (entries []*sdk.Dict, _ error) {
	for _, category := range root.List("/var/db/pkg") {
		for _, dir := range root.List("/var/db/pkg/" + category) {
			parts, revision := strings.Split(dir, "-"), ""
			if last := parts[len(parts)-1]; strings.HasPrefix(last, "r") {
				parts, revision = parts[:len(parts)-1], last
			}
			if n := len(parts) - 1; n > 0 {
				entries = append(entries, sdk.DictOf("category", category, "name", strings.Join(parts[:n], "-"), "version", parts[n], "ebuild_revision", revision,
					"slots", root.Read("/var/db/pkg/"+category+"/"+dir+"/SLOT")))
			}
		}
	}
	return entries, nil
}
