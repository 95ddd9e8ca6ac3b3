package conformance

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"krikri/e2e/rig"
)

// runs is what each host's agent printed.
type runs map[string]answer

// runTogether runs the agents of some hosts at the same time. The agent of each of
// delegates then runs again, as its timer would have it, while the others go on.
func (f *fleet) runTogether(hosts, delegates []string) (runs, error) {
	ctx, cancel := context.WithTimeout(f.t.Context(), runLimit)
	defer cancel()
	started := f.startAll(ctx, hosts)
	timers := map[string]*rig.Process{}
	for _, host := range delegates {
		timers[host] = started[host]
	}
	ended := runs{}
	for _, host := range hosts {
		f.tickUntil(ctx, started[host], timers)
		r, err := await(ctx, started[host])
		if err != nil {
			return nil, err
		}
		ended[host] = f.output(r)
	}
	for _, p := range timers {
		p.Kill()
	}
	return ended, nil
}

// startAll starts the hosts' agents. A host that the case wants late starts once
// another has begun a task, or else after a quarter of runLimit.
func (f *fleet) startAll(ctx context.Context, hosts []string) map[string]*rig.Process {
	late := f.expected.Late
	if len(hosts) == 1 || !slices.Contains(hosts, late) {
		return f.rig.RunAll(hosts...)
	}
	started := f.rig.RunAll(slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return host == late })...)
	ctx, cancel := context.WithTimeout(ctx, runLimit/4)
	defer cancel()
	rig.Await(f.t, "a host begins a task", func() bool {
		for _, p := range started {
			if strings.Contains(p.Output(), "TASK [") {
				return true
			}
		}
		return ctx.Err() != nil
	})
	started[late] = f.rig.Agent(late, "run")
	return started
}

// tick is the period of a delegate's timer.
const tick = time.Second

// tickUntil starts each of the timers' agents that is idle, at every tick until a process has ended.
func (f *fleet) tickUntil(ctx context.Context, awaited *rig.Process, timers map[string]*rig.Process) {
	for {
		select {
		case <-awaited.Ended():
			return
		case <-ctx.Done():
			return
		case <-time.After(tick):
		}
		for host, p := range timers {
			select {
			case <-p.Ended():
				timers[host] = f.rig.Agent(host, "run")
			default:
			}
		}
	}
}

// runInTurn runs the agents one after another, as timers that are spread out do.
func (f *fleet) runInTurn() (runs, error) {
	all := runs{}
	for _, host := range f.hosts {
		one, err := f.runTogether([]string{host}, nil)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, one)
	}
	return all, nil
}

// runAgain gives each host one more run. The hosts take turns, unless one must serve another.
func (f *fleet) runAgain() (runs, error) {
	if len(f.delegates) == 0 {
		return f.runInTurn()
	}
	return f.runTogether(f.hosts, f.delegates)
}
