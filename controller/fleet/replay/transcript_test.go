package replay

import (
	"testing"

	"krikri/protocol/event"
)

func TestATranscriptIsWhatTheTerminalWasLeftShowing(t *testing.T) {
	for raw, want := range map[string]string{
		"10%\r50%\rdone\r\nnext\r\n":          "done\nnext",
		"\x1b[1;31mred\x1b[0m\x1b7\x1b(B":     "red",
		"\x1b]0;a title\x07text\x07":          "text<U+0007>",
		"\x1b]0;never ended\nthe next line\n": "the next line",
	} {
		var terminal transcript
		for i := range len(raw) {
			terminal.add(&event.Terminal{Output: []byte{raw[i]}})
		}
		if got := terminal.take(); got != want {
			t.Errorf("%q gives %q, want %q", raw, got, want)
		}
	}
	var terminal transcript
	terminal.add(&event.Terminal{Output: []byte("before")})
	terminal.add(&event.Terminal{Secret: true})
	if first, next := terminal.take(), terminal.take(); first != event.Hidden || next != "" {
		t.Errorf("a task with a secret gives %q, and the next %q", first, next)
	}
}
