package gate

import "testing"

func TestPositionSurvivesTheWire(t *testing.T) {
	for _, at := range []Position{nil, {0}, {0, 1, 300, -1}, End()} {
		data, err := RequestFormat.Marshal(&Request{At: at})
		if err != nil {
			t.Fatal(err)
		}
		var got Request
		if err := RequestFormat.Unmarshal(data, &got); err != nil || got.At.Compare(at) != 0 {
			t.Errorf("%v came back as %v, %v", at, got.At, err)
		}
	}
	if new(Position).UnmarshalBinary([]byte{0x80}) == nil {
		t.Error("half a number was accepted")
	}
}
