package standing

import (
	"fmt"
	"testing"
	"time"

	"krikri/controller/gates"

	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// BenchmarkStep is one host's request while all others of 10,000 wait for the first.
func BenchmarkStep(b *testing.B) {
	const size = 10_000
	for name, c := range map[string]struct {
		play    PlannedPlay
		request gate.Request
	}{
		"serial":   {PlannedPlay{Gates: play.Gates{Batches: true, Leases: true}, Serial: []string{"1", "10%"}, MaxFail: -1}, gate.Request{Question: &gate.EnterPlay{}}},
		"run_once": {PlannedPlay{}, gate.Request{At: gate.Position{0, 1}, Question: &gate.RunTask{Task: 1, Once: true}}},
		"throttle": {PlannedPlay{}, gate.Request{At: gate.Position{0, 1}, Question: &gate.RunTask{Task: 1, Throttle: 5}}},
	} {
		b.Run(name, func(b *testing.B) {
			in := Input{Run: "1", Now: time.Unix(1e9, 0), WaitFor: waitFor, Hosts: &world{}, Roster: &Roster{Wave: map[string]int{}}}
			parts := Parts{}
			for i := range size {
				host := fmt.Sprint("web", i)
				in.Admitted, in.Wave[host] = append(in.Admitted, host), 0
				if i > 0 {
					parts[host], _ = hostFormat.Marshal(record{
						Run: "1", Active: true, At: c.request.At, Asked: &c.request, Since: in.Now, Conversation: gates.Conversation{Open: true}, Plays: make([]playRecord, 1),
					})
				}
			}
			c.play.Hosts, in.Host = in.Admitted, in.Admitted[size-1]
			in.Body, _ = gate.RequestFormat.Marshal(c.request)
			machine, written := (&world{t: b, plan: &Plan{Plays: []PlannedPlay{c.play}}}).open(parts), 0
			for b.Loop() {
				out, err := machine.Step(in)
				written = 0
				if err != nil {
					b.Fatal(err)
				}
				for _, part := range out.Changed {
					written += len(part)
				}
			}
			b.ReportMetric(float64(written), "stored-B/op")
		})
	}
}
