package files

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"krikri/modules/sdk"
)

type iniFileParams struct {
	Path           string         `arg:"path,required,path" aliases:"dest" doc:"The file to edit."`
	Section        string         `arg:"section" doc:"The section; without one, the lines before the first."`
	HasValues      []iniCondition `arg:"section_has_values" doc:"Of several sections of that name, take the first with these options."`
	Option         string         `arg:"option" doc:"The option; without one, the whole section is meant."`
	Value          *string        `arg:"value" doc:"Its value."`
	Values         []string       `arg:"values" doc:"Its values, each on a line."`
	State          string         `arg:"state" default:"present" choices:"absent,present" doc:"Whether it must be there."`
	Exclusive      bool           `arg:"exclusive" default:"true" doc:"Replace or remove the option's other values too."`
	NoExtraSpaces  bool           `arg:"no_extra_spaces" default:"false" doc:"Write no spaces around the equals sign."`
	IgnoreSpaces   bool           `arg:"ignore_spaces" default:"false" doc:"Leave a line that differs only in those spaces."`
	AllowNoValue   bool           `arg:"allow_no_value" default:"false" doc:"Allow an option with no equals sign."`
	ModifyInactive bool           `arg:"modify_inactive_option" default:"true" doc:"Take over a line where the option is commented out."`
	Create         bool           `arg:"create" default:"true" doc:"Create the file and its directory if they are missing."`
	Follow         bool           `arg:"follow" default:"false" doc:"Write through a link, in place of replacing it."`
	Backup         bool           `arg:"backup" default:"false" doc:"Keep a dated copy of the file if it changes."`
	sdk.FileAttrs
}

type iniCondition struct {
	Option string   `arg:"option,required" doc:"An option that the section must have."`
	Value  *string  `arg:"value" doc:"A value that it must have."`
	Values []string `arg:"values" doc:"Values of which it must have one."`
}

func (iniCondition) Rules() sdk.Rules {
	return sdk.Rules{MutuallyExclusive: [][]string{{"value", "values"}}}
}

func oneOrMany(one *string, many []string) []string {
	if one != nil {
		return []string{*one}
	}
	return many
}

func iniFileModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "community.general.ini_file", Doc: "Sets or removes an option or a section of an INI file.", Check: true, Diff: true,
		Rules: iniCondition{}.Rules(),
	}, iniFile)
}

func iniFile(t *sdk.Task, p *iniFileParams) (*sdk.Result, error) {
	const byteOrderMark = "\ufeff"
	if p.State == "present" && !p.AllowNoValue && p.Value == nil && len(p.Values) == 0 {
		return nil, sdk.Failf("Parameter 'value(s)' must be defined if state=present and allow_no_value=False.")
	}
	content, err := sdk.ReadFile(p.Path)
	if os.IsNotExist(err) && !p.Create {
		return nil, sdk.Failf("Destination %s does not exist!", p.Path).With("rc", 257)
	} else if err != nil && !os.IsNotExist(err) {
		return nil, err
	}
	before := strings.TrimPrefix(string(content), byteOrderMark)
	e := iniEdit{iniFileParams: p, msg: "OK"}
	for _, v := range oneOrMany(p.Value, p.Values) {
		if !slices.Contains(e.pending, v) {
			e.pending = append(e.pending, v)
		}
	}
	after := strings.Join(e.apply(slices.Collect(strings.Lines(withNewline(before)))), "")
	header := p.Path + " (content)"
	r := sdk.Changed(after != cmp.Or(before, "\n")).Set("diff", sdk.TextDiff(header, sdk.Pick(t.Diff, before, ""), header, sdk.Pick(t.Diff, after, "")))
	r.Set("msg", e.msg).Set("path", p.Path)
	path := sdk.Pick(p.Follow, sdk.RealPath(p.Path), p.Path)
	if r.Changed {
		err = t.Change(func() error {
			if err := cmp.Or(os.MkdirAll(cmp.Or(dirOf(path), "."), 0o777), t.BackupIf(p.Backup, p.Path, r)); err != nil {
				return err
			}
			return t.WriteFile(path, strings.NewReader(after), sdk.Write{Attrs: &p.FileAttrs})
		})
	} else {
		err = nil
	}
	if err != nil || !sdk.Exists(path) {
		return r, err
	}
	adjusted, err := t.ApplyAttrs(path, &p.FileAttrs, nil)
	r.Changed = r.Changed || adjusted
	return r, err
}
