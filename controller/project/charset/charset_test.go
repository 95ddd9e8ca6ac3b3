package charset_test

import (
	"testing"

	"krikri/controller/project/charset"
)

func TestWide(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "a": "", "web1\n": "", "\ufeffweb1": "", "\xe9t\xe9": "",
		"\xff\xfew\x00": "UTF-16", "\xfe\xff\x00w": "UTF-16", "w\x00e\x00": "UTF-16", "\x00w\x00e": "UTF-16",
		"\xff\xfe\x00\x00": "UTF-32", "\x00\x00\xfe\xff": "UTF-32", "w\x00\x00\x00": "UTF-32", "\x00\x00\x00w": "UTF-32",
	} {
		if got := charset.Wide([]byte(text)); got != want {
			t.Errorf("Wide(%q) = %q, want %q", text, got, want)
		}
	}
}
