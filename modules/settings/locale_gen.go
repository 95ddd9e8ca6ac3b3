package settings

import (
	"slices"
	"strings"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

type localeGenParams struct {
	Names []string `arg:"name,required" doc:"The locales, such as en_GB.UTF-8."`
	State string   `arg:"state" default:"present" choices:"absent,present" doc:"Whether they are built."`
}

const (
	localeList       = "/etc/locale.gen"
	legacyLocaleDir  = "/var/lib/locales/supported.d"
	legacyLocaleList = legacyLocaleDir + "/local"
)

func localeGenModule(root machine.Root) *sdk.Module {
	return sdk.New(sdk.Spec{Name: "community.general.locale_gen", Doc: "Builds or removes locales with locale-gen.", Check: true},
		func(t *sdk.Task, p *localeGenParams) (*sdk.Result, error) { return p.run(t, root) })
}

// localeKey is the same for every spelling of a locale's character set.
func localeKey(name string) string {
	language, charset, _ := strings.Cut(name, ".")
	return language + "." + strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(charset))
}

func (p *localeGenParams) run(t *sdk.Task, root machine.Root) (*sdk.Result, error) {
	legacy := !root.Exists(localeList)
	if legacy && !root.Exists(legacyLocaleDir) {
		return nil, sdk.Failf(`%s and %s are missing. Is the package "locales" installed?`, legacyLocaleDir, localeList)
	}
	facts := sdk.DictOf("name", p.Names, "ubuntu_mode", legacy, "mechanism", sdk.Pick(legacy, "ubuntu_legacy", "glibc"))
	r := new(sdk.Result).Update(facts)
	out, err := t.Query(sdk.Cmd{Argv: []string{"locale", "-a"}, MustSucceed: true})
	if err != nil {
		return nil, err
	}
	supported := map[string]string{}
	for line := range strings.SplitSeq(root.Read("/usr/share/i18n/SUPPORTED")+"\n"+root.Read("/usr/local/share/i18n/SUPPORTED"), "\n") {
		if words := strings.Fields(line); len(words) == 2 {
			supported[words[0]] = line
		}
	}
	var unknown []string
	for _, name := range p.Names {
		built := slices.ContainsFunc(strings.Fields(out.Stdout), func(have string) bool { return localeKey(have) == localeKey(name) })
		if !built && supported[name] == "" {
			unknown = append(unknown, name)
		}
		r.Changed = r.Changed || built != (p.State == "present")
	}
	if unknown != nil {
		r.Changed = false
		return nil, r.Failf("The following locales you have entered are not available on your system: %s", strings.Join(unknown, ", ")).
			With("output", facts).With("vars", facts)
	}
	if !r.Changed || t.Check {
		return r, nil
	}
	program, err := t.FindProgram("locale-gen")
	if err != nil {
		return nil, err
	}
	list := sdk.Pick(legacy, legacyLocaleList, localeList)
	lines, err := root.Lines(list)
	if err != nil {
		return nil, err
	}
	if err := root.WriteLines(t, list, p.edit(lines, supported)); err != nil {
		return nil, err
	}
	_, err = t.Exec(sdk.Cmd{Argv: sdk.Pick(legacy && p.State == "absent", []string{program, "--purge"}, []string{program}), MustSucceed: true})
	return r, err
}

// edit comments the locales' lines in or out, and adds those that the list lacks.
func (p *localeGenParams) edit(lines []string, supported map[string]string) []string {
	for _, name := range p.Names {
		listed := false
		for i, line := range lines {
			if words := strings.Fields(strings.TrimPrefix(line, "#")); len(words) == 2 && localeKey(words[0]) == localeKey(name) {
				lines[i], listed = sdk.Pick(p.State == "present", "", "# ")+strings.Join(words, " "), true
			}
		}
		if !listed && p.State == "present" && supported[name] != "" {
			lines = append(lines, supported[name])
		}
	}
	return lines
}
