package masking_test

import (
	"strings"
	"testing"

	"krikri/internal/masking"
	"krikri/internal/value"
)

func texts(items ...string) []value.Value { return value.Strings(items).Items() }

func TestAFinderClearsWhatATaskHasUsed(t *testing.T) {
	known := knowing("held-by-host")
	finder, _ := known.With(&masking.Used{Made: texts("made-of-it"), Near: texts("ab1")})
	got := finder.Clear("held-by-host, made-of-it, pin=xab1y, ab2")
	if want := "********, ********, pin=********, ab2"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := known.Clear("made-of-it"); got != "made-of-it" {
		t.Errorf("a finder has taught the host a secret: %q", got)
	}
}

func TestAFinderTellsWhetherItIsComplete(t *testing.T) {
	merged := &masking.Used{}
	merged.Add(&masking.Used{IsOpaque: true})
	merged.Add(&masking.Used{})
	for name, c := range map[string]struct {
		used *masking.Used
		want bool
	}{
		"a text":               {&masking.Used{Near: texts("hunter2")}, true},
		"no record":            {nil, false},
		"an opaque use":        {merged, false},
		"a text over the most": {&masking.Used{Made: texts(strings.Repeat("x", masking.MaxLength+1))}, false},
	} {
		if _, got := knowing().With(c.used); got != c.want {
			t.Errorf("%s: got %t, want %t", name, got, c.want)
		}
	}
}

func TestTeachPassesOnOnlyWhatWasMade(t *testing.T) {
	known := knowing()
	used := masking.Used{Made: texts("made-of-it"), Near: texts("only-near")}
	used.Teach(known)
	if got, want := known.Clear("made-of-it only-near"), "******** only-near"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
