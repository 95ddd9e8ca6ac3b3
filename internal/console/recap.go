package console

import (
	"fmt"
	"maps"
	"slices"
	"strings"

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
	for _, host := range slices.Sorted(maps.Keys(stats)) {
		s := stats[host]
		tint := green
		if s.Failed > 0 || s.Unreachable > 0 {
			tint = red
		} else if s.Changed > 0 {
			tint = yellow
		}
		pad := strings.Repeat(" ", max(0, 26-len([]rune(host))))
		fmt.Fprintf(c.Out, "%s%s : %s %s %s %s %s %s %s\n", c.paint(host, tint), pad,
			c.count("ok", s.OK, green), c.count("changed", s.Changed, yellow),
			c.count("unreachable", s.Unreachable, brightRed), c.count("failed", s.Failed, red),
			c.count("skipped", s.Skipped, cyan), c.count("rescued", s.Rescued, green),
			c.count("ignored", s.Ignored, brightPurple))
	}
	fmt.Fprintln(c.Out)
}

func (c *Console) count(name string, n int, tint colour) string {
	if n == 0 {
		tint = plain
	}
	return c.paint(fmt.Sprintf("%s=%-4d", name, n), tint)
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
