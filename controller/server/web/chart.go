package web

import (
	"time"

	"krikri/protocol/operator"
)

// Window is a stretch of time that the chart can show.
type Window struct {
	Name, Words string
	Step        time.Duration
	Steps       int
}

func windows() []Window {
	return []Window{{"4h", "4 hours", 5 * time.Minute, 48}, {"24h", "24 hours", 30 * time.Minute, 48}, {"7d", "7 days", 3 * time.Hour, 56}}
}

// WindowOf returns the window of a name, or else that of a day.
func WindowOf(name string) Window {
	for _, w := range windows() {
		if w.Name == name {
			return w
		}
	}
	return windows()[1]
}

// series is one row of the chart. Each has its own scale, or a few failures would
// vanish beside thousands of quiet runs.
type series struct {
	State       operator.State
	Total, Peak int
	Bars        []bar
}

// bar is drawn in a box that is 100 high.
type bar struct {
	Start       time.Time
	Runs        int
	Top, Height float64
}

func seriesOf(periods []operator.Period) (rows []series) {
	for _, state := range []operator.State{operator.Converged, operator.Changed, operator.Failed, operator.Held} {
		row := series{State: state, Bars: make([]bar, len(periods))}
		for i, period := range periods {
			row.Bars[i].Start = period.Start
			for outcome, runs := range period.Runs {
				if tone(outcome) == tone(state) {
					row.Bars[i].Runs += runs
				}
			}
			row.Total += row.Bars[i].Runs
			row.Peak = max(row.Peak, row.Bars[i].Runs)
		}
		for i := range row.Bars {
			if b := &row.Bars[i]; b.Runs > 0 {
				b.Height = max(5, 100*float64(b.Runs)/float64(row.Peak))
				b.Top = 100 - b.Height
			}
		}
		if row.Total > 0 || state != operator.Held {
			rows = append(rows, row)
		}
	}
	return rows
}
