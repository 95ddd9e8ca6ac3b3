package yaml

import (
	"errors"
	"io"
	"reflect"
	"strings"

	v3 "gopkg.in/yaml.v3"

	"krikri/internal/diag"
)

// yaml.v3 rejects a few things that libyaml accepts. They are hidden from it
// behind private-use characters, which keeps every column, and put back after.
const (
	hiddenQuestion  = "\U0010FFF0"
	hiddenBackslash = "\U0010FFF1"
	maxRepairs      = 64
)

// source is the text of one YAML stream.
type source struct {
	text, file string
	masked     bool
}

// fault is where and why the parser gave up.
type fault struct {
	context, problem string
	line, col        int
}

func (s *source) pos(n *v3.Node) diag.Pos { return diag.Pos{File: s.file, Line: n.Line, Col: n.Column} }

func (s *source) parse() ([]*v3.Node, error) {
	text := s.text
	for repairs := 0; ; repairs++ {
		docs, f := parseStream(text)
		if f == nil {
			return docs, nil
		}
		mended := repair(text, f)
		if mended == text || repairs == maxRepairs || strings.ContainsAny(s.text, hiddenQuestion+hiddenBackslash) {
			return nil, s.syntaxError(f)
		}
		text, s.masked = mended, true
	}
}

func parseStream(text string) (docs []*v3.Node, f *fault) {
	decoder := v3.NewDecoder(strings.NewReader(text))
	defer func() {
		if recover() != nil { // yaml.v3 has internal checks that panic
			docs, f = nil, &fault{problem: "the document is malformed"}
		}
	}()
	for {
		doc := new(v3.Node)
		switch err := decoder.Decode(doc); {
		case errors.Is(err, io.EOF):
			return docs, nil
		case err != nil:
			return nil, faultOf(decoder, err)
		}
		docs = append(docs, doc)
	}
}

// faultOf reads the parser's own record of an error, since the message of
// yaml.v3 has no column, and often the line of the enclosing block.
func faultOf(decoder *v3.Decoder, err error) *fault {
	outer := reflect.ValueOf(decoder).Elem().FieldByName("parser").Elem()
	state := outer.FieldByName("parser")
	f := &fault{context: state.FieldByName("context").String(), problem: state.FieldByName("problem").String()}
	mark := state.FieldByName("problem_mark")
	if f.problem == "" {
		f.problem, mark = strings.TrimPrefix(err.Error(), "yaml: "), outer.FieldByName("event").FieldByName("start_mark")
		if strings.HasPrefix(f.problem, "unknown anchor") {
			f.problem = "found undefined alias"
		}
	}
	f.line, f.col = int(mark.FieldByName("line").Int())+1, int(mark.FieldByName("column").Int())+1
	return f
}

// repair returns text with what caused f hidden, or text itself if f is a true error.
func repair(text string, f *fault) string {
	at := offsetOf(text, f.line, f.col)
	switch rest := text[at:]; {
	case strings.HasPrefix(rest, "%YAML 1.2"):
		return text[:at] + "%YAML 1.1" + rest[len("%YAML 1.2"):]
	case strings.HasPrefix(rest, `\/`):
		return strings.NewReplacer(`\\`, `\\`, `\/`, hiddenBackslash+"/").Replace(text)
	case strings.HasPrefix(rest, "?") && strings.Contains(f.context, "flow"):
		var out strings.Builder
		out.WriteString(text[:at] + hiddenQuestion)
		for i := 1; i < len(rest); i++ {
			if rest[i] == '?' && !strings.ContainsRune(" \t\r\n[{,\\", rune(rest[i-1])) {
				out.WriteString(hiddenQuestion)
			} else {
				out.WriteByte(rest[i])
			}
		}
		return out.String()
	}
	return text
}

// scalar returns a scalar's text with the hidden characters put back.
func (s *source) scalar(n *v3.Node) string {
	if !s.masked {
		return n.Value
	}
	backslash := `\`
	if n.Style&v3.DoubleQuotedStyle != 0 {
		backslash = ""
	}
	return strings.ReplaceAll(strings.ReplaceAll(n.Value, hiddenQuestion, "?"), hiddenBackslash, backslash)
}

// offsetOf returns the index in text of a line and column, or the nearest one.
func offsetOf(text string, line, col int) int {
	start := 0
	for ; line > 1; line-- {
		i := strings.IndexByte(text[start:], '\n')
		if i < 0 {
			return len(text)
		}
		start += i + 1
	}
	for i := range text[start:] {
		if col--; col <= 0 {
			return start + i
		}
	}
	return len(text)
}
