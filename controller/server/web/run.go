package web

import (
	"strings"
	"time"

	"krikri/protocol/operator"
)

// maxQuiet is how many tasks that changed nothing a page lists.
const maxQuiet = 2000

// Run is one run, task by task.
type Run struct{ operator.Replay }

func (r *Run) frame() frame {
	return frame{template: "run", Title: "A run of " + r.Host, Section: "hosts"}
}

// step is a task as the page draws it.
type step struct {
	operator.Step
	NewPlay bool
	Quiet   bool
	Tone    string
	Took    time.Duration
	Width   float64 // of its time, where the slowest task has 100
	Lines   []diffLine
}

type diffLine struct{ Kind, Text string }

// listing is a run's steps, and what is to be said of them.
type listing struct {
	Steps   []step
	Omitted int
	// NoDiffs tells that tasks changed the host, and none left a diff.
	NoDiffs bool
}

// Listing returns the steps.
func (r *Run) Listing() listing {
	tones := map[string]string{"ok": "good", "changed": "changed", "failed": "bad", "unreachable": "bad", "ignored": "held", "rescued": "held", "skipped": "off", "": "due"}
	l := listing{NoDiffs: r.Run.Stats.Changed > 0}
	slowest := 0.001
	quiet := 0
	for _, s := range r.Steps {
		slowest = max(slowest, s.Seconds)
	}
	for _, s := range r.Steps {
		shown := step{
			Step: s, NewPlay: len(l.Steps) == 0 || l.Steps[len(l.Steps)-1].Play != s.Play, Quiet: s.Status == "ok" || s.Status == "skipped",
			Tone: tones[s.Status], Took: time.Duration(s.Seconds * float64(time.Second)), Width: 100 * max(0, s.Seconds) / slowest, Lines: diffLines(s.Diff),
		}
		l.NoDiffs = l.NoDiffs && s.Diff == ""
		if shown.Quiet {
			quiet++
		}
		if shown.Quiet && quiet > maxQuiet {
			l.Omitted++
		} else {
			l.Steps = append(l.Steps, shown)
		}
	}
	return l
}

func diffLines(diff string) (lines []diffLine) {
	for line := range strings.Lines(diff) {
		kind := ""
		switch {
		case strings.HasPrefix(line, "--- before"), strings.HasPrefix(line, "+++ after"), strings.HasPrefix(line, "@@"):
			kind = "at"
		case line[0] == '+':
			kind = "plus"
		case line[0] == '-':
			kind = "minus"
		}
		lines = append(lines, diffLine{kind, strings.TrimSuffix(line, "\n")})
	}
	return lines
}
