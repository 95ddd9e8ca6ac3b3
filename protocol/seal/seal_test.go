package seal

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"
)

func sealed(t testing.TB, key Key, plain []byte) []byte {
	var out bytes.Buffer
	if err := key.SealStream(&out, bytes.NewReader(plain), int64(len(plain))); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestStreamsOfEveryLengthComeBack(t *testing.T) {
	for _, size := range []int{0, 1, chunkSize - 1, chunkSize, chunkSize + 1, 2 * chunkSize} {
		key := NewKey()
		plain := bytes.Repeat([]byte{7}, size)
		stream := sealed(t, key, plain)
		var opened bytes.Buffer
		err := key.OpenStream(&opened, bytes.NewReader(stream), int64(len(stream)))
		if err != nil || !bytes.Equal(opened.Bytes(), plain) || int64(len(stream)) != StreamSize(int64(size)) {
			t.Errorf("%d bytes gave a stream of %d and came back as %d: %v", size, len(stream), opened.Len(), err)
		}
	}
}

func TestChunksCannotBeDroppedOrMoved(t *testing.T) {
	const whole = chunkSize + tagSize
	key := NewKey()
	stream := sealed(t, key, make([]byte, 2*chunkSize+5))
	for name, bad := range map[string][]byte{
		"cut at a chunk": stream[:2*whole], "cut inside": stream[:whole+100], "empty": nil, "beheaded": stream[whole:],
		"swapped": slices.Concat(stream[whole:2*whole], stream[:whole], stream[2*whole:]), "extended": append(slices.Clone(stream), 0),
	} {
		if err := key.OpenStream(io.Discard, bytes.NewReader(bad), int64(len(bad))); !errors.Is(err, ErrOpen) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestOnlyTheRightKeyOpens(t *testing.T) {
	key := NewKey()
	private := NewPrivateKey()
	box := key.Derive("a", "b").Seal([]byte("secret"))
	if plain, err := key.Derive("a", "b").Open(box); string(plain) != "secret" || err != nil {
		t.Errorf("got %q, %v", plain, err)
	}
	for _, other := range []Key{key, key.Derive("a", "c"), key.Derive("ab", "")} {
		if _, err := other.Open(box); !errors.Is(err, ErrOpen) {
			t.Errorf("another key gives %v", err)
		}
	}
	wrapped, _ := private.Public().Wrap(key)
	if got, err := private.Unwrap(wrapped); got != key || err != nil {
		t.Errorf("unwrapping gives another key, or %v", err)
	}
	if _, err := NewPrivateKey().Unwrap(wrapped); !errors.Is(err, ErrOpen) {
		t.Errorf("a stranger's unwrapping gives %v", err)
	}
}

func FuzzOpenStream(f *testing.F) {
	var key Key
	sound := sealed(f, key, []byte("content"))
	f.Add(sound, int64(len(sound)))
	f.Add(sound, int64(-1))
	f.Fuzz(func(t *testing.T, stream []byte, size int64) {
		if key.OpenStream(io.Discard, bytes.NewReader(stream), size) == nil && !bytes.HasPrefix(stream, sound) {
			t.Errorf("%x was opened", stream)
		}
	})
}
