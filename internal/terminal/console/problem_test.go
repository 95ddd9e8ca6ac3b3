package console

import (
	"strings"
	"testing"

	"krikri/internal/diag"
)

func TestAHintFollowsOurOwnMessagesAfterAFullStop(t *testing.T) {
	for message, want := range map[string]string{
		"cannot open it":              "cannot open it. Try again.",
		"cannot open it.":             "cannot open it. Try again.",
		"Task failed: cannot open it": "Task failed: cannot open it. Try again.",
		"Ansible's words":             "Ansible's words Try again.",
	} {
		var out strings.Builder
		New(Options{Out: &out, Err: &out}).Error(&diag.Error{Msg: message, Help: "Try again."})
		if out.String() != "[ERROR]: "+want+"\n" {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	}
}
