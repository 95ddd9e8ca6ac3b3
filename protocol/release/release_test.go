package release

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"io/fs"
	"path"
	"strings"
	"testing"

	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

func newKey() SigningKey {
	seed := seal.NewKey()
	return SigningKey(ed25519.NewKeyFromSeed(seed[:]))
}

func TestFollowTakesOnlyWhatAKeyVouchesFor(t *testing.T) {
	a := newKey()
	b := newKey()
	c := newKey()
	thief := newKey()
	link := func(signer SigningKey, fleet string, from, to SigningKey) Signed {
		signed, _ := signer.Sign(&Succession{Fleet: fleet, From: from.Public(), To: to.Public()})
		return signed
	}
	ab := link(a, "f", a, b)
	bc := link(b, "f", b, c)
	for name, test := range map[string]struct {
		start, want SigningKey
		chain       []Signed
		err         error
	}{
		"the whole chain":      {a, c, []Signed{ab, bc}, nil},
		"from its middle":      {b, c, []Signed{ab, bc}, nil},
		"a stolen former key":  {b, b, []Signed{link(a, "f", a, thief)}, nil},
		"another fleet's link": {a, a, []Signed{link(a, "g", a, thief)}, nil},
		"a forged link":        {a, a, []Signed{link(thief, "f", a, thief)}, ErrSignature},
	} {
		if got, err := test.start.Public().Follow("f", test.chain); got != test.want.Public() || !errors.Is(err, test.err) {
			t.Errorf("%s: the wrong key, or %v", name, err)
		}
	}
	if err := a.Public().Verify(ab, &Manifest{}); err == nil || !strings.Contains(err.Error(), `found a "succession"`) {
		t.Errorf("a succession taken for a manifest: %v", err)
	}
}

func blobOf(key seal.Key, plain []byte) (Blob, []byte) {
	var sealed bytes.Buffer
	_ = key.SealStream(&sealed, bytes.NewReader(plain), int64(len(plain)))
	return Blob{Ref: Ref{Digest: seal.Sum(sealed.Bytes()), Size: int64(sealed.Len())}, Key: key, Length: int64(len(plain))}, sealed.Bytes()
}

func TestAHolderOfABlobsKeyCannotForgeIt(t *testing.T) {
	key := seal.NewKey()
	blob, _ := blobOf(key, []byte("sound"))
	_, forged := blobOf(key, []byte("evil!"))
	if _, err := blob.Read(bytes.NewReader(forged)); !errors.Is(err, seal.ErrOpen) {
		t.Errorf("got %v", err)
	}
}

func TestABlobInflatesNoFurtherThanItsLength(t *testing.T) {
	blob, sealed := blobOf(seal.NewKey(), new(wire.Deflater).Deflate(make([]byte, 1<<20)))
	blob.Deflated = true
	blob.Length = 100
	if _, err := blob.Read(bytes.NewReader(sealed)); err == nil || !strings.Contains(err.Error(), "over 100 bytes") {
		t.Errorf("got %v", err)
	}
}

func TestNames(t *testing.T) {
	for slot, want := range map[Slot]bool{
		"site": true, "site+check": true, "web 1.2@été": true, "": false, "..": false, "a/b": false, ".x": false, LiveSlot: false, "a+b": false,
	} {
		if slot.Valid() != want {
			t.Errorf("slot %q: valid is %t", slot, !want)
		}
	}
	for host, want := range map[string]bool{"web1.example.org": true, "fe80::1": true, "": false, "*": false, "a b": false, "a\x1b": false, "a\xff": false} {
		if (CheckHost(host) == nil) != want {
			t.Errorf("host %q: %v", host, CheckHost(host))
		}
	}
	if mode := 0o751 | fs.ModeSetuid | fs.ModeSticky; UnixMode(mode) != 0o5751 || (File{Mode: 0o5751}).Permissions() != mode {
		t.Errorf("mode %v is stored as %o", mode, UnixMode(mode))
	}
}

func FuzzListing(f *testing.F) {
	for _, name := range []string{"/p/file", "/p/../../x", "relative", "/" + strings.Repeat("x", MaxPath)} {
		data, _ := wire.Encode(&Listing{Files: []File{{Path: name}}})
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		blob, sealed := blobOf(seal.Key{}, data)
		listing, err := blob.ReadListing(bytes.NewReader(sealed))
		if err != nil {
			return
		}
		for _, file := range listing.Files {
			if !strings.HasPrefix(path.Join("/root", file.Path)+"/", "/root/") || !path.IsAbs(file.Path) || len(file.Path) > MaxPath {
				t.Errorf("the path %q was accepted", file.Path)
			}
		}
	})
}
