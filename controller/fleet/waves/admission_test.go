package waves

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"krikri/protocol/release"
	"krikri/protocol/report"
)

func TestSplit(t *testing.T) {
	for _, test := range []struct {
		spec string
		n    int
		want string
	}{
		{"", 3, "[0 0 0] 1"},
		{"1,10%,100%", 5, "[0 1 2 2 2] 3"},
		{"1, 50%", 7, "[0 1 1 1 2 2 2] 3"},
		{"2", 5, "[0 0 1 1 2] 3"},
		{"9,1", 2, "[0 0] 1"},
		{"1", 0, "[] 1"},
	} {
		waves, count, err := Split(test.spec, test.n)
		if got := fmt.Sprint(waves, count); got != test.want || err != nil {
			t.Errorf("Split(%q, %d) = %s, %v; want %s", test.spec, test.n, got, err, test.want)
		}
	}
	for _, spec := range []string{"0", "1,,2", "101%", "-1", "half", "%"} {
		if _, _, err := Split(spec, 3); err == nil || !strings.Contains(err.Error(), "such as 1,10%,100%") {
			t.Errorf("Split(%q) gives %v", spec, err)
		}
	}
}

// The ways in which a simulated host behaves.
const (
	sound = iota
	failing
	absent
	vanishing
)

// world is a rollout, its hosts and an operator, all driven by one seed. Like the
// server, it steps only after a report, a resume, or at the time asked for.
type world struct {
	t       *testing.T
	random  *rand.Rand
	now     time.Time
	wake    time.Time
	rollout Rollout
	waves   []int
	natures []int
	members []Member
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1e9, 0)}
	n := 1 + w.random.IntN(20)
	w.waves, w.rollout.Waves, _ = Split(fmt.Sprintf("%d,%d%%", 1+w.random.IntN(3), 1+w.random.IntN(100)), n)
	w.rollout.OpenedAt = w.now
	w.rollout.Terms = release.Terms{WaitFor: 15 * time.Minute}
	if w.random.IntN(3) == 0 {
		w.rollout.Terms.NotBefore = w.now.Add(time.Hour)
	}
	for i := range n {
		w.natures = append(w.natures, max(0, w.random.IntN(20)-16))
		w.members = append(w.members, Member{Host: fmt.Sprint("h", i)})
	}
	w.step()
	return w
}

func (w *world) wave(n int) (members []Member) {
	for i, member := range w.members {
		if w.waves[i] == n {
			members = append(members, member)
		}
	}
	return members
}

func (w *world) step() {
	for open := -1; open != w.rollout.Open; {
		open = w.rollout.Open
		w.rollout, w.wake = w.rollout.Step(w.wave(open), w.now)
		if w.rollout.Open != open {
			w.checkPassed(open)
		}
	}
}

// checkPassed holds when a wave has been passed with no operator's word.
func (w *world) checkPassed(wave int) {
	completed := 0
	for _, member := range w.wave(wave) {
		if member.State == report.Completed {
			completed++
		} else if member.Admitted {
			w.t.Fatalf("wave %d was passed while %s was %q", wave, member.Host, member.State)
		}
	}
	if completed == 0 {
		w.t.Fatalf("wave %d was passed with no host done", wave)
	}
}

func (w *world) call(i int) {
	member := &w.members[i]
	switch {
	case w.natures[i] == absent:
		return
	case w.natures[i] == vanishing && member.Admitted:
		return
	case member.Admitted:
		member.State = report.Completed
		if w.natures[i] == failing {
			member.State = report.Failed
		}
		w.step()
	case w.rollout.Admits(w.waves[i], w.now):
		if w.rollout.Halted != "" || w.now.Before(w.rollout.Terms.NotBefore) || w.waves[i] > w.rollout.Open {
			w.t.Fatalf("%s was admitted to %+v", member.Host, w.rollout)
		}
		member.Admitted = true
	}
	member.Seen = w.now
}

func (w *world) act(halting bool) {
	switch n := w.random.IntN(100); {
	case n < 70:
		w.call(w.random.IntN(len(w.members)))
	case n < 90:
		w.now = w.now.Add(time.Duration(w.random.IntN(300)) * time.Second)
		if !w.wake.IsZero() && !w.now.Before(w.wake) {
			w.step()
		}
	case n < 92 && halting:
		w.rollout = w.rollout.Halt("by hand")
	case n >= 95:
		before := w.rollout
		w.rollout = w.rollout.Resume(w.now)
		if (w.rollout.Open != before.Open) != before.WaveFailed {
			w.t.Fatalf("resuming %+v gave %+v", before, w.rollout)
		}
		w.step()
	}
}

func TestRandomSchedulesKeepTheInvariantsAndEnd(t *testing.T) {
	failedWaves := 0
	for seed := range uint64(500) {
		w := newWorld(t, seed)
		for turn := 0; w.rollout.Staging() || w.rollout.Halted != ""; turn++ {
			before := w.rollout
			w.act(turn < 200)
			if turn > 20_000 || w.rollout.Open < before.Open || w.rollout.Open >= w.rollout.Waves {
				t.Fatalf("seed %d, turn %d: %+v after %+v", seed, turn, w.rollout, before)
			}
			for _, member := range w.wave(w.rollout.Open) {
				if member.State == report.Failed && w.rollout.Staging() && w.rollout.Halted == "" {
					t.Fatalf("seed %d: %s failed, and the rollout goes on", seed, member.Host)
				}
			}
			if w.rollout.WaveFailed && !before.WaveFailed {
				failedWaves++
			}
		}
	}
	if failedWaves < 100 {
		t.Errorf("only %d waves failed, so the schedules prove little", failedWaves)
	}
}

func TestAHostThatTookTheReleaseAndFellSilentFailsItsWave(t *testing.T) {
	start := time.Unix(1e9, 0)
	rollout := Rollout{Terms: release.Terms{WaitFor: time.Minute}, Waves: 2, OpenedAt: start}
	wave := []Member{{Host: "a", Admitted: true, State: report.Completed}, {Host: "b", Admitted: true, Seen: start.Add(time.Hour)}}
	if next, wake := rollout.Step(wave, start.Add(time.Hour)); next != rollout || !wake.Equal(start.Add(61*time.Minute)) {
		t.Errorf("while it calls: %+v, to wake at %v", next, wake)
	}
	if next, _ := rollout.Step(wave, start.Add(61*time.Minute)); next.Halted != "wave 1 of 2 failed: b took the release and has been silent for 1m0s" {
		t.Errorf("once it is silent: %+v", next)
	}
}
