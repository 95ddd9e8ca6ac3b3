package files

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"krikri/internal/jinja/py"
	"krikri/internal/py/pyre"
	"krikri/modules/sdk"
)

type replaceParams struct {
	Regexp   string `arg:"regexp,required" doc:"What to replace. ^ and $ match at each line."`
	Replace  string `arg:"replace" default:"" doc:"What takes its place, with \\1 or \\g<name> for groups."`
	After    string `arg:"after" doc:"Replace only after what this matches."`
	Before   string `arg:"before" doc:"Replace only before what this matches."`
	Encoding string `arg:"encoding" default:"utf-8" doc:"The file's encoding."`
	editOptions
}

func replaceModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "ansible.builtin.replace", Doc: "Replaces every match of a regular expression in a text file.", Check: true, Diff: true,
	}, replace)
}

func replace(t *sdk.Task, p *replaceParams) (*sdk.Result, error) {
	e, err := openEdit(t, &p.editOptions)
	if err != nil {
		return nil, err
	} else if !e.existed {
		return nil, sdk.Failf("Path %s does not exist !", p.Path).With("rc", 257)
	}
	before, err := py.Decode(e.before, p.Encoding, "surrogateescape")
	if err != nil {
		return nil, err
	}
	r := new(sdk.Result).Set("rc", 0)
	start, end, err := p.section(before)
	if err != nil {
		return nil, err
	} else if start < 0 {
		return r.Msgf("Pattern for before/after params did not match the given file: %s", p.sectionPattern()), nil
	}
	re, err := pyre.Compile(p.Regexp, pyre.Multiline)
	if err != nil {
		return nil, err
	}
	replaced, count, err := re.Sub(p.Replace, before[start:end], 0)
	if err != nil {
		return nil, sdk.Failf("Unable to process replace due to error: %v", err)
	}
	if replaced != before[start:end] {
		if err := p.checkLossless(e.before, before); err != nil {
			return nil, err
		}
		after := before[:start] + replaced + before[end:]
		encoded, err := py.Encode(after, p.Encoding, "strict")
		if err != nil {
			return nil, err
		}
		if e.set(encoded, fmt.Sprintf("%d replacements made", count)); t.Diff {
			r.Set("diff", sdk.TextDiff(p.Path, before, p.Path, after))
		}
	}
	if err := e.save(); err != nil {
		return nil, err
	}
	if r.Changed = e.changed; e.backup != "" {
		r.Set("backup_file", e.backup)
	}
	return r.Set("msg", e.msg), nil
}

// checkLossless refuses a file with bytes that its encoding lacks, and that would not be written back.
func (p *replaceParams) checkLossless(content, decoded string) error {
	if !strings.Contains(decoded, string(utf8.RuneError)) {
		return nil
	}
	if again, err := py.Encode(decoded, p.Encoding, "strict"); err != nil || again != content {
		return sdk.Failf("cannot edit %q: it holds bytes that are not %s. Correct encoding, or use latin-1", p.Path, p.Encoding)
	}
	return nil
}

func (p *replaceParams) sectionPattern() string {
	return p.After + "(?P<subsection>.*" + sdk.Pick(p.After != "" && p.Before != "", "?", "") + ")" + p.Before
}

// section returns the bytes that after and before leave to work on, or -1 if they do not match.
func (p *replaceParams) section(text string) (start, end int, err error) {
	if p.After == "" && p.Before == "" {
		return 0, len(text), nil
	}
	re, err := pyre.Compile(p.sectionPattern(), pyre.DotAll)
	if err != nil {
		return 0, 0, err
	}
	// With no after, a match could only start at the start; trying elsewhere takes quadratic time.
	match, err := sdk.Pick(p.After == "", re.Match, re.Search)(text)
	if match == nil {
		return -1, -1, err
	}
	group, _ := re.Index("subsection")
	start, end = match.ByteSpan(group)
	return start, end, nil
}
