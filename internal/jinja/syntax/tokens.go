package syntax

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/nikolalohinski/gonja/v2/config"
	"github.com/nikolalohinski/gonja/v2/tokens"

	"krikri/internal/value"
)

type tokenKind uint8

const (
	tokEnd tokenKind = iota
	tokError
	tokText
	tokPrintBegin
	tokPrintEnd
	tokBlockBegin
	tokBlockEnd
	tokName
	tokString
	tokInteger
	tokFloat
	tokOperator
)

type token struct {
	kind tokenKind
	text string
	at   int
}

// String names a token as Jinja's messages do.
func (t token) String() string {
	if t.kind == tokName || t.kind == tokOperator {
		return t.text
	}
	return [...]string{tokEnd: "end of template", tokText: "template data / text",
		tokPrintBegin: "begin of print statement", tokPrintEnd: "end of print statement",
		tokBlockBegin: "begin of statement block", tokBlockEnd: "end of statement block",
		tokName: "name", tokString: "string", tokInteger: "integer", tokFloat: "float"}[t.kind]
}

// maskOpen stands for the opening delimiter in a mask. The other delimiters that
// gonja is given occur in no mask.
const maskOpen = "\x01"

var prototypeLexer = sync.OnceValue(func() *tokens.Lexer {
	return tokens.NewLexer("", &config.Config{
		VariableStartString: maskOpen, VariableEndString: "\x02", BlockStartString: "\x03", BlockEndString: "\x04",
		CommentStartString: "\x05", CommentEndString: "\x06",
	})
})

// inside emits the tokens of the tag that is open, and its end.
//
// gonja misreads escapes, newlines and numeric attributes, so it is given a mask
// of the same length in which they cannot occur, and each token's text is cut
// from the source.
func (s *scanner) inside(kind tagKind) error {
	mask, after, maskErr := s.mask(kind)
	lexer := *prototypeLexer()
	lexer.Input, lexer.Tokens = maskOpen+" "+mask, make(chan *tokens.Token, len(mask)+8)
	lexer.Run()
	for t := range lexer.Tokens {
		at := s.at + t.Pos - len(maskOpen+" ")
		switch t.Type {
		case tokens.VariableBegin, tokens.Whitespace, tokens.EOF:
		case tokens.Error:
			return fmt.Errorf("invalid number at %d", utf8.RuneCountInString(s.src[:at]))
		case tokens.String:
			text := s.newlines(s.src[at+1 : at+1+len(t.Val)])
			if !s.RawStrings || kind != printTag {
				var err error
				if text, err = unescape(text); err != nil {
					return err
				}
			}
			s.emit(tokString, text, at)
		case tokens.Float:
			s.emit(tokFloat, t.Val, at)
		case tokens.Integer, tokens.Name, tokens.And, tokens.Or, tokens.Not, tokens.In, tokens.Is:
			s.word(t.Val, at)
		default:
			s.emit(tokOperator, s.src[at:at+len(t.Val)], at)
		}
	}
	if s.at += len(mask); maskErr != nil || after < 0 {
		return maskErr
	}
	if kind == printTag {
		s.emit(tokPrintEnd, "", s.at)
	} else {
		s.emit(tokBlockEnd, "", s.at)
	}
	s.at = after
	return nil
}

