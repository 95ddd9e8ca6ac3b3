package web

import (
	"fmt"
	"slices"

	"krikri/protocol/operator"
)

// Releases is the list of releases.
type Releases struct{ operator.Releases }

func (Releases) frame() frame {
	return frame{template: "releases", Title: "Releases", Section: "releases", Refresh: 30}
}

// Rollout is one release on its way through the fleet.
type Rollout struct{ operator.Recap }

func (r *Rollout) frame() frame {
	return frame{template: "rollout", Title: fmt.Sprint("Release ", r.Release().Number), Section: "releases", Refresh: 3}
}

// Release returns the release.
func (r *Rollout) Release() operator.Release { return r.Releases[0] }

// Causes returns what failed.
func (r *Rollout) Causes() causes { return causesOf(&r.Recap) }

// course is the waves of a release, or the batches of one play: those around the current one.
type course struct {
	Play          string
	Stages        []stage
	Before, After int
}

// stage has its hosts by name if they are few, and otherwise as a map.
type stage struct {
	operator.Stage
	Few  []operator.Glance
	Band *band
}

func stageOf(s operator.Stage, states map[string]operator.State) stage {
	shown := stage{Stage: s}
	if len(s.Hosts) > listed {
		shown.Band = &band{}
	}
	for _, host := range s.Hosts {
		if shown.Band != nil {
			shown.Band.add(host, states[host])
		} else {
			shown.Few = append(shown.Few, operator.Glance{Name: host, State: states[host]})
		}
	}
	return shown
}

// Courses returns the waves, and then the batches of each play.
func (r *Rollout) Courses() (courses []course) {
	const behind, shown = 5, 25
	states := make(map[string]operator.State, len(r.Hosts))
	for _, standing := range r.Hosts {
		states[standing.Host] = standing.State
	}
	for rest := r.Stages; len(rest) > 0; {
		end := len(rest)
		if next := slices.IndexFunc(rest[1:], func(s operator.Stage) bool { return s.Number == 1 }); next >= 0 {
			end = 1 + next
		}
		all := rest[:end]
		rest = rest[end:]
		current := slices.IndexFunc(all, func(s operator.Stage) bool { return s.Phase != operator.Past })
		if current < 0 {
			current = len(all)
		}
		c := course{Play: all[0].Play, Before: max(0, min(current-behind, len(all)-shown))}
		c.After = max(0, len(all)-c.Before-shown)
		for _, s := range all[c.Before : len(all)-c.After] {
			c.Stages = append(c.Stages, stageOf(s, states))
		}
		courses = append(courses, c)
	}
	return courses
}
