package helper

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"krikri/internal/value"
)

func TestTheEndOfTheRunEndsAPluginThatHangs(t *testing.T) {
	p, err := start("/usr/bin/python3", nil)
	if err != nil {
		t.Skip("needs /usr/bin/python3")
	}
	defer p.stop()
	file := filepath.Join(t.TempDir(), "stall.py")
	if err := os.WriteFile(file, []byte("import krikri_helper.wire, time\nkrikri_helper.wire.send('warn', 'stalling')\ntime.sleep(20)\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	giveUp := func(string, []value.Value) (value.Value, error) {
		cancel()
		return value.None, nil
	}
	_, err = p.call(ctx, giveUp, "has", value.Str("filter"), value.Str("stall"), value.Str(file), value.Str("x"))
	if !errors.Is(err, context.Canceled) || p.cmd.ProcessState.String() != "signal: killed" {
		t.Errorf("got %v, and the process is %v; want it cancelled and killed", err, p.cmd.ProcessState)
	}
}
