package web

import (
	"fmt"
	"html/template"
	"net/url"
	"strconv"
	"strings"
	"time"

	"krikri/controller/fleet/wording"
	"krikri/internal/diag"
	"krikri/protocol/operator"
)

func functions() template.FuncMap {
	return template.FuncMap{
		"ago": wording.Stamp, "span": wording.Span, "title": wording.Title, "notes": wording.HostNotes, "terms": wording.Terms,
		"legend": legend, "sentence": sentence, "number": number, "count": count, "tone": tone, "shares": shares, "place": place, "join": strings.Join, "segment": url.PathEscape,
		"instant": func(at time.Time) string { return at.UTC().Format(time.RFC3339) },
		"sub":     func(a, b int) int { return a - b },
		"first":   func(n int, names []string) []string { return names[:min(n, len(names))] },
	}
}

// number groups digits in threes.
func number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

func count(n int, noun string) string { return number(n) + " " + wording.Plural(n, noun) }

// sentence makes one of an error's message.
func sentence(message string) string {
	if rest, found := strings.CutPrefix(message, "cannot"); found {
		message = "Cannot" + rest
	}
	return message + "."
}

// place keeps the end of a path, which tells the most: a role, its folder and the file.
func place(at diag.Pos) string {
	parts := strings.Split(at.File, "/")
	if len(parts) > 3 && parts[len(parts)-4] == "roles" {
		parts = parts[len(parts)-4:]
	} else {
		parts = parts[max(0, len(parts)-2):]
	}
	return diag.Pos{File: strings.Join(parts, "/"), Line: at.Line}.String()
}

// tone names the shape and the colour of a state. No two tones have one shape.
func tone(state operator.State) string {
	switch state {
	case operator.Converged:
		return "good"
	case operator.Changed:
		return "changed"
	case operator.Failed, operator.Unreachable, operator.Refused, operator.Interrupted:
		return "bad"
	case operator.Held, operator.Stale, operator.Missed, operator.WindowClosed:
		return "held"
	case operator.Pending, operator.Waiting, operator.Rebooting:
		return "due"
	case operator.Silent:
		return "silent"
	}
	return "off"
}

// share is one state's part of a bar that is 100 wide.
type share struct {
	State       operator.State
	Hosts       int
	From, Width float64
}

// shares returns the states that have hosts, from done to not begun.
func shares(totals map[operator.State]int) (parts []share) {
	all := 0
	at := 0.0
	for _, n := range totals {
		all += n
	}
	for _, wanted := range []string{"good", "changed", "bad", "held", "silent", "due", "off"} {
		for _, state := range operator.States() {
			if n := totals[state]; n > 0 && tone(state) == wanted {
				width := 100 * float64(n) / float64(all)
				parts = append(parts, share{state, n, at, width})
				at += width
			}
		}
	}
	return parts
}
