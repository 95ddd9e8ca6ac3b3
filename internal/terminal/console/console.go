// Package console prints a run as ansible-playbook's default callback does.
package console

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/width"

	"krikri/internal/masking"
	"krikri/internal/terminal/harmless"
	"krikri/protocol/event"
)

// Options says where and how to print.
type Options struct {
	Out, Err io.Writer
	event.Display
	Check bool // the run is in check mode
	// Source returns the text of a project file for an Origin block. With none,
	// the file is read from this machine.
	Source func(file string) (text string, ok bool)
	// Log, if set, prints the run again, with its secrets masked.
	Log *Console
	// Secrets holds the values that are masked in Log, or is nil.
	Secrets *masking.Known
}

// Console prints events. It may be used from several goroutines.
type Console struct {
	Options
	mu      sync.Mutex
	colour  bool
	columns int
	tasks   map[string]*event.Task // each host's current task
	shown   *event.Task            // the task whose banner was printed last
	said    map[string]bool        // warnings and errors, which print once
	free    bool
}

// New returns a console. It prints in colour if Out is a terminal.
func New(options Options) *Console {
	c := &Console{Options: options, columns: 79, tasks: map[string]*event.Task{}, said: map[string]bool{}}
	if file, ok := c.Out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		c.colour = os.Getenv("TERM") != "dumb" && os.Getenv("NO_COLOR") == ""
		if columns, _, err := term.GetSize(int(file.Fd())); err == nil {
			c.columns = max(c.columns, columns-1)
		}
	}
	c.colour = c.ForceColour || c.colour && !c.NoColour
	return c
}

// A colour is an SGR code.
type colour string

const (
	plain        colour = ""
	red          colour = "0;31"
	green        colour = "0;32"
	yellow       colour = "0;33"
	blue         colour = "0;34"
	purple       colour = "0;35"
	cyan         colour = "0;36"
	darkGrey     colour = "1;30"
	brightRed    colour = "1;31"
	brightPurple colour = "1;35"
)

// paint colours text, after making its control characters harmless: much of it
// comes from other machines.
func (c *Console) paint(text string, tint colour) string {
	text = harmless.Output(text)
	if !c.colour || tint == plain {
		return text
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = "\033[" + string(tint) + "m" + line + "\033[0m"
	}
	return strings.Join(lines, "\n")
}

func (c *Console) print(to io.Writer, text string, tint colour) {
	_, _ = io.WriteString(to, c.paint(strings.TrimSuffix(text, "\n"), tint)+"\n")
}

func (c *Console) banner(title string) {
	title = strings.TrimSpace(title)
	used := 0
	for _, r := range title {
		switch kind := width.LookupRune(r).Kind(); {
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			used += 2
		case !unicode.Is(unicode.Mn, r):
			used++
		}
	}
	c.print(c.Out, "\n"+title+" "+strings.Repeat("*", max(3, c.columns-used)), plain)
}

// Line prints a line of Krikri's own.
func (c *Console) Line(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.print(c.Out, text, plain)
}

// Waiting says, beside the run's output, which hosts it is waiting for. outlooks has a
// line for each of them whose absence is yet to be explained.
func (c *Console) Waiting(hosts, outlooks []string) {
	const most, mostOutlooks = 10, 3
	text := "Waiting for " + strings.Join(hosts[:min(most, len(hosts))], ", ")
	if len(hosts) > most {
		text += fmt.Sprintf(" and %d more", len(hosts)-most)
	}
	if len(outlooks) > 0 {
		text += "\n  " + strings.Join(outlooks[:min(mostOutlooks, len(outlooks))], "\n  ")
	}
	if len(outlooks) > mostOutlooks {
		text += fmt.Sprintf("\n  krikri-controller hosts shows when the other %d last called", len(outlooks)-mostOutlooks)
	}
	if len(outlooks) > 0 {
		text += "\n  To go on, start the agent there (krikri-agent run), leave hosts out with --limit, or set the wait with --wait-for."
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.print(c.Err, text, darkGrey)
}

// Verbose prints a line if the verbosity is at least level.
func (c *Console) Verbose(level int, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Verbosity >= level {
		c.print(c.Out, text, blue)
	}
}
