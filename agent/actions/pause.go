package actions

import (
	"context"
	"fmt"
	"math"
	"time"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/module"
)

type pauseOptions struct {
	Echo    bool        `option:"echo" default:"true"`
	Minutes *int        `option:"minutes"`
	Seconds *int        `option:"seconds"`
	Prompt  value.Value `option:"prompt"`
}

// pause waits for a time, or for the person at the operator's terminal.
func pause(ctx context.Context, t *Task, o *pauseOptions) (*module.Result, error) {
	amount := o.Minutes
	unit, unitSeconds := "minutes", 60
	if t.Args.Has("seconds") {
		amount = o.Seconds
		unit, unitSeconds = "seconds", 1
	}
	seconds := 0
	if amount != nil {
		seconds = max(1, *amount*unitSeconds)
	}
	start := time.Now()
	typed, err := t.Play.Pause(t.Compiled.ID, o.question(ctx, seconds))
	if err != nil {
		return nil, err
	}
	switch {
	case typed.Choice == gate.NotAsked && seconds == 0:
		t.Run.Warn("Not waiting for response to prompt as stdin is not interactive")
	case typed.Choice == gate.NotAsked:
		t.Play.Emit(event.Event{Notice: &event.Notice{Message: &diag.Error{Msg: o.notice(seconds)}}})
		if err := Sleep(ctx, time.Duration(seconds)*time.Second); err != nil {
			return nil, err
		}
	case typed.Choice != gate.Continue:
		return nil, diag.Errorf(t.Compiled.Origin, "user requested abort!")
	case !o.Echo:
		t.Run.UsedSecret()
	}
	stop := time.Now()
	took := stop.Sub(start).Seconds()
	inUnits := math.Round(took/float64(unitSeconds)*100) / 100

	const layout = "2006-01-02 15:04:05.000000"
	return new(module.Result).
		Set("rc", value.Int(0)).
		Set("stderr", value.Str("")).
		Set("stdout", value.Str(fmt.Sprintf("Paused for %s %s", value.FormatFloat(inUnits), unit))).
		Set("start", value.Str(start.Format(layout))).
		Set("stop", value.Str(stop.Format(layout))).
		Set("delta", value.Int(took)).
		Set("echo", value.Bool(o.Echo)).
		Set("user_input", value.Str(typed.Line)), nil
}

// question returns the pause as the operator's terminal is to hold it.
func (o *pauseOptions) question(ctx context.Context, seconds int) gate.Pause {
	question := gate.Pause{Hidden: !o.Echo, Seconds: seconds}
	if value.Truth(o.Prompt) {
		question.Text = value.Text(o.Prompt)
	}
	if deadline, limited := ctx.Deadline(); limited {
		question.Timeout = max(time.Until(deadline), time.Nanosecond)
	}
	return question
}

// notice returns what the console prints when a pause begins that has no terminal.
func (o *pauseOptions) notice(seconds int) string {
	text := fmt.Sprintf("Pausing for %d seconds", seconds)
	if !o.Echo {
		text += " (output is hidden)"
	}
	if value.Truth(o.Prompt) {
		text += "\n(ctrl+C then 'C' = continue early, ctrl+C then 'A' = abort)\r"
	}
	return text
}
