package fleet

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"krikri/agent/pull"
	"krikri/controller/publish"
	"krikri/protocol/api"
	"krikri/protocol/report"
	"krikri/protocol/wire"
)

// largeFleet has 10,000 enrolled hosts, and content with 200 files for them.
func largeFleet(b *testing.B) (*fleet, []*api.Identity, *publish.Content) {
	f, names := newFleet(b), make([]string, 10_000)
	for i := range names {
		names[i] = fmt.Sprint("web", i)
	}
	content := site(strings.Repeat("say a task;", 200), names...)
	for i := range 200 {
		content.Bundles[0].Files = append(content.Bundles[0].Files, text(fmt.Sprint("/p/", i), fmt.Sprint("file ", i)))
	}
	return f, must(f.server.Adopt(names, f.url()))(b), content
}

func BenchmarkPublishToTenThousand(b *testing.B) {
	f, _, content := largeFleet(b)
	for b.Loop() {
		f.publish(content)
	}
}

func BenchmarkRecapOfTenThousand(b *testing.B) {
	f, _, content := largeFleet(b)
	f.publish(content)
	f.tamper(`INSERT INTO runs SELECT host, 'R', 1, 1, 'completed', '', 0, 200, 0, 0, 0, 0, 0, 0, 1, 1, 1, FALSE, FALSE, '', '', zeroblob(2000) FROM assignments`)
	f.tamper(`UPDATE assignments SET run = 'R', admitted = TRUE`)
	for b.Loop() {
		equal(b, "the exit code", f.do("recap").code, 0)
	}
}

// BenchmarkCheckInAndReport is a host's whole traffic for one run, on a new connection.
func BenchmarkCheckInAndReport(b *testing.B) {
	f, hosts, content := largeFleet(b)
	f.publish(content)
	var calls atomic.Int64
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			n := calls.Add(1)
			client := pull.New(*hosts[n%int64(len(hosts))], func(api.Identity) {})
			must(client.CheckIn(b.Context(), &api.CheckIn{}))(b)
			r := &report.Report{Run: fmt.Sprint("R", n), Number: n, Sequence: 1, State: report.Completed, Body: make([]byte, 3000)}
			check(b, client.Send(b.Context(), api.RouteReports, must(wire.Encode(r))(b)))
			client.Close()
		}
	})
}
