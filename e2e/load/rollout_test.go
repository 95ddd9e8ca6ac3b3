package load

import (
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"krikri/protocol/gate"
)

// rollOut takes every host through the gates of a new release. They come last first,
// so that as many wait as can.
func (f *fleet) rollOut(play func(asker)) figures {
	f.publish()
	result := f.meter(len(f.hosts), func() {
		group, ctx := errgroup.WithContext(f.ctx)
		connecting := make(chan struct{}, 16)
		for _, h := range slices.Backward(f.hosts) {
			connecting <- struct{}{}
			group.Go(func() error {
				s := h.wake()
				defer s.Close()
				_, err := s.checkIn(ctx, false)
				if err == nil {
					err = s.runGated(ctx, func(ask asker) { <-connecting; play(ask) })
				} else {
					<-connecting
				}
				return blame(h, err)
			})
		}
		check(f.t, group.Wait())
	})
	f.wantReports()
	return result
}

const serialTenth = "serial: 10%"

// rollOutSerial fails if more hosts than a batch are in the play at once. It calls
// halfway when half of them have entered.
func (f *fleet) rollOutSerial(halfway func()) figures {
	var inside, entered atomic.Int64
	return f.rollOut(func(ask asker) {
		if ask(gate.Request{Question: &gate.EnterPlay{NeedsLease: true}}) != gate.Go {
			return
		}
		if n := inside.Add(1); int(n) > len(f.hosts)/10 {
			f.t.Errorf("%d hosts are in the play", n)
		}
		if int(entered.Add(1)) == len(f.hosts)/2 {
			halfway()
		}
		ask(gate.Request{At: gate.End()})
		inside.Add(-1)
		ask(gate.Request{At: gate.End(), Question: &gate.LeavePlay{}})
	})
}

const onceTask = "{command: /bin/true, run_once: true}"

// rollOutOnce fails unless exactly one host runs the task.
func (f *fleet) rollOutOnce() figures {
	var ran atomic.Int64
	result := f.rollOut(func(ask asker) {
		at := gate.Position{0, 1}
		if ask(gate.Request{At: at, Question: &gate.RunTask{Task: 1, Once: true}}) == gate.Go {
			ran.Add(1)
			ask(gate.Request{At: at, News: gate.News{Outcome: &gate.Outcome{}}})
		}
	})
	if ran.Load() != 1 {
		f.t.Errorf("%d hosts ran the task", ran.Load())
	}
	return result
}
