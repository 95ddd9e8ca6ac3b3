// Package wording is the phrases that the commands and the web page have in common.
package wording

import (
	"fmt"
	"strings"
	"time"

	"krikri/protocol/operator"
	"krikri/protocol/release"
)

// Plural returns a noun as it stands after the number n.
func Plural(n int, noun string) string {
	if n != 1 {
		return noun + "s"
	}
	return noun
}

// SomeOf lists names, or the first of many.
func SomeOf(names []string) string {
	const shown = 10
	if len(names) > shown+2 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// Target names a host or pool, with words for the pool of all hosts.
func Target(name string) string {
	if name == release.Everyone {
		return "hosts that enrol later"
	}
	return name
}

// Title names an assignment, with its mode unless that is the usual one.
func Title(assignment string, mode release.Mode) string {
	switch mode {
	case release.Enforce:
		return assignment
	case "":
		return "a former assignment"
	}
	return fmt.Sprintf("%s (%s)", assignment, mode)
}

// Ago says roughly how long before now something was.
func Ago(at, now time.Time) string {
	switch since := now.Sub(at); {
	case at.IsZero():
		return "never"
	case since < time.Minute:
		return fmt.Sprintf("%ds ago", max(since, 0)/time.Second)
	case since < time.Hour:
		return fmt.Sprintf("%dm ago", since/time.Minute)
	case since < 48*time.Hour:
		return fmt.Sprintf("%dh ago", since/time.Hour)
	default:
		return fmt.Sprintf("%dd ago", since/(24*time.Hour))
	}
}

// Stamp writes a time in this machine's zone.
func Stamp(at time.Time) string { return at.Local().Format(time.DateTime) }

// Span writes a duration with about as many digits as matter.
func Span(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return "<1ms"
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

type notes []string

func (n *notes) add(applies bool, format string, args ...any) {
	if applies {
		*n = append(*n, fmt.Sprintf(format, args...))
	}
}

// HostNotes says what is unusual about a host.
func HostNotes(host operator.Host) []string {
	var n notes
	n.add(host.Pool != "", "in pool %s", host.Pool)
	n.add(host.Offline, "air-gapped")
	n.add(host.Cloned, "ITS KEY IS IN USE ON TWO MACHINES")
	n.add(host.ClockSkew != 0, "its clock is off by %+d s", host.ClockSkew)
	n.add(host.Drifting, "drifts")
	n.add(host.Disabled != nil, "%s", host.Disabled)
	for _, standing := range host.Assignments {
		n.add(standing.State == operator.WindowClosed, "%s", standing.Reason)
		if pending := standing.PendingHandlers; len(pending) > 0 {
			n.add(true, "%s", pending[0])
			n.add(len(pending) > 1, "more pending handlers: %d", len(pending)-1)
		}
	}
	return n
}

// Terms says what is unusual about how a release runs.
func Terms(r operator.Release) []string {
	var n notes
	n.add(r.Waves > 1, "wave %d of %d", r.Wave, r.Waves)
	n.add(r.Restores != 0, "restores %d", r.Restores)
	n.add(r.Once, "once")
	n.add(r.Every > 0, "every %s", time.Duration(r.Every*float64(time.Second)))
	n.add(!r.NotBefore.IsZero(), "not before %s", Stamp(r.NotBefore))
	n.add(!r.NotAfter.IsZero(), "not after %s", Stamp(r.NotAfter))
	n.add(!r.Expires.IsZero(), "expires %s", Stamp(r.Expires))
	return n
}
