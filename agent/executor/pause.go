package executor

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/module"
)

// pause waits. It never reads standard input, as nobody sits at the host.
func (a *attempt) pause(ctx context.Context, args *value.Dict) (*module.Result, error) {
	if args.Has("minutes") && args.Has("seconds") {
		return nil, errors.New("parameters are mutually exclusive: minutes|seconds")
	}
	echo, err := boolOption(args, "echo", true)
	if err != nil {
		return nil, err
	}
	unit, perUnit := "minutes", 60
	if args.Has("seconds") {
		unit, perUnit = "seconds", 1
	}
	amount, err := intOption(args, unit, 0)
	if err != nil {
		return nil, err
	}
	if err := a.checkOptions(args, []string{"echo", "minutes", "prompt", "seconds"}); err != nil {
		return nil, err
	}
	start := time.Now()
	if value.IsNone(get(args, unit)) {
		a.Warn("Not waiting for response to prompt as stdin is not interactive")
	} else {
		seconds := max(1, amount*perUnit)
		text := fmt.Sprintf("Pausing for %d seconds", seconds)
		if !echo {
			text += " (output is hidden)"
		}
		if value.Truth(get(args, "prompt")) {
			text += "\n(ctrl+C then 'C' = continue early, ctrl+C then 'A' = abort)\r"
		}
		a.e.emit(event.Event{Notice: &event.Notice{Message: &diag.Error{Msg: text}}})
		if err := sleep(ctx, time.Duration(seconds)*time.Second); err != nil {
			return nil, err
		}
	}
	stop := time.Now()
	took := stop.Sub(start).Seconds()
	const layout = "2006-01-02 15:04:05.000000"
	return (&module.Result{}).Set("rc", value.Int(0)).Set("stderr", value.Str("")).
		Set("stdout", value.Str(fmt.Sprintf("Paused for %s %s", value.FormatFloat(math.Round(took/float64(perUnit)*100)/100), unit))).
		Set("start", value.Str(start.Format(layout))).Set("stop", value.Str(stop.Format(layout))).Set("delta", value.Int(took)).
		Set("echo", value.Bool(echo)).Set("user_input", value.Str("")), nil
}
