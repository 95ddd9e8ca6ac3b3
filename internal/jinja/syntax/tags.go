package syntax

import (
	"errors"
	"strings"
	"unicode"
)

type tagKind int

const (
	noTag tagKind = iota
	printTag
	blockTag
	commentTag
	lineStatement
	lineComment
)

// scanner splits a template into text and tags, and applies whitespace control.
type scanner struct {
	Options
	src    string
	at     int
	tokens []token
}

// scan returns the tokens of a template. They end with tokEnd or tokError.
func scan(src string, options Options) *scanner {
	if strings.Contains(src, "\r") {
		src = strings.ReplaceAll(strings.ReplaceAll(src, "\r\n", "\n"), "\r", "\n")
	}
	if !options.KeepTrailingNewline {
		src = strings.TrimSuffix(src, "\n")
	}
	s := &scanner{Options: options, src: src, tokens: make([]token, 0, 16)}
	var err error
	for err == nil && s.at < len(src) {
		err = s.step()
	}
	s.finish(err)
	return s
}

func (s *scanner) finish(err error) {
	if err != nil {
		s.emit(tokError, err.Error(), s.at)
	} else {
		s.emit(tokEnd, "", s.at)
	}
}

func (s *scanner) emit(kind tokenKind, text string, at int) {
	s.tokens = append(s.tokens, token{kind: kind, text: text, at: at})
}

func (s *scanner) newlines(text string) string {
	if s.Newline == "\n" {
		return text
	}
	return strings.ReplaceAll(text, "\n", s.Newline)
}

func (s *scanner) text(text string) {
	if text != "" {
		s.emit(tokText, s.newlines(text), s.at)
	}
}

// nextTag finds the first opening delimiter, and the longest of those there.
func (s *scanner) nextTag() (kind tagKind, start, end int) {
	openers := [...]string{printTag: s.VariableStart, blockTag: s.BlockStart, commentTag: s.CommentStart,
		lineStatement: s.LineStatement, lineComment: s.LineComment}
	for start = s.at; start < len(s.src); start++ {
		for k, opener := range &openers {
			if opener == "" || opener[0] != s.src[start] || start+len(opener) <= end || !strings.HasPrefix(s.src[start:], opener) {
				continue
			}
			if before := strings.TrimRight(s.src[:start], " \t\v"); tagKind(k) != lineStatement || before == "" || before[len(before)-1] == '\n' {
				kind, end = tagKind(k), start+len(opener)
			}
		}
		if kind != noTag {
			break
		}
	}
	return kind, start, end
}

func (s *scanner) step() error {
	kind, start, end := s.nextTag()
	switch kind {
	case noTag:
		s.text(s.src[s.at:])
		s.at = len(s.src)
		return nil
	case lineStatement, lineComment:
		s.text(strings.TrimRight(s.src[s.at:start], " \t\v"))
		s.at = end
	default:
		s.textBefore(start, end, kind != printTag)
	}
	switch kind {
	case commentTag:
		return s.comment()
	case lineComment:
		line, _, _ := strings.Cut(s.src[s.at:], "\n")
		s.at += len(line)
		return nil
	case printTag:
		s.emit(tokPrintBegin, "", s.at)
	default:
		if after, ok := s.wordTag(s.at, "raw"); ok && kind == blockTag {
			return s.raw(after)
		}
		s.emit(tokBlockBegin, "", s.at)
	}
	return s.inside(kind)
}

// textBefore emits the text up to the delimiter at start..end, trimmed as the
// tag asks, and moves past the delimiter and its sign.
func (s *scanner) textBefore(start, end int, block bool) {
	text := s.src[s.at:start]
	switch rest := s.src[end:]; {
	case strings.HasPrefix(rest, "-"):
		text = strings.TrimRightFunc(text, unicode.IsSpace)
		end++
	case strings.HasPrefix(rest, "+"):
		end++
	case block && s.LstripBlocks:
		line := strings.LastIndexByte(text, '\n') + 1
		if (line > 0 || s.at == 0 || s.src[s.at-1] == '\n') && strings.TrimSpace(text[line:]) == "" {
			text = text[:line]
		}
	}
	s.text(text)
	s.at = end
}

func (s *scanner) skipSpace(at int) int {
	return len(s.src) - len(strings.TrimLeftFunc(s.src[at:], unicode.IsSpace))
}

// closes reports whether the closing delimiter stands at a place, and where the
// text after it starts.
func (s *scanner) closes(at int, delimiter string, block bool) (after int, ok bool) {
	rest := s.src[at:]
	switch {
	case rest == "":
		return 0, false
	case rest[0] == '-' && strings.HasPrefix(rest[1:], delimiter):
		return s.skipSpace(at + 1 + len(delimiter)), true
	case block && rest[0] == '+' && strings.HasPrefix(rest[1:], delimiter):
		return at + 1 + len(delimiter), true
	case !strings.HasPrefix(rest, delimiter):
		return 0, false
	case block && s.TrimBlocks && strings.HasPrefix(rest[len(delimiter):], "\n"):
		return at + len(delimiter) + 1, true
	}
	return at + len(delimiter), true
}

// wordTag reports whether the tag that is open at a place holds only word.
func (s *scanner) wordTag(at int, word string) (after int, ok bool) {
	if at = s.skipSpace(at); !strings.HasPrefix(s.src[at:], word) {
		return 0, false
	}
	return s.closes(s.skipSpace(at+len(word)), s.BlockEnd, word != "raw")
}

func (s *scanner) raw(from int) error {
	s.at = from
	for {
		i := strings.Index(s.src[from:], s.BlockStart)
		if i < 0 {
			return errors.New("Missing end of raw directive")
		}
		start, end := from+i, from+i+len(s.BlockStart)
		word := end
		if word < len(s.src) && (s.src[word] == '-' || s.src[word] == '+') {
			word++
		}
		if after, ok := s.wordTag(word, "endraw"); ok {
			s.textBefore(start, end, true)
			s.at = after
			return nil
		}
		from = start + 1
	}
}

func (s *scanner) comment() error {
	for at := s.at; at < len(s.src); at++ {
		if after, ok := s.closes(at, s.CommentEnd, true); ok {
			s.at = after
			return nil
		}
	}
	if s.at == len(s.src) {
		return nil
	}
	return errors.New("Missing end of comment tag")
}

// tagEnd reports whether a tag of the kind ends at a place.
func (s *scanner) tagEnd(kind tagKind, at int) (after int, ok bool) {
	switch kind {
	case printTag:
		return s.closes(at, s.VariableEnd, false)
	case blockTag:
		return s.closes(at, s.BlockEnd, true)
	case lineStatement:
		if at < len(s.src) && s.src[at] != '\n' {
			return 0, false
		}
		// The blank lines that follow go with the statement.
		if after = s.skipSpace(at); after == len(s.src) {
			return after, true
		}
		return strings.LastIndexByte(s.src[:after], '\n') + 1, true
	}
	return 0, false
}
