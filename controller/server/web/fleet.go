package web

import (
	"net/url"
	"slices"

	"krikri/protocol/operator"
	"krikri/protocol/release"
)

// listed is how many entries a panel lists, and how many hosts an entry names.
const listed = 8

// Fleet is the first page.
type Fleet struct {
	Pattern   string
	Hosts     []operator.Glance
	Recap     operator.Recap
	Window    Window
	RunCounts []operator.Period
}

func (*Fleet) frame() frame {
	return frame{template: "fleet", Title: "Fleet", Section: "fleet", Refresh: 10}
}

// verdict is the fleet in a few numbers.
type verdict struct {
	Totals map[operator.State]int
	// Running counts the hosts that are meant to run something, and Settled those whose latest run completed.
	Running, Settled, Amiss int
}

// Verdict counts the hosts.
func (f *Fleet) Verdict() verdict {
	v := verdict{Totals: map[operator.State]int{}}
	for _, host := range f.Hosts {
		v.Totals[host.State]++
	}
	for state, n := range v.Totals {
		switch tone(state) {
		case "off":
			continue
		case "good", "changed":
			v.Settled += n
		case "bad", "held", "silent":
			v.Amiss += n
		}
		v.Running += n
	}
	return v
}

// Bands returns the map.
func (f *Fleet) Bands() []*band { return bandsOf(f.Hosts) }

// Chart returns the runs over time.
func (f *Fleet) Chart() []series { return seriesOf(f.RunCounts) }

// Windows returns what the chart can show.
func (*Fleet) Windows() []Window { return windows() }

// Causes returns what failed.
func (f *Fleet) Causes() causes { return causesOf(&f.Recap) }

// Drift returns the most widespread drift.
func (f *Fleet) Drift() []operator.Drift { return f.Recap.Drift[:min(listed, len(f.Recap.Drift))] }

// progress is how the hosts that are meant to run one release stand with it.
type progress struct {
	operator.Release
	Totals map[operator.State]int
}

// Releases returns the standing releases that are in force, newest first.
func (f *Fleet) Releases() (all []progress) {
	totals := map[uint64]map[operator.State]int{}
	for _, r := range slices.Backward(f.Recap.Releases) {
		if r.Mode != release.Live && len(all) < listed {
			totals[r.Number] = map[operator.State]int{}
			all = append(all, progress{r, totals[r.Number]})
		}
	}
	for _, standing := range f.Recap.Hosts {
		if counts := totals[standing.Release]; counts != nil {
			counts[standing.State]++
		}
	}
	return all
}

// Silent returns the hosts that fell silent last.
func (f *Fleet) Silent() (hosts []operator.Standing) {
	for _, s := range f.Recap.Hosts {
		listedAlready := len(hosts) > 0 && hosts[len(hosts)-1].Host == s.Host
		if s.State == operator.Silent && !listedAlready {
			hosts = append(hosts, s)
		}
	}
	slices.SortStableFunc(hosts, func(a, b operator.Standing) int { return b.LastSeen.Compare(a.LastSeen) })
	return hosts[:min(listed, len(hosts))]
}

// causes is the most widespread failures, and how many others there are.
type causes struct {
	Listed []cause
	More   int
}

// cause is a failure, with the way to the runs of its first hosts.
type cause struct {
	operator.Failure
	Runs []link
	All  string
	Tone string
}

type link struct{ Text, Path string }

func causesOf(recap *operator.Recap) causes {
	const most = 20
	runs := map[string][]*operator.Standing{}
	for i, s := range recap.Hosts {
		if s.Run != nil && s.Run.Outcome() != operator.Converged && s.Run.Outcome() != operator.Changed {
			runs[s.Host] = append(runs[s.Host], &recap.Hosts[i])
		}
	}
	all := causes{More: max(0, len(recap.Failures)-most)}
	for _, failure := range recap.Failures[:len(recap.Failures)-all.More] {
		c := cause{Failure: failure, Tone: "bad"}
		for _, host := range failure.Hosts[:min(listed, len(failure.Hosts))] {
			to := link{host, "/hosts/" + url.PathEscape(host)}
			if len(runs[host]) == 1 {
				to.Path += "/runs/" + url.PathEscape(runs[host][0].Run.ID)
				c.Tone = tone(runs[host][0].Run.Outcome())
			}
			c.Runs = append(c.Runs, to)
		}
		c.All = "/hosts?" + operator.HostQuery{Cause: failure.ID}.Values().Encode()
		all.Listed = append(all.Listed, c)
	}
	return all
}
