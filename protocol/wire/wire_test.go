package wire

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"
)

func TestAFrameIsAnArrayOfNameVersionAndBody(t *testing.T) {
	for _, f := range []Format{{"a", 1}, {strings.Repeat("n", 23), 23}, {strings.Repeat("n", 24), 24}, {strings.Repeat("n", 255), 255}} {
		got, err := f.Marshal([]int{7})
		if want, _ := cbor.Marshal([]any{f.Name, f.Version, []int{7}}); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%v: got %x, %v, want %x", f, got, err, want)
		}
	}
}

func TestOlderVersionsOpenAndOthersAreNamed(t *testing.T) {
	data, err := Format{"note", 2}.Marshal("text")
	if err != nil {
		t.Fatal(err)
	}
	for _, version := range []int{2, 3} {
		var body string
		if err := (Format{"note", version}).Unmarshal(data, &body); err != nil || body != "text" {
			t.Errorf("version %d read %q: %v", version, body, err)
		}
	}
	if newer, ok := errors.AsType[*TooNewError](Format{"note", 1}.Unmarshal(data, new(string))); !ok || newer.Found != 2 {
		t.Errorf("got %v, want it to be too new", newer)
	}
	if err := (Format{"report", 2}).Unmarshal(data, new(string)); err == nil || err.Error() != `cannot read a report: found a "note"` {
		t.Errorf("got %v", err)
	}
}
