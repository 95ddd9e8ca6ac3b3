package console

import (
	"io"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
)

// These methods print the parts from which other callbacks than the default one make their output.

// Columns returns the width that a banner fills.
func (c *Console) Columns() int { return c.columns }

// Banner prints a heading.
func (c *Console) Banner(title string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.banner(title)
}

// ShowAs prints text in the colour of a status.
func (c *Console) ShowAs(status event.Status, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.print(c.Out, text, [...]colour{green, yellow, cyan, red, brightRed}[min(status, event.Unreachable)])
}

// ShowDiff prints a result's diff.
func (c *Console) ShowDiff(diff value.Value) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, _ = io.WriteString(c.Out, c.Diff(diff))
}

// Explain prints the error of a failed task, unless it is nil or has been printed.
func (c *Console) Explain(failure *diag.Error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.once(c.Out, "[ERROR]: ", failure, red)
}

// Dump returns a result's fields over several lines, in the format that the settings ask for.
func (c *Console) Dump(fields *value.Dict) string { return c.dump(fields, true) }
