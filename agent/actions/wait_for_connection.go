package actions

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"krikri/internal/value"
	"krikri/protocol/module"
)

// waitForConnection waits until modules can run. The agent is on the host, so
// only a plugin that fails to start makes it wait beyond the delay.
func waitForConnection(ctx context.Context, t *Task) (*module.Result, error) {
	times := map[string]time.Duration{"connect_timeout": 5 * time.Second, "delay": 0, "sleep": time.Second, "timeout": 600 * time.Second}
	for name, v := range t.Args.Named() {
		if _, known := times[name]; !known {
			return nil, fmt.Errorf("Invalid options for %s: %s", t.Written, name)
		}
		seconds, err := strconv.ParseFloat(value.Text(v), 64)
		if err != nil {
			return nil, fmt.Errorf("cannot use %s as %s: it must be a number of seconds", value.Repr(v), name)
		}
		times[name] = time.Duration(seconds) * time.Second
	}
	if t.Check {
		return &module.Result{Skipped: true}, nil
	}
	start := time.Now()
	for pause := times["delay"]; ; pause = max(times["sleep"], time.Second) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		attempt, cancel := context.WithTimeout(ctx, max(times["connect_timeout"], time.Second))
		_, err := t.Run.Module(attempt, &module.Call{Module: "ansible.builtin.ping"}, Streams{})
		cancel()
		elapsed := time.Since(start)
		if err == nil {
			return new(module.Result).Set("elapsed", value.Int(elapsed/time.Second)), nil
		}
		if elapsed >= times["delay"]+times["timeout"] {
			return module.Fail("timed out waiting for ping module test: "+err.Error()).Set("elapsed", value.Int(elapsed/time.Second)), nil
		}
	}
}
