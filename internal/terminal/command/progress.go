package command

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

// Progress draws a bar for a long transfer, if its output is a terminal.
type Progress struct {
	out   io.Writer // nil if it is not
	label string
	next  time.Time
	drawn bool
}

const redrawEvery = 200 * time.Millisecond

// NewProgress returns a bar. A transfer that ends quickly never shows it.
func NewProgress(out io.Writer, label string) *Progress {
	if file, ok := out.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		out = nil
	}
	return &Progress{out: out, label: label, next: time.Now().Add(redrawEvery)}
}

// Update tells how many bytes are done.
func (p *Progress) Update(done, total int64) {
	p.draw(done, total, fmt.Sprintf("%d of %d MB", done/1e6, total/1e6))
}

// Count tells how many things are done.
func (p *Progress) Count(done, total int64) {
	p.draw(done, total, fmt.Sprintf("%d of %d", done, total))
}

func (p *Progress) draw(done, total int64, figures string) {
	if p.out == nil || total <= 0 || time.Now().Before(p.next) {
		return
	}
	const width = 30
	filled := int(min(done, total) * width / total)
	fmt.Fprintf(p.out, "\r%s [%s%s] %s", p.label, strings.Repeat("#", filled), strings.Repeat(" ", width-filled), figures)
	p.next, p.drawn = time.Now().Add(redrawEvery), true
}

// Done clears the bar.
func (p *Progress) Done() {
	if p.drawn {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}
