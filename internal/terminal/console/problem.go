package console

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"krikri/internal/diag"
)

const excerptWidth = 120

// Error prints an error that ends the program.
func (c *Console) Error(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.once(c.Err, "[ERROR]: ", diag.From(err), red)
}

// Warn prints a warning, unless the same one has been printed.
func (c *Console) Warn(warning *diag.Error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if warning != nil && warning.Kind == diag.Deprecated {
		c.deprecate(warning)
	} else {
		c.once(c.Err, "[WARNING]: ", warning, brightPurple)
	}
}

func (c *Console) deprecate(warning *diag.Error) {
	if c.HideDeprecations {
		return
	}
	hint := &diag.Error{Msg: "Deprecation warnings can be disabled by setting `deprecation_warnings=False` in ansible.cfg."}
	c.once(c.Err, "[WARNING]: ", hint, brightPurple)
	c.once(c.Err, "[DEPRECATION WARNING]: ", warning, purple)
}

func (c *Console) once(to io.Writer, label string, problem *diag.Error, tint colour) {
	if problem == nil {
		return
	}
	text := label + c.describe(problem)
	if !c.said[text] {
		c.said[text] = true
		c.print(to, text, tint)
	}
}

// describe gives the whole message, and then one stanza for each place involved.
func (c *Console) describe(problem *diag.Error) string {
	var stanzas []string
	for rest := problem; rest != nil; {
		head := *rest
		for rest = rest.Cause; rest != nil && sharesStanza(&head, rest); rest = rest.Cause {
			head.Msg = diag.Join(head.Msg, rest.Msg)
		}
		stanzas = append(stanzas, c.stanza(&head))
	}
	text := stanzas[0]
	if len(stanzas) > 1 {
		text = problem.Error() + "\n\n" + strings.Join(stanzas, "\n\n<<< caused by >>>\n\n")
	}
	if text = strings.TrimSpace(text); strings.Contains(text, "\n") {
		text += "\n\n"
	}
	return text
}

func placed(e *diag.Error) bool { return !e.Origin.IsZero() || e.Subject != "" }

func sharesStanza(head, cause *diag.Error) bool {
	if !placed(cause) && cause.Help == "" {
		return cause.Kind != diag.NotFound || head.Origin.IsZero()
	}
	return cause.Origin == head.Origin && cause.Help == head.Help && (cause.Origin.Line > 0 || cause.Subject == head.Subject)
}

func (c *Console) stanza(e *diag.Error) string {
	text := e.Msg
	if placed(e) {
		text += "\nOrigin: " + e.Origin.String()
		if quoted := c.quote(e); quoted != "" {
			text += "\n\n" + quoted
		}
	}
	switch {
	case e.Help == "":
		return text
	case !strings.Contains(text+e.Help, "\n"):
		return closed(text) + " " + e.Help
	}
	return text + "\n\n" + e.Help
}

// closed ends one of Krikri's own messages with a full stop, for a hint to follow. Ansible's stay as they are.
func closed(message string) string {
	own := strings.HasPrefix(message, "cannot ") || strings.Contains(message, ": cannot ")
	if !own || strings.ContainsAny(message[len(message)-1:], ".!?") {
		return message
	}
	return message + "."
}

func (c *Console) quote(e *diag.Error) string {
	if !strings.HasPrefix(e.Origin.File, "/") {
		return shorten(e.Subject)
	}
	if e.Origin.Line == 0 {
		return ""
	}
	read := c.Source
	if read == nil {
		read = readSource
	}
	text, ok := read(e.Origin.File)
	switch {
	case !ok:
		return "(source not shown: not in the release)"
	case strings.HasPrefix(text, "$ANSIBLE_VAULT"):
		return "(source not shown: content is encrypted)"
	}
	return excerpt(text, e.Origin)
}

func readSource(file string) (string, bool) {
	data, err := os.ReadFile(file)
	return string(data), err == nil
}

// shorten puts text on one line, dropping whole words until it fits.
func shorten(text string) string {
	words := strings.Fields(text)
	if line := strings.Join(words, " "); len([]rune(line)) <= excerptWidth {
		return line
	}
	line := ""
	for _, word := range words {
		if len([]rune(line+word))+len(" [...]") > excerptWidth {
			break
		}
		line += word + " "
	}
	return line + "[...]"
}

// excerpt quotes the line at a place, and the two before it, with a pointer.
func excerpt(text string, at diag.Pos) string {
	lines := strings.SplitN(strings.TrimPrefix(text, "\ufeff"), "\n", at.Line+1)
	if at.Line > len(lines) || (at.Line == len(lines) && lines[at.Line-1] == "") {
		return "(source not shown: file truncated)"
	}
	margin := len(strconv.Itoa(at.Line))
	room := excerptWidth - margin - 1
	reach := room
	var out []string
	var line []rune
	for n := max(1, at.Line-2); n <= at.Line; n++ {
		line = []rune(strings.ReplaceAll(strings.TrimSuffix(lines[n-1], "\r"), "\t", " "))
		if len(line) > room {
			reach = room - 3
			line = append(line[:reach], '.', '.', '.')
		}
		if number := fmt.Sprintf("%*d", margin, n); len(line) == 0 {
			out = append(out, number)
		} else {
			out = append(out, number+" "+string(line))
		}
	}
	indent, label := strings.Repeat(" ", margin+1), fmt.Sprintf("column %d", at.Col)
	switch {
	case at.Col <= 0:
		out = append(out, indent+strings.Repeat("^", len(line)))
	case at.Col > reach:
	case at.Col+1+len(label) > room:
		out = append(out, fmt.Sprintf("%s%*s ^", indent, at.Col-2, label))
	default:
		out = append(out, fmt.Sprintf("%s%*s %s", indent, at.Col, "^", label))
	}
	return strings.Join(out, "\n")
}
