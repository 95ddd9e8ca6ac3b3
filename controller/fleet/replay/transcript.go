package replay

import (
	"regexp"
	"strings"
	"sync"

	"krikri/internal/terminal/harmless"
	"krikri/protocol/event"
)

// escapes matches the sequences that colour text, move the cursor or name the window.
var escapes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)?|[ -/]*[0-~])`)
})

// transcript gathers what a task's command wrote to its terminal.
type transcript struct {
	raw    []byte
	hidden bool
}

func (t *transcript) add(e *event.Terminal) {
	t.raw = append(t.raw, e.Output...)
	t.hidden = t.hidden || e.Secret
}

// take returns the text so far as the terminal was left showing it: a line that was
// written over, as by a progress bar, has its last content.
func (t *transcript) take() string {
	raw := string(t.raw)
	hidden := t.hidden
	*t = (transcript{})
	if hidden {
		return event.Hidden
	}
	var lines []string
	for line := range strings.Lines(escapes().ReplaceAllString(raw, "")) {
		line = strings.TrimRight(line, " \r\n")
		lines = append(lines, line[strings.LastIndexByte(line, '\r')+1:])
	}
	return strings.Trim(harmless.Text(strings.Join(lines, "\n")), "\n")
}
