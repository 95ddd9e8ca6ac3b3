package load

import (
	"flag"
	"testing"
	"time"

	"krikri/controller/fleet/store/pgtest"
	"krikri/e2e/rig"
)

var (
	hosts       = flag.Int("hosts", 10_000, "how many hosts a benchmark's fleet has")
	others      = flag.Int("others", 0, "how many files that no task names the project has, when a template changes")
	rate        = flag.Int("rate", 170, "how many hosts wake each second")
	span        = flag.Duration("for", 30*time.Second, "how long hosts wake, or polls are held")
	controllers = flag.Int("postgres", 0, "serve from PostgreSQL with this many `controllers`, and not from SQLite with one")
	keep        = flag.String("keep", "", "leave the fleet in this new `folder`, whose controller0 is a state folder")

	programs rig.Programs
	postgres = pgtest.Server{Durable: true}
)

func TestMain(m *testing.M) { rig.Main(m, &programs, postgres.Stop) }

func large(b *testing.B, keywords, tasks string) *fleet {
	return newFleet(b, shape{hosts: *hosts, controllers: *controllers, keywords: keywords, tasks: tasks, dir: *keep})
}

// In the first round each host pulls the whole release; in the second it has it.
func BenchmarkPullAndReport(b *testing.B) {
	f := large(b, "", "")
	f.publish()
	for _, round := range []string{"new", "unchanged"} {
		b.Run(round, func(b *testing.B) { f.t = b; f.sustain(*rate, *span).report(b) })
	}
}

func BenchmarkPublish(b *testing.B)        { large(b, "", "").timedPublish().report(b) }
func BenchmarkChangeTemplate(b *testing.B) { large(b, "", "").changeTemplate(*others).report(b) }
func BenchmarkRecap(b *testing.B)          { large(b, "", "").look().report(b) }
func BenchmarkLongPolls(b *testing.B)      { large(b, "", "").holdPolls(*span).report(b) }
func BenchmarkSerial(b *testing.B)         { large(b, serialTenth, "").rollOutSerial(func() {}).report(b) }
func BenchmarkRunOnce(b *testing.B)        { large(b, "", onceTask).rollOutOnce().report(b) }
func BenchmarkKillOneOfTwo(b *testing.B)   { killOneOfTwo(b, *hosts).report(b) }

func killOneOfTwo(t testing.TB, hosts int) figures {
	f := newFleet(t, shape{hosts: hosts, controllers: 2, keywords: serialTenth})
	result := f.rollOutSerial(f.servers[1].Kill)
	if f.servers[1].ProcessState == nil {
		t.Fatal("no controller was killed")
	}
	return result
}

// Each scenario checks what the controller did. How fast is for the benchmarks to tell.
func TestEveryScenarioOnASmallFleet(t *testing.T) {
	for name, scenario := range map[string]struct {
		shape
		run  func(*fleet) figures
		unit string
	}{
		"pull and report": {shape{}, func(f *fleet) figures { f.publish(); return f.sustain(100, 200*time.Millisecond) }, "p99-ms"},
		"publish":         {shape{}, (*fleet).timedPublish, "command-MB"},
		"change":          {shape{}, func(f *fleet) figures { return f.changeTemplate(3000) }, "blob-bytes"},
		"recap":           {shape{}, (*fleet).look, "recap-ms"},
		"long polls":      {shape{}, func(f *fleet) figures { return f.holdPolls(time.Millisecond) }, "held"},
		"serial":          {shape{keywords: serialTenth}, func(f *fleet) figures { return f.rollOutSerial(func() {}) }, "s"},
		"run_once":        {shape{tasks: onceTask}, (*fleet).rollOutOnce, "s"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario.hosts, scenario.controllers = 30, *controllers
			if result := scenario.run(newFleet(t, scenario.shape)); result[scenario.unit] <= 0 {
				t.Errorf("it measured %v", result)
			}
		})
	}
}

func TestARolloutOutlivesOneOfTwoControllers(t *testing.T) { killOneOfTwo(t, 60) }
