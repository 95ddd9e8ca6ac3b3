package callbacks

import (
	"krikri/protocol/event"
)

// Run is one host's run, as its report has it.
type Run struct {
	Host   string
	Events []event.Event
	Stats  event.Stats
}

// Replay tells the callbacks of runs that have ended, and prints nothing of them itself. They come
// as one run of the free strategy would: play by play, and within a play host by host.
func (d *Dispatcher) Replay(runs []Run) {
	plays := d.project.Playbook.Plays
	d.dispatch([]*call{{method: onStart, playbook: d.project.Playbook.Files[0].Name}})
	stats := map[string]event.Stats{}
	parts := make([][]Run, len(plays))
	for _, run := range runs {
		stats[run.Host] = run.Stats
		for index, events := range splitByPlay(run.Events, len(plays)) {
			parts[index] = append(parts[index], Run{Host: run.Host, Events: events})
		}
	}
	for index, inPlay := range parts {
		if len(inPlay) > 0 {
			d.replayPlay(index, inPlay)
		}
	}
	d.dispatch([]*call{{method: onStats, stats: stats}})
}

// splitByPlay returns a run's events by the index of their play, of which there are count.
// Those that come before any play count as the first's.
func splitByPlay(events []event.Event, count int) map[int][]event.Event {
	parts := map[int][]event.Event{}
	index := 0
	for _, e := range events {
		if e.Play != nil {
			index = e.Play.Index
		}
		if index >= 0 && index < count {
			parts[index] = append(parts[index], e)
		}
	}
	return parts
}

func (d *Dispatcher) replayPlay(index int, runs []Run) {
	compiled := d.project.Playbook.Plays[index]
	play := &playInfo{
		Play:     event.Play{Index: index, Origin: compiled.Origin, Check: d.project.Settings.Check, Free: true},
		strategy: "free",
		patterns: compiled.WrittenPatterns(),
	}
	for _, run := range runs {
		play.hosts = append(play.hosts, run.Host)
		for _, e := range run.Events {
			if e.Play != nil && play.Name == "" {
				play.Name = e.Play.Name
			}
		}
	}
	d.dispatch(d.tracker.beginBatch(play))
	for _, run := range runs {
		for _, e := range run.Events {
			if e.Included != nil {
				d.dispatch([]*call{d.includedCall([]string{run.Host}, e.Included)})
			} else {
				d.dispatch(d.tracker.callsFor(run.Host, e))
			}
		}
	}
}
