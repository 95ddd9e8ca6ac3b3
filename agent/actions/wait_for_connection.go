package actions

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/module"
)

// waitOptions holds numbers of seconds, which secondsOnly has checked.
type waitOptions struct {
	ConnectTimeout string `option:"connect_timeout" default:"5"`
	Delay          string `option:"delay" default:"0"`
	Sleep          string `option:"sleep" default:"1"`
	Timeout        string `option:"timeout" default:"600"`
}

// secondsOnly refuses the first argument that is no option, or no number.
func secondsOnly(t *Task, s *spec) error {
	for name, v := range t.Args.Named() {
		if !s.knows(name) {
			return fmt.Errorf("Invalid options for %s: %s", t.Written, name)
		}
		if _, err := strconv.ParseFloat(value.Text(v), 64); err != nil {
			return fmt.Errorf("cannot use %s as %s: it must be a number of seconds", value.Repr(v), name)
		}
	}
	return nil
}

func wholeSeconds(number string) time.Duration {
	seconds, _ := strconv.ParseFloat(number, 64)
	return time.Duration(seconds) * time.Second
}

// waitForConnection waits until modules can run. The agent is on the host, so
// only a plugin that fails to start makes it wait beyond the delay.
func waitForConnection(ctx context.Context, t *Task, o *waitOptions) (*module.Result, error) {
	if t.Check {
		return &module.Result{Skipped: true}, nil
	}
	start := time.Now()
	wait := wholeSeconds(o.Delay)
	limit := wait + wholeSeconds(o.Timeout)
	for {
		if Sleep(ctx, wait) != nil {
			return nil, ctx.Err()
		}
		err := ping(ctx, t, max(wholeSeconds(o.ConnectTimeout), time.Second))
		elapsed := time.Since(start)
		if err == nil {
			return new(module.Result).Set("elapsed", value.Int(elapsed/time.Second)), nil
		}
		if elapsed >= limit {
			r := module.Fail("timed out waiting for ping module test: " + err.Error())
			return r.Set("elapsed", value.Int(elapsed/time.Second)), nil
		}
		wait = max(wholeSeconds(o.Sleep), time.Second)
	}
}

func ping(ctx context.Context, t *Task, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_, err := t.Run.Module(ctx, &module.Call{Module: catalog.Builtin + "ping"}, Streams{})
	return err
}
