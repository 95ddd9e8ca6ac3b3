package fleet

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"krikri/controller/fleet/store"
	"krikri/controller/publish"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/report"
	"krikri/protocol/wire"
)

// showcase fills a fleet's store with made-up hosts in the middle of a rollout, after
// some former releases, of which all ran the last two. It returns the number of the newest release.
func (f *fleet) showcase(size, former int) uint64 {
	var names []string
	for _, family := range []struct {
		name  string
		share int
	}{{"app", 30}, {"cache", 8}, {"db", 6}, {"edge", 16}, {"web", 40}} {
		for i := range size * family.share / 100 {
			names = append(names, fmt.Sprintf("%s%0*d", family.name, len(fmt.Sprint(size))-1, i+1))
		}
	}
	must(f.server.Fleet.Enrolment.Adopt(names, f.url()))(f.t)
	luck := rand.New(rand.NewPCG(1, 2))
	now := f.now()
	for age := former; age > 0; age-- {
		check(f.t, f.state.Store.Write(func(tx *store.Tx) error {
			r := store.Release{
				Sequence: uint64(tx.Counters().Advance(store.Sequence, 1)), Assignment: "site", Mode: release.Enforce, Playbook: "site.yml", PublishedBy: "ci",
				Published: now.Add(-time.Duration(age) * 7 * time.Hour), Secret: []byte{0},
			}
			r.Rollout.Waves = 1
			tx.Releases().Add(r)
			for _, name := range names {
				tx.Assignments().Add(store.Assignment{Host: name, Sequence: r.Sequence, Slot: "site", Target: name, Admitted: true})
				if age <= 2 {
					tx.Runs().Add(name, madeUpRun(r.Sequence, r.Published), r.Published)
				}
			}
			return nil
		}))
	}
	luck.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	number := f.publishWith(site("say", names...), publish.Options{Waves: "2%,20%,70%,100%"}).Release.Number
	check(f.t, f.state.Store.Write(func(tx *store.Tx) error {
		r, _ := tx.Releases().Get(number)
		r.Rollout.Open = r.Rollout.Waves - 1
		r.Wake = time.Time{}
		tx.Releases().SaveRollout(r)
		for i, name := range names {
			if i < size*94/100 {
				madeUpHost(tx, name, number, luck.IntN(1000), now)
			}
		}
		for step := range 288 {
			at := now.Add(-time.Duration(step) * store.CountStep)
			for outcome, runs := range map[operator.State]int{
				operator.Converged: 9 + luck.IntN(3), operator.Changed: luck.IntN(2) + 8*inside(step, 0, 9) + 7*inside(step, 84, 96), operator.Failed: inside(step, 0, 7) + inside(step, 170, 173),
			} {
				for range runs {
					tx.Runs().CountOutcome(outcome, at, now)
				}
			}
		}
		return nil
	}))
	return number
}

func inside(n, from, to int) int {
	if n >= from && n < to {
		return 1
	}
	return 0
}

func madeUpRun(sequence uint64, ended time.Time) *report.Report {
	return &report.Report{
		Run: fmt.Sprint("R", sequence), Number: int64(sequence), Sequence: sequence, State: report.Completed,
		Stats: event.Stats{OK: 187, Skipped: 13}, Started: ended.Add(-4200 * time.Millisecond), Ended: ended,
	}
}

func taskIn(name, role string, line int) report.Task {
	return report.Task{Name: role + " : " + name, Origin: diag.Pos{File: "/srv/site/roles/" + role + "/tasks/main.yml", Line: line, Col: 3}}
}

// madeUpHost gives a host a run, and the fate that a number under 1000 stands for.
func madeUpHost(tx *store.Tx, name string, sequence uint64, fate int, now time.Time) {
	r := madeUpRun(sequence, now)
	fail := func(task report.Task, message string) {
		task.Message = message
		r.State = report.Failed
		r.Stats.Failed = 1
		r.Failures = []report.Task{task}
		r.Body = madeUpBody(task)
	}
	switch web := strings.HasPrefix(name, "web"); {
	case strings.HasPrefix(name, "edge") && fate < 120:
		fail(taskIn("Check the configuration", "nginx", 31), "nginx: [emerg] unknown directive \"quic_retry\" in /etc/nginx/conf.d/edge.conf:14")
	case fate >= 992:
		fail(taskIn("Install the base packages", "common", 12), fmt.Sprintf("Could not get lock /var/lib/dpkg/lock-frontend. It is held by process %d (unattended-upgr)", 3000+fate))
	case fate >= 984:
		host, _ := tx.Hosts().Get(name)
		host.Seen = now.Add(-time.Duration(fate-983) * 37 * time.Minute)
		tx.Hosts().Put(host)
	case fate >= 981:
		r.State = report.Held
		r.Reason = "db001 has not come back"
	case web && fate < 70, fate >= 965:
		r.Stats.Changed = 1
		r.Changes = []report.Task{taskIn("Rotate the session key", "web", 44)}
		if !web {
			r.Changes[0] = taskIn("Set vm.swappiness", "tuning", 8)
		}
		for range operator.DriftRuns {
			tx.Drift().Track(name, "site", sequence, r.Changes)
		}
	}
	tx.Assignments().Admit(name, sequence)
	tx.Runs().Add(name, r, now)
}

// madeUpBody is a short run with a diff and a terminal, which ends in a failure.
func madeUpBody(failed report.Task) []byte {
	var log []byte
	add := func(e event.Event) { log, _ = report.AppendEvent(log, e) }
	task := func(t report.Task, terminal string, result event.Result) {
		add(event.Event{Task: &event.Task{Name: t.Name, Origin: t.Origin}})
		if terminal != "" {
			add(event.Event{Terminal: &event.Terminal{Output: []byte(terminal)}})
		}
		add(event.Event{Result: &result})
	}
	diff := value.NewDict().Set("before_header", value.Str("/etc/nginx/conf.d/edge.conf")).
		Set("before", value.Str("server {\n    listen 443 ssl;\n    root /srv/www;\n}\n")).
		Set("after", value.Str("server {\n    listen 443 quic;\n    quic_retry on;\n    root /srv/www;\n}\n"))
	add(event.Event{Play: &event.Play{Name: "Edge servers"}})
	task(report.Task{Name: "Gathering Facts"}, "", event.Result{Duration: 48 * time.Millisecond})
	task(taskIn("Create the users", "common", 3), "", event.Result{Duration: 6 * time.Millisecond})
	task(taskIn("Add the RPM repository", "nginx", 2), "", event.Result{Status: event.Skipped})
	task(taskIn("Install nginx", "nginx", 9), "Reading package lists... 0%\rReading package lists... Done\r\n\x1b[1mSetting up nginx\x1b[0m (1.22.1-9) ...\r\n",
		event.Result{Status: event.Changed, Duration: 3400 * time.Millisecond})
	task(taskIn("Write the site", "nginx", 20), "", event.Result{Status: event.Changed, Diff: value.Box{Value: diff}, Duration: 11 * time.Millisecond})
	task(failed, "", event.Result{Status: event.Failed, Fields: value.NewDict().Set("msg", value.Str(failed.Message)), Duration: 620 * time.Millisecond})
	return new(wire.Deflater).Deflate(log)
}
