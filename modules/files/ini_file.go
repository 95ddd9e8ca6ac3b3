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
	before, marked := strings.CutPrefix(string(content), byteOrderMark)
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
			return t.WriteFile(path, strings.NewReader(sdk.Pick(marked, byteOrderMark, "")+after), sdk.Write{Attrs: &p.FileAttrs})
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

type iniEdit struct {
	*iniFileParams
	pending []string // the values that have no line yet
	msg     string
}

// iniLine is a line that names an option.
type iniLine struct {
	value     string
	commented bool
}

func parseINILine(option, line string) (parsed iniLine, ok bool) {
	rest := strings.TrimLeft(chomp(line), " \t")
	if parsed.commented = strings.HasPrefix(rest, "#") || strings.HasPrefix(rest, ";"); parsed.commented {
		rest = strings.TrimLeft(rest[1:], " \t")
	}
	rest, ok = strings.CutPrefix(rest, option)
	rest, assigned := strings.CutPrefix(strings.TrimLeft(rest, " \t"), "=")
	parsed.value = strings.TrimLeft(rest, " \t")
	return parsed, ok && (assigned || rest == "")
}

func (e *iniEdit) format(option, v string) string {
	if v == "" && e.AllowNoValue && e.Value == nil {
		return option + "\n"
	}
	return option + sdk.Pick(e.NoExtraSpaces, "=", " = ") + v + "\n"
}

// section returns the lines of the section, its heading included, or -1.
func (e *iniEdit) section(lines []string) (start, end int) {
	for start = 0; start <= len(lines); start = end {
		heading, from := "", start
		if start > 0 || e.Section != "" {
			if start == len(lines) {
				break
			}
			heading, from = lines[start], start+1
		}
		end = from + slices.IndexFunc(append(slices.Clip(lines[from:]), "["), func(line string) bool { return line[0] == '[' })
		name, _, closed := strings.Cut(strings.TrimPrefix(heading, "["), "]")
		named := e.Section == "" || (closed && heading[0] == '[' && strings.TrimSpace(name) == strings.TrimSpace(e.Section))
		if named && e.qualifies(lines[from:end]) {
			return start, end
		} else if e.Section == "" {
			break
		}
	}
	return -1, -1
}

func (e *iniEdit) qualifies(lines []string) bool {
	return !slices.ContainsFunc(e.HasValues, func(c iniCondition) bool {
		values := oneOrMany(c.Value, c.Values)
		return !slices.ContainsFunc(lines, func(line string) bool {
			parsed, ok := parseINILine(c.Option, line)
			return ok && (len(values) == 0 || slices.Contains(values, parsed.value))
		})
	})
}

func (e *iniEdit) apply(lines []string) []string {
	start, end := e.section(lines)
	switch present := e.State == "present"; {
	case start < 0 && present:
		return append(lines, e.newSection()...)
	case start < 0, present && e.Option == "":
		return lines
	case present:
		return slices.Replace(lines, start, end, e.set(slices.Clone(lines[start:end]))...)
	case e.Option == "":
		e.msg = sdk.Pick(end > start, "section removed", e.msg)
		return slices.Delete(lines, start, end)
	}
	kept := slices.DeleteFunc(slices.Clone(lines[start:end]), func(line string) bool {
		parsed, ok := parseINILine(e.Option, line)
		return ok && !parsed.commented && (e.Exclusive || slices.Contains(e.pending, parsed.value))
	})
	e.msg = sdk.Pick(len(kept) < end-start, "option changed", e.msg)
	return slices.Replace(lines, start, end, kept...)
}

func (e *iniEdit) newLines() (lines []string) {
	for _, v := range e.pending {
		lines = append(lines, e.format(e.Option, v))
	}
	return lines
}

func (e *iniEdit) newSection() []string {
	lines := []string{"[" + e.Section + "]\n"}
	for _, c := range e.HasValues {
		values := oneOrMany(c.Value, c.Values)
		if c.Option != e.Option && len(values) == 0 && e.AllowNoValue {
			lines = append(lines, c.Option+"\n")
		}
		for _, v := range values {
			if c.Option != e.Option {
				lines = append(lines, e.format(c.Option, v))
			} else if !e.Exclusive && !slices.Contains(e.pending, v) {
				e.pending = append(e.pending, v)
			}
		}
	}
	if e.msg = "only section added"; e.Option == "" {
		return lines
	}
	if e.msg = "section and option added"; e.pending == nil {
		e.pending = []string{""}
	}
	return append(lines, e.newLines()...)
}

// set keeps the lines whose values are wanted, reuses or drops the option's others, and adds what is left.
func (e *iniEdit) set(lines []string) []string {
	bare := e.pending == nil
	if bare {
		e.pending = []string{""}
	}
	rewrite := func(i int, old iniLine, v string) {
		if line := sdk.Pick(v == "" && e.AllowNoValue, e.Option+"\n", e.format(e.Option, v)); line != lines[i] && (!e.IgnoreSpaces || old.commented || old.value != v) {
			lines[i], e.msg = line, "option changed"
		}
		e.pending = slices.DeleteFunc(e.pending, func(other string) bool { return other == v })
	}
	var others []int
	for i, line := range lines {
		switch old, ok := parseINILine(e.Option, line); {
		case !ok || (old.commented && !e.ModifyInactive):
		case slices.Contains(e.pending, old.value) || (bare && len(e.pending) > 0):
			rewrite(i, old, sdk.Pick(bare, "", old.value))
		case e.Exclusive && !e.AllowNoValue:
			others = append(others, i)
		}
	}
	for _, i := range others {
		if old, _ := parseINILine(e.Option, lines[i]); len(e.pending) > 0 {
			rewrite(i, old, e.pending[0])
		} else {
			lines[i], e.msg = "", "option changed"
		}
	}
	if len(e.pending) == 0 {
		return lines
	}
	last, _ := findLine(lines, false, func(line string) (bool, error) {
		text := strings.TrimSpace(line)
		return text != "" && text[0] != '#' && text[0] != ';', nil
	})
	e.msg = "option added"
	return slices.Insert(lines, last+1, e.newLines()...)
}
