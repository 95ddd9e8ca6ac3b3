package pyre

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const maxNesting = 200

// translator rewrites a Python pattern in regexp2's syntax. Named groups become
// plain ones, since the two number them differently.
type translator struct {
	src    []rune
	at     int
	flags  Flags
	out    strings.Builder
	groups int
	names  []string
	index  map[string]int
	open   []openGroup
	// atom is where the last repeatable item starts in out, or -1.
	atom     int
	repeated bool
	// measure is that of the innermost open group.
	measure measure
}

type openGroup struct {
	source, out, number int
	flags               Flags
	// opening is how the group starts in out, and outer the measure of the group around it.
	opening string
	outer   measure
}

func errorAt(src []rune, at int, format string, args ...any) error {
	msg := fmt.Sprintf(format, args...) + fmt.Sprintf(" at position %d", at)
	if slices.Contains(src, '\n') {
		lines := strings.Split(string(src[:min(at, len(src))]), "\n")
		msg += fmt.Sprintf(" (line %d, column %d)", len(lines), len([]rune(lines[len(lines)-1]))+1)
	}
	return errors.New(msg)
}

func isDigit(c rune) bool  { return c >= '0' && c <= '9' }
func isLetter(c rune) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }

func isName(text string) bool {
	for i, c := range text {
		if c != '_' && !unicode.IsLetter(c) && (i == 0 || !unicode.IsDigit(c)) {
			return false
		}
	}
	return text != ""
}

func (t *translator) take(prefix string) bool {
	end := t.at + len(prefix)
	if end > len(t.src) || string(t.src[t.at:end]) != prefix {
		return false
	}
	t.at = end
	return true
}

func (t *translator) item(text string) {
	t.measure.add(1)
	t.atom, t.repeated = t.out.Len(), false
	t.out.WriteString(text)
}

func (t *translator) anchor(text string) {
	t.atom, t.repeated = -1, false
	t.out.WriteString(text)
}

func literal(c rune) string {
	if c < 0x80 && !isLetter(c) && !isDigit(c) {
		return fmt.Sprintf(`\x%02x`, c)
	}
	return string(c)
}

func (t *translator) run() error {
	t.atom = -1
	for t.at < len(t.src) {
		if err := t.step(); err != nil {
			return err
		}
	}
	if n := len(t.open); n > 0 {
		return errorAt(t.src, t.open[n-1].source, "missing ), unterminated subpattern")
	}
	return nil
}

func (t *translator) step() error {
	start, c := t.at, t.src[t.at]
	t.at++
	if t.flags&Verbose != 0 && (c == '#' || strings.ContainsRune(" \t\n\r\v\f", c)) {
		for c == '#' && t.at < len(t.src) && t.src[t.at] != '\n' {
			t.at++
		}
		return nil
	}
	switch c {
	case '\\':
		return t.escape(start)
	case '[':
		return t.class(start)
	case '(':
		return t.group(start)
	case ')':
		return t.pop(start)
	case '|':
		t.measure.endAlternative()
		t.anchor("|")
	case '^', '$':
		t.anchor(string(c))
	case '.':
		t.item(".")
	case '*', '+', '?':
		t.measure.repeat(varying)
		return t.repeat(start, string(c))
	case '{':
		return t.braces(start)
	default:
		t.item(literal(c))
	}
	return nil
}

func (t *translator) digits() string {
	from := t.at
	for t.at < len(t.src) && isDigit(t.src[t.at]) {
		t.at++
	}
	return string(t.src[from:t.at])
}

func (t *translator) braces(start int) error {
	low := t.digits()
	high, comma := low, t.take(",")
	if comma {
		high = t.digits()
	}
	if low == "" && !comma || !t.take("}") {
		t.at = start + 1
		t.item(literal('{'))
		return nil
	}
	least, lowErr := strconv.ParseInt("0"+low, 10, 32)
	most, highErr := strconv.ParseInt("0"+high, 10, 32)
	if lowErr != nil || highErr != nil {
		return errors.New("the repetition number is too large")
	}
	if high != "" && most < least {
		return errorAt(t.src, start+1, "min repeat greater than max repeat")
	}
	if high != "" && most == least {
		t.measure.repeat(width(least))
	} else {
		t.measure.repeat(varying)
	}
	return t.repeat(start, fmt.Sprintf("{%d,%s}", least, high))
}

func (t *translator) repeat(start int, quantifier string) error {
	if t.atom < 0 {
		return errorAt(t.src, start, "nothing to repeat")
	}
	if t.repeated {
		return errorAt(t.src, start, "multiple repeat")
	}
	t.repeated = true
	t.out.WriteString(quantifier)
	if t.take("?") {
		t.out.WriteByte('?')
	} else if t.take("+") {
		text := t.out.String()
		t.out.Reset()
		t.out.WriteString(text[:t.atom] + "(?>" + text[t.atom:] + ")")
	}
	return nil
}

