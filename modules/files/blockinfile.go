package files

import (
	"cmp"
	"slices"
	"strings"

	"krikri/internal/py/pyre"
	"krikri/modules/sdk"
)

type blockinfileParams struct {
	State          string  `arg:"state" default:"present" choices:"absent,present" doc:"Whether the block must be there."`
	Block          string  `arg:"block" aliases:"content" default:"" doc:"The lines between the markers. An empty block is removed."`
	Marker         string  `arg:"marker" default:"# {mark} ANSIBLE MANAGED BLOCK" doc:"The line before and after the block."`
	MarkerBegin    string  `arg:"marker_begin" default:"BEGIN" doc:"What {mark} is before the block."`
	MarkerEnd      string  `arg:"marker_end" default:"END" doc:"What {mark} is after the block."`
	InsertAfter    *string `arg:"insertafter" doc:"A new block goes after the last line that this matches, or at EOF, the default."`
	InsertBefore   *string `arg:"insertbefore" doc:"A new block goes before the last line that this matches, or at BOF."`
	Create         bool    `arg:"create" default:"false" doc:"Create the file and its directory if they are missing."`
	PrependNewline bool    `arg:"prepend_newline" default:"false" doc:"Keep an empty line before the block."`
	AppendNewline  bool    `arg:"append_newline" default:"false" doc:"Keep an empty line after the block."`
	editOptions
}

func blockinfileModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "ansible.builtin.blockinfile", Doc: "Keeps a block of lines between two markers in a text file.", Check: true, Diff: true,
		Rules: sdk.Rules{MutuallyExclusive: [][]string{{"insertbefore", "insertafter"}}},
	}, blockinfile)
}

func blockinfile(t *sdk.Task, p *blockinfileParams) (*sdk.Result, error) {
	e, err := openEdit(t, &p.editOptions)
	switch {
	case err != nil:
		return nil, err
	case !e.existed && !p.Create:
		return nil, sdk.Failf("Path %s does not exist !", p.Path).With("rc", 257)
	case !e.existed && p.State == "absent":
		return sdk.Changed(false).Msgf("File %s not present", p.Path), nil
	}
	if err := checkAnchor(p.InsertAfter, p.InsertBefore); err != nil {
		return nil, err
	}
	begin := strings.ReplaceAll(p.Marker, "{mark}", p.MarkerBegin) + "\n"
	end := strings.ReplaceAll(p.Marker, "{mark}", p.MarkerEnd) + "\n"
	var block []string
	if p.State == "present" && p.Block != "" {
		block = []string{begin, withNewline(p.Block), end}
	}
	lines, at, err := p.cutOut(e, begin, end)
	if err != nil {
		return nil, err
	}
	if p.State == "present" {
		if p.PrependNewline && at > 0 && lines[at-1] != "\n" {
			block = slices.Insert(block, 0, "\n")
		}
		if p.AppendNewline && at < len(lines) && lines[at] != "\n" {
			block = append(block, "\n")
		}
	}
	e.set(strings.Join(insertLines(lines, at, block...), ""), sdk.Pick(p.State == "present" && p.Block != "", "Block inserted", "Block removed"))
	if !e.existed {
		e.changed, e.msg = true, "File created"
	}
	if err := e.save(); err != nil {
		return nil, err
	}
	r := sdk.Changed(e.changed).Set("msg", e.msg).Set("diff", e.diffs())
	if e.backup != "" {
		r.Set("backup_file", e.backup)
	}
	return r, nil
}

// cutOut returns the file's lines without the block, and the block's place among them.
func (p *blockinfileParams) cutOut(e *edit, begin, end string) (lines []string, at int, err error) {
	lines = e.lines()
	last := func(marker string) int {
		i, _ := findLine(lines, false, func(line string) (bool, error) { return line == marker, nil })
		return i
	}
	if from, to := last(begin), last(end); from >= 0 && to >= 0 {
		return slices.Delete(lines, min(from, to), max(from, to)+1), min(from, to), nil
	}
	anchor, after := sdk.Or(cmp.Or(p.InsertAfter, p.InsertBefore), "EOF"), p.InsertBefore == nil
	if anchor == sdk.Pick(after, "EOF", "BOF") {
		return lines, sdk.Pick(after, len(lines), 0), nil
	}
	re, err := pyre.Compile(anchor, pyre.ASCII)
	if err != nil {
		return nil, 0, err
	}
	if at, err = anchorLine(re, e.before, lines, after); at < 0 {
		return lines, len(lines), err
	}
	return lines, min(at+sdk.Pick(after, 1, 0), len(lines)), err
}

// anchorLine matches a pattern with the (?m) flag against the whole text, and any other line by line.
func anchorLine(re *pyre.Regexp, text string, lines []string, after bool) (int, error) {
	flags, _, _ := strings.Cut(re.Pattern, ")")
	if letters, ok := strings.CutPrefix(flags, "(?"); !ok || !strings.Contains(letters, "m") || strings.Trim(letters, "aiLmsux") != "" {
		return findLine(lines, false, re.Contains)
	}
	match, err := re.Search(text)
	if match == nil {
		return -1, err
	}
	start, end := match.ByteSpan(0)
	return strings.Count(text[:sdk.Pick(after, end, start)], "\n"), nil
}
