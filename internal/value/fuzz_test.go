package value

import "testing"

const sampleJSON = `{"a": [1, -2.5e3, "é\n\ud83d\ude00", null, true, 123456789012345678901234567890], "b": {}}`

// Whatever is decoded comes back the same from another round.
func FuzzDecode(f *testing.F) {
	v, err := ParseTrustedJSON(sampleJSON, "/a.json")
	if err != nil {
		f.Fatal(err)
	}
	for _, seed := range []Value{v, MarkSecret(v), Str("\xff")} {
		data, err := Encode(seed)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := Decode(data)
		if err != nil {
			return
		}
		again, err := Encode(first)
		if err != nil {
			t.Fatal(err)
		}
		if second, err := Decode(again); err != nil || Repr(second) != Repr(first) || HasSecret(second) != HasSecret(first) {
			t.Fatalf("%s came back as %v: %v", Repr(first), second, err)
		}
		if HasTemplate(AsData(first)) {
			t.Fatalf("%s is trusted as data", Repr(first))
		}
	})
}

func FuzzParseJSON(f *testing.F) {
	f.Add(sampleJSON)
	f.Add(`"{{ x }}"`)
	f.Fuzz(func(t *testing.T, text string) {
		if v, err := ParseJSON(text); err == nil && HasTemplate(v) {
			t.Fatalf("%q gave a template", text)
		}
	})
}
