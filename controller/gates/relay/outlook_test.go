package relay

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"krikri/protocol/operator"
)

func TestHowLongAHostIsWaitedFor(t *testing.T) {
	now := time.Now()
	const day = 24 * time.Hour
	for _, c := range []struct {
		enrolled, called, given time.Duration
		want                    string
	}{
		{day, 2 * time.Minute, 0, "last called 2m ago, and on a five-minute timer is due within 3m; it is unreachable in 15m"},
		{day, 12 * time.Minute, 0, "last called 12m ago, and on a five-minute timer was due 7m ago; it is unreachable in 8m"},
		{day, 3 * time.Hour, 0, "last called 3h ago, and on a five-minute timer was due 2h ago; it is unreachable in 30s"},
		{day, 3 * time.Hour, time.Hour, "last called 3h ago, and on a five-minute timer was due 2h ago; it is unreachable in 60m"},
		{time.Minute, time.Minute, 0, "has not called since it enrolled 1m ago, and on a five-minute timer is due within 4m; it is unreachable in 5m"},
		{day, day, 0, "has not called since it enrolled 24h ago, and on a five-minute timer was due 23h ago; it is unreachable in 30s"},
	} {
		host := operator.Host{Enrolled: now.Add(-c.enrolled), LastSeen: now.Add(-c.called)}
		if got := outlookOf(host, now, c.given).Describe(now); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestOnlyAHostThatStaysSilentIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		fleet := []operator.Host{
			{Name: "downloading", LastSeen: start.Add(-time.Hour)},
			{Name: "joined", LastSeen: start.Add(-time.Hour)},
			{Name: "late", LastSeen: start.Add(-18 * time.Minute)},
			{Name: "off", LastSeen: start.Add(-time.Hour)},
		}
		var gone []string
		watch := overdueWatch{
			outlooks:  map[string]Outlook{},
			hasJoined: func(host string) bool { return host == "joined" },
			fleet:     func() ([]operator.Host, error) { return fleet, nil },
			giveUp:    func(host, reason string) { gone = append(gone, fmt.Sprint(time.Since(start), " ", host, ": ", reason)) },
		}
		for _, host := range fleet {
			watch.outlooks[host.Name] = outlookOf(host, start, 0)
		}
		fleet[0].LastSeen = start
		watch.run(t.Context())
		want := []string{
			"30s off: its agent last called 1h ago; start it, or wait longer with --wait-for",
			"2m0s late: its agent last called 20m ago; start it, or wait longer with --wait-for",
		}
		if !slices.Equal(gone, want) {
			t.Errorf("it gave up on %q, want %q", gone, want)
		}
	})
}
