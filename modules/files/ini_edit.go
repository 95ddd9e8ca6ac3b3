package files

import (
	"slices"
	"strings"

	"krikri/modules/sdk"
)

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
