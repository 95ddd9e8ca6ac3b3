package masking_test

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"krikri/internal/masking"
	"krikri/internal/value"
)

func knowing(secrets ...string) *masking.Known {
	known := &masking.Known{}
	for _, secret := range secrets {
		known.Add(secret)
	}
	return known
}

func TestKnownClearsEachFormOfASecret(t *testing.T) {
	for name, c := range map[string]struct{ secret, text, want string }{
		"whole":                  {"hunter2", "a hunter2, b hunter2", "a ********, b ********"},
		"twice in a row":         {"hunter2", "<hunter2hunter2>", "<********>"},
		"of the least length":    {"abcdef", "xabcdefx", "x********x"},
		"too short to be sought": {"abcde", "abcde", "abcde"},
		"one of its lines":       {"first1\n  second\n", "<second>", "<********>"},
		"in JSON":                {`a"b"cd`, `<a\"b\"cd>`, "<********>"},
		"in Python":              {`a'b"cd`, `<a\'b"cd>`, "<********>"},
		"in a shell":             {`it's me`, `<it'"'"'s me>`, "<********>"},
		"in a URL":               {"p@ss w/rd", "<p%40ss%20w%2Frd> <p%40ss+w%2Frd>", "<********> <********>"},
		"eleven bytes of it":     {"abcdefghijklmnop", "<cdefghijklm>", "<cdefghijklm>"},
		"a part with no letters": {"------------token", "------------", "------------"},
	} {
		if got := knowing(c.secret).Clear(c.text); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestKnownClearsEveryPartOfTwelveBytes(t *testing.T) {
	const secret = "abcdefghijklmnopqrstuvwxyz0123456789"
	known := knowing(secret)
	for start := range len(secret) - 11 {
		for end := start + 12; end <= len(secret); end++ {
			if got := known.Clear("<" + secret[start:end] + ">"); got != "<********>" {
				t.Errorf("bytes %d to %d give %q", start, end, got)
			}
		}
	}
}

func TestKnownClearsBase64AtEachOffset(t *testing.T) {
	const secret = "correct-horse"
	for _, before := range []string{"", "x", "xy"} {
		encoded := base64.StdEncoding.EncodeToString([]byte(before + secret + " and more"))
		pieces := knowing(secret).Within(encoded)
		// The secret's 104 bits alone decide at least 16 letters.
		if len(pieces) != 1 || len(pieces[0]) < 16 {
			t.Errorf("after %q, found %q in %q", before, pieces, encoded)
		}
	}
}

func TestKnownSeeksValuesUpToMaxLength(t *testing.T) {
	longest := strings.Repeat("-", masking.MaxLength-13) + "a-rare-ending"
	if got := knowing(longest).Clear("a-rare-ending"); got != masking.Mask {
		t.Errorf("the end of the longest value gives %q", got)
	}
	if got := knowing("-" + longest).Clear("a-rare-ending"); got != "a-rare-ending" {
		t.Errorf("the end of a longer value gives %q", got)
	}
}

func TestKnownLearnsAPrivateKeyFromText(t *testing.T) {
	const body = "bm90IGEgcmVhbCBrZXkgYXQgYWxs"
	framed := func(text string) string {
		return "-----BEGIN EC PRIVATE KEY-----\n" + text + "\n-----END EC PRIVATE KEY-----"
	}
	known := knowing()
	if got := known.Clear(framed(body)); got != framed(masking.Mask) {
		t.Errorf("the key gives %q", got)
	}
	if got := known.Clear(body); got != masking.Mask {
		t.Errorf("its body later gives %q", got)
	}
}

func TestAddMarkedTakesOnlyWhatIsSecret(t *testing.T) {
	known := knowing()
	secrets := value.NewList(value.Str("hunter2"), value.Int(12345678))
	known.AddMarked(value.NewList(value.Str("in-the-open"), value.Secret{Value: secrets}))
	got := known.Within("in-the-open hunter2 12345678")
	if want := []string{"hunter2", "12345678"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestANilKnownStaysEmpty(t *testing.T) {
	var known *masking.Known
	known.Add("hunter2")
	if got := known.Clear("hunter2"); got != "hunter2" {
		t.Errorf("got %q", got)
	}
}
