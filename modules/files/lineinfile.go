package files

import (
	"cmp"
	"fmt"
	"strings"

	"krikri/internal/py/pyre"
	"krikri/modules/sdk"
)

type lineinfileParams struct {
	State        string  `arg:"state" default:"present" choices:"absent,present" doc:"Whether the line must be there."`
	Line         *string `arg:"line" aliases:"value" doc:"The line."`
	Regexp       *string `arg:"regexp" aliases:"regex" doc:"Matches the line to replace, which is the last that matches, or all the lines to remove."`
	SearchString *string `arg:"search_string" doc:"Plain text that serves as regexp does."`
	InsertAfter  *string `arg:"insertafter" doc:"A new line goes after the last one that this matches, or at EOF, the default."`
	InsertBefore *string `arg:"insertbefore" doc:"A new line goes before the last one that this matches, or at BOF."`
	Backrefs     bool    `arg:"backrefs" default:"false" doc:"Fill groups of regexp into the line, and add nothing if it does not match."`
	FirstMatch   bool    `arg:"firstmatch" default:"false" doc:"Use the first line that matches, not the last."`
	Create       bool    `arg:"create" default:"false" doc:"Create the file and its directory if they are missing."`
	editOptions
}

func lineinfileModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "ansible.builtin.lineinfile", Doc: "Makes sure that one line is in a text file, or is not.", Check: true, Diff: true,
		Rules: sdk.Rules{MutuallyExclusive: [][]string{{"insertbefore", "insertafter"}, {"regexp", "search_string"}, {"backrefs", "search_string"}}},
	}, lineinfile)
}

func lineinfile(t *sdk.Task, p *lineinfileParams) (*sdk.Result, error) {
	const matchesAll = "The %s is an empty string, which will match every line in the file. " +
		"This may have unintended consequences, such as replacing the last line in the file rather than appending.%s"
	if sdk.Or(p.Regexp, ".") == "" {
		t.Warnf(matchesAll, "regular expression", " If this is desired, use '^' to match every line in the file and avoid this warning.")
	} else if sdk.Or(p.SearchString, ".") == "" {
		t.Warnf(matchesAll, "search string", "")
	}
	e, err := openEdit(t, &p.editOptions)
	if err != nil {
		return nil, err
	}
	r := new(sdk.Result)
	switch absent := p.State == "absent"; {
	case absent && cmp.Or(p.Line, p.Regexp, p.SearchString) == nil:
		return nil, sdk.Failf("one of line, search_string, or regexp is required with state=absent")
	case absent && !e.existed:
		return r.Msgf("file not present"), nil
	case absent:
		err = p.remove(e, r)
	case p.Backrefs && p.Regexp == nil:
		return nil, sdk.Failf("regexp is required with backrefs=true")
	case p.Line == nil:
		return nil, sdk.Failf("line is required with state=present")
	case !e.existed && !p.Create:
		return nil, sdk.Failf("Destination %s does not exist !", p.Path).With("rc", 257)
	default:
		err = p.ensure(e)
	}
	if err == nil && (e.existed || e.changed) {
		err = e.save()
	}
	r.Changed = e.changed
	return r.Set("msg", e.msg).Set("backup", e.backup).Set("diff", e.diffs()), err
}

// lineTest tells whether a line, with its end, is one of those sought.
type lineTest func(line string) (bool, error)

// selector also returns the compiled regexp, if that is what selects.
func (p *lineinfileParams) selector() (lineTest, *pyre.Regexp, error) {
	switch {
	case p.Regexp != nil:
		re, err := pyre.Compile(*p.Regexp, pyre.ASCII)
		return re.Contains, re, err
	case p.SearchString != nil:
		return func(line string) (bool, error) { return strings.Contains(line, *p.SearchString), nil }, nil, nil
	}
	return func(line string) (bool, error) { return chomp(line) == *p.Line, nil }, nil, nil
}

// findLine returns the index of the first or last line that passes, or -1.
func findLine(lines []string, first bool, test lineTest) (int, error) {
	for n := range lines {
		i := sdk.Pick(first, n, len(lines)-1-n)
		if found, err := test(lines[i]); found || err != nil {
			return i, err
		}
	}
	return -1, nil
}

func (p *lineinfileParams) remove(e *edit, r *sdk.Result) error {
	test, _, err := p.selector()
	if err != nil {
		return err
	}
	var kept strings.Builder
	found := 0
	for line := range strings.Lines(e.before) {
		if drop, err := test(line); err != nil {
			return err
		} else if drop {
			found++
		} else {
			kept.WriteString(line)
		}
	}
	e.set(kept.String(), fmt.Sprintf("%d line(s) removed", found))
	r.Set("found", found)
	return nil
}

func withNewline(line string) string { return strings.TrimSuffix(line, "\n") + "\n" }

func (p *lineinfileParams) ensure(e *edit) error {
	lines, line, at := e.lines(), *p.Line, -1
	if err := checkAnchor(p.InsertAfter, p.InsertBefore); err != nil {
		return err
	}
	test, re, err := p.selector()
	if err == nil && cmp.Or(p.Regexp, p.SearchString) != nil {
		at, err = findLine(lines, p.FirstMatch, test)
	}
	if err == nil && at >= 0 && p.Backrefs {
		line, err = expandLine(re, lines[at], line)
	}
	if err != nil {
		return err
	}
	insertAt := -1
	if at < 0 {
		if at, insertAt, err = p.place(lines); err != nil {
			return err
		}
	}
	switch {
	case at >= 0:
		lines[at] = withNewline(line)
		e.set(strings.Join(lines, ""), "line replaced")
	case !p.Backrefs && insertAt >= 0:
		e.set(strings.Join(insertLines(lines, insertAt, line+"\n"), ""), "line added")
	}
	return nil
}

// checkAnchor refuses an insertafter or insertbefore that is no regular expression, also where it is not needed.
func checkAnchor(after, before *string) error {
	anchor := cmp.Or(after, before)
	if anchor == nil {
		return nil
	}
	_, err := pyre.Compile(*anchor, pyre.ASCII)
	return err
}

func expandLine(re *pyre.Regexp, matched, line string) (string, error) {
	template, err := re.Template(line)
	if err != nil {
		return "", err
	}
	match, err := re.Search(matched)
	if err != nil {
		return "", err
	}
	return template.Expand(match), nil
}

// place returns the index of the very line, if it is there, or else where it
// goes. Both are -1 if it already follows its anchor.
func (p *lineinfileParams) place(lines []string) (at, insertAt int, err error) {
	anchor, after := sdk.Or(cmp.Or(p.InsertAfter, p.InsertBefore), "EOF"), p.InsertBefore == nil
	isLine := func(line string) (bool, error) { return chomp(line) == *p.Line, nil }
	insertAt, searched := sdk.Pick(anchor == "BOF", 0, len(lines)), lines
	if anchor != "BOF" && (anchor != "EOF" || !after) && anchor != "" {
		re, err := pyre.Compile(anchor, pyre.ASCII)
		if err != nil {
			return 0, 0, err
		}
		found, err := findLine(lines, p.FirstMatch, re.Contains)
		if err != nil {
			return 0, 0, err
		}
		if found >= 0 {
			if insertAt = found + sdk.Pick(after, 1, 0); p.FirstMatch {
				searched = lines[:found+1]
			}
		}
	}
	if at, _ = findLine(searched, false, isLine); at < 0 && after && insertAt < len(lines) && chomp(lines[insertAt]) == chomp(*p.Line) {
		insertAt = -1
	}
	return at, insertAt, nil
}
