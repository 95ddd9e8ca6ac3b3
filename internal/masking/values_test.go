package masking_test

import (
	"testing"

	"krikri/internal/diag"
	"krikri/internal/masking"
	"krikri/internal/value"
)

func TestAClearerCopiesAValueWithoutItsSecrets(t *testing.T) {
	clearer := masking.Clearer(knowing("hunter2", "12345678").Clear)
	original, err := value.ParseJSON(`{"hunter2": ["is hunter2", 12345678, 8080, true]}`)
	if err != nil {
		t.Fatal(err)
	}
	before := value.Repr(original)
	got := value.Repr(clearer.Value(value.NewList(original, value.Secret{Value: value.Str("x")})))
	if want := `[{'********': ['is ********', '********', 8080, True]}, '********']`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if after := value.Repr(original); after != before {
		t.Errorf("the original has become %s", after)
	}
}

func TestAResultKeepsTheNamesOfItsFields(t *testing.T) {
	result := value.NewDict()
	result.SetKey(value.Str("changed"), value.Str("changed"))
	result.SetKey(value.Str("hunter2"), value.Int(1))
	got := value.Repr(masking.Clearer(knowing("changed", "hunter2").Clear).Fields(result))
	if want := `{'changed': '********', '********': 1}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnErrorIsClearedWithItsCauses(t *testing.T) {
	original := &diag.Error{Msg: "bad hunter2", Subject: "hunter2", Help: "try hunter2", Cause: &diag.Error{Msg: "no hunter2"}}
	cleared := masking.Clearer(knowing("hunter2").Clear).Error(original)
	got := [...]string{cleared.Msg, cleared.Subject, cleared.Help, cleared.Cause.Msg}
	if want := [...]string{"bad ********", "********", "try ********", "no ********"}; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