func (t *translator) push(start, number int, opening string) error {
	if len(t.open) >= maxNesting {
		return errorAt(t.src, start, "groups nest too deeply")
	}
	t.open = append(t.open, openGroup{start, t.out.Len(), number, t.flags, opening, t.measure})
	t.measure = measure{}
	t.anchor(opening)
	return nil
}

// pop ends the innermost open group.
func (t *translator) pop(start int) error {
	if len(t.open) == 0 {
		return errorAt(t.src, start, "unbalanced parenthesis")
	}
	g := t.open[len(t.open)-1]
	t.open = t.open[:len(t.open)-1]
	t.flags = g.flags
	matched := t.measure.end()
	if matched == varying && strings.HasPrefix(g.opening, "(?<") {
		return errors.New("look-behind requires fixed-width pattern")
	}
	if slices.Contains([]string{"(?=", "(?!", "(?<=", "(?<!"}, g.opening) {
		matched = 0
	}
	t.measure = g.outer
	t.measure.add(matched)
	t.out.WriteByte(')')
	t.atom, t.repeated = g.out, false
	return nil
}

func (t *translator) name(end rune) (string, error) {
	size := slices.Index(t.src[t.at:], end)
	if size < 0 {
		return "", errorAt(t.src, t.at, "missing %c, unterminated name", end)
	} else if size == 0 {
		return "", errorAt(t.src, t.at, "missing group name")
	}
	name := string(t.src[t.at : t.at+size])
	t.at += size + 1
	return name, nil
}

func (t *translator) group(start int) error {
	if !t.take("?") {
		t.groups++
		return t.push(start, t.groups, "(")
	}
	for _, kind := range []string{":", "=", "!", "<=", "<!", ">"} {
		if t.take(kind) {
			return t.push(start, 0, "(?"+kind)
		}
	}
	switch {
	case t.at == len(t.src):
		return errorAt(t.src, t.at, "unexpected end of pattern")
	case t.take("P<"):
		return t.namedGroup(start)
	case t.take("P="), t.take("("):
		return t.groupUse(start)
	case t.take("#"):
		size := slices.Index(t.src[t.at:], ')')
		if size < 0 {
			return errorAt(t.src, start, "missing ), unterminated comment")
		}
		t.at += size + 1
		return nil
	case strings.ContainsRune("aimsux-", t.src[t.at]):
		return t.inlineFlags(start)
	}
	size := 1
	if c := t.src[t.at]; (c == 'P' || c == '<') && t.at+1 < len(t.src) {
		size = 2
	}
	return errorAt(t.src, start+1, "unknown extension ?%s", string(t.src[t.at:t.at+size]))
}

func (t *translator) namedGroup(start int) error {
	from := t.at
	name, err := t.name('>')
	if err != nil {
		return err
	}
	if !isName(name) {
		return errorAt(t.src, from, "bad character in group name '%s'", name)
	}
	t.groups++
	if was, ok := t.index[name]; ok {
		return errorAt(t.src, from, "redefinition of group name '%s' as group %d; was group %d", name, t.groups, was)
	}
	t.index[name], t.names = t.groups, append(t.names, name)
	return t.push(start, t.groups, "(")
}

// groupUse reads the rest of (?P=name) or of the condition in (?(name)yes|no).
func (t *translator) groupUse(start int) error {
	from, condition := t.at, t.src[t.at-1] == '('
	name, err := t.name(')')
	if err != nil {
		return err
	}
	number, ok := t.index[name]
	if n, err := strconv.Atoi(name); err == nil && condition {
		number, ok = n, true
	}
	if !ok {
		return errorAt(t.src, from, "unknown group name '%s'", name)
	}
	if condition {
		return t.push(start, 0, fmt.Sprintf("(?(%d)", number))
	}
	t.item(fmt.Sprintf(`\k<%d>`, number))
	return nil
}

func (t *translator) inlineFlags(start int) error {
	flags, off, kept := t.flags, false, ""
	for ; t.at < len(t.src); t.at++ {
		c := t.src[t.at]
		switch i := strings.IndexRune("imsxau", c); {
		case c == ')' && !off:
			if t.out.Len() > 0 {
				return errorAt(t.src, start, "global flags not at the start of the expression")
			}
			t.at++
			t.flags = flags
			return nil
		case c == ':':
			t.at++
			err := t.push(start, 0, "(?"+strings.TrimSuffix(kept, "-")+":")
			t.flags = flags
			return err
		case c == '-' && !off:
			off, kept = true, kept+"-"
		case i < 0:
			return errorAt(t.src, t.at, "unknown flag")
		default:
			bit := [...]Flags{IgnoreCase, Multiline, DotAll, Verbose, ASCII, 0}[i]
			if flags |= bit; off {
				flags &^= bit
			}
			if i < 3 {
				kept += string(c)
			}
		}
	}
	return errorAt(t.src, t.at, "missing -, : or )")
}
