package console

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
)

// Recap prints the PLAY RECAP, with the hosts in name order.
func (c *Console) Recap(stats map[string]event.Stats) {
	if c.Log != nil {
		c.Log.Recap(stats)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.banner("PLAY RECAP")
	var lines strings.Builder
	for _, host := range slices.Sorted(maps.Keys(stats)) {
		s := stats[host]
		tint := green
		if s.Failed > 0 || s.Unreachable > 0 {
			tint = red
		} else if s.Changed > 0 {
			tint = yellow
		}
		lines.WriteString(c.paint(host, tint) + strings.Repeat(" ", max(0, 26-utf8.RuneCountInString(host))) + " :")
		c.count(&lines, "ok=", s.OK, green)
		c.count(&lines, "changed=", s.Changed, yellow)
		c.count(&lines, "unreachable=", s.Unreachable, brightRed)
		c.count(&lines, "failed=", s.Failed, red)
		c.count(&lines, "skipped=", s.Skipped, cyan)
		c.count(&lines, "rescued=", s.Rescued, green)
		c.count(&lines, "ignored=", s.Ignored, brightPurple)
		lines.WriteByte('\n')
	}
	fmt.Fprintln(c.Out, lines.String())
}

func (c *Console) count(line *strings.Builder, name string, n int, tint colour) {
	if n == 0 {
		tint = plain
	}
	digits := strconv.Itoa(n)
	line.WriteByte(' ')
	line.WriteString(c.paint(name+digits+"    "[min(4, len(digits)):], tint))
}

// Totals prints what set_stats gathered, if the settings ask for it. The
// totals of the whole run are under the empty name.
func (c *Console) Totals(stats map[string]*value.Dict) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.CustomStats || len(stats) == 0 {
		return
	}
	oneLine := func(d *value.Dict) string {
		text, _ := value.JSONStyle{SortKeys: true, Multiline: true, Indent: " "}.Format(d)
		return strings.ReplaceAll(text, "\n", "")
	}
	c.banner("CUSTOM STATS:")
	for _, host := range slices.Sorted(maps.Keys(stats)) {
		if host != "" {
			c.print(c.Out, "\t"+host+": "+oneLine(stats[host]), plain)
		}
	}
	if run, ok := stats[""]; ok {
		c.print(c.Out, "\n\tRUN: "+oneLine(run), plain)
	}
	fmt.Fprintln(c.Out)
}

// DryRun prints the banner that opens and closes a run in check mode, if the
// settings ask for it.
func (c *Console) DryRun() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Check && c.CheckMarkers {
		c.banner("DRY RUN")
	}
}

// BeginPlaybook prints what comes before the first play of a playbook.
func (c *Console) BeginPlaybook(name string, plays int) {
	if c.Verbosity >= 2 {
		c.Event("", event.Event{Notice: &event.Notice{Level: event.Banner, Message: &diag.Error{Msg: "PLAYBOOK: " + filepath.Base(name)}}})
	}
	c.DryRun()
	c.Verbose(2, fmt.Sprintf("%d plays in %s", plays, name))
}

// EndPlaybook prints what comes after the last play of a playbook.
func (c *Console) EndPlaybook(stats map[string]event.Stats, totals map[string]*value.Dict) {
	c.Recap(stats)
	c.Totals(totals)
	c.DryRun()
}
