package fleet

import (
	"net/http"
	"syscall"
	"testing"
	"time"
)

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkSeeing looks at 10,000 hosts with the 20 releases that a store keeps. The
// times are of the command or the request and the controller together.
func BenchmarkSeeing(b *testing.B) {
	f := newFleet(b)
	f.showcase(10_000, 19)
	v := f.logIn()
	scraper := f.visitor()
	scraper.header.Set("Authorization", "Bearer "+f.do("operator", "add", "prometheus").line())
	for _, c := range []struct {
		name string
		look func() result
		code int
	}{
		{"recap", func() result { return f.do("recap") }, 0},
		{"fleet-page", func() result { return v.get("/") }, http.StatusOK},
		{"recap-json", func() result { return f.do("recap", "--json") }, 0},
		{"recap-host", func() result { return f.do("recap", "web0001") }, 0},
		{"hosts", func() result { return f.do("hosts") }, 0},
		{"hosts-page", func() result { return v.get("/hosts") }, http.StatusOK},
		{"host-page", func() result { return v.get("/hosts/web0001") }, http.StatusOK},
		{"rollout-page", func() result { return v.get("/releases/20") }, http.StatusOK},
		{"releases-page", func() result { return v.get("/releases") }, http.StatusOK},
		{"metrics", func() result { return scraper.get("/metrics") }, http.StatusOK},
	} {
		b.Run(c.name, func(b *testing.B) {
			before := cpuTime()
			for b.Loop() {
				equal(b, "the code", c.look().code, c.code)
			}
			b.ReportMetric(float64((cpuTime()-before).Milliseconds())/float64(b.N), "cpu-ms/op")
		})
	}
}