// word emits a name or an integer, which gonja joins to what follows it: "1if"
// is two tokens, and so is "0644".
func (s *scanner) word(text string, at int) {
	for text != "" && isDigit(text[0]) {
		rest := strings.TrimLeft(text, "0123456789_")
		if _, ok := parseInteger(text); ok && (text[0] != '0' || rest != "") {
			rest = ""
		} else if text[0] == '0' {
			rest = strings.TrimLeft(text, "0_")
		}
		s.emit(tokInteger, text[:len(text)-len(rest)], at)
		text = rest
	}
	if text != "" {
		s.emit(tokName, text, at)
	}
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

// mask finds the end of the open tag, and returns its inside with the contents
// of strings blanked, white space as spaces, and brackets and dots as commas.
// after is where the next text starts, or -1 if the source ends first.
func (s *scanner) mask(kind tagKind) (mask string, after int, err error) {
	var out strings.Builder
	var open []byte
	for at := s.at; ; {
		if after, ok := s.tagEnd(kind, at); ok && len(open) == 0 {
			return out.String(), after, nil
		}
		if at == len(s.src) {
			return out.String(), -1, nil
		}
		r, size := utf8.DecodeRuneInString(s.src[at:])
		piece := s.src[at : at+size]
		switch {
		case r == '"' || r == '\'':
			if size = stringLength(s.src[at:]); size == 0 {
				return out.String(), 0, s.unexpected(r, at)
			}
			piece = `"` + strings.Repeat("x", size-2) + `"`
		case unicode.IsSpace(r):
			piece = "   "[:size]
		case r == '(' || r == '[' || r == '{':
			open, piece = append(open, ")]}"[strings.IndexRune("([{", r)]), ","
		case r == ')' || r == ']' || r == '}':
			if len(open) == 0 {
				return out.String(), 0, fmt.Errorf("unexpected '%c'", r)
			} else if want := rune(open[len(open)-1]); want != r {
				return out.String(), 0, fmt.Errorf("unexpected '%c', expected '%c'", r, want)
			}
			open, piece = open[:len(open)-1], ","
		case r == ';' || r == '.' && !s.decimalPoint(at):
			piece = ","
		case r == '!' && strings.HasPrefix(s.src[at:], "!="):
			piece = "!="
		case r == '_' || unicode.IsLetter(r) || strings.ContainsRune("0123456789+-*/%~=<>.:|,", r):
		default:
			return out.String(), 0, s.unexpected(r, at)
		}
		out.WriteString(piece)
		at += len(piece)
	}
}

func (s *scanner) unexpected(r rune, at int) error {
	return fmt.Errorf("unexpected char %s at %d", value.Repr(value.Str(string(r))), utf8.RuneCountInString(s.src[:at]))
}

// decimalPoint reports whether a dot is within a number, and not before an attribute.
func (s *scanner) decimalPoint(at int) bool {
	if at+1 == len(s.src) || !isDigit(s.src[at+1]) {
		return false
	}
	before := strings.TrimRight(s.src[s.at:at], "0123456789_")
	last, _ := utf8.DecodeLastRuneInString(before)
	return isDigit(s.src[s.at+len(before)]) && last != '.' && !unicode.IsLetter(last)
}

// stringLength returns the size of the literal that starts text, or 0 if it has no end.
func stringLength(text string) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case text[0]:
			return i + 1
		}
	}
	return 0
}

// unescape resolves Python's escapes. An unknown one keeps its backslash.
func unescape(text string) (string, error) {
	var out strings.Builder
	for {
		plain, rest, found := strings.Cut(text, `\`)
		if !found {
			return out.String() + text, nil
		}
		out.WriteString(plain)
		text = rest[1:]
		c := rest[0]
		if i := strings.IndexByte(`abfnrtv\'"`, c); i >= 0 {
			out.WriteByte("\a\b\f\n\r\t\v\\'\""[i])
		} else if i := strings.IndexByte("xuU", c); i >= 0 {
			digits := 2 << i
			code, err := strconv.ParseUint(text[:min(digits, len(text))], 16, 31)
			if err != nil || len(text) < digits {
				return "", fmt.Errorf(`truncated \%c%s escape`, c, strings.Repeat("X", digits))
			}
			out.WriteRune(rune(code))
			text = text[digits:]
		} else if c >= '0' && c <= '7' {
			digits := min(3, len(rest)-len(strings.TrimLeft(rest, "01234567")))
			code, _ := strconv.ParseUint(rest[:digits], 8, 16) // at most 0777
			out.WriteRune(rune(code))
			text = rest[digits:]
		} else if c == 'N' {
			return "", errors.New(`cannot read the escape \N: write the character itself, or its code after \u`)
		} else if c != '\n' {
			out.WriteByte('\\')
			text = rest
		}
	}
}
