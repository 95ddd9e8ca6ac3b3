package cache

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"krikri/protocol/release"
	"krikri/protocol/seal"
)

func stored(t *testing.T, s Slot, content string) *release.Blob {
	key := seal.NewKey()
	var sealed bytes.Buffer
	_ = key.SealStream(&sealed, strings.NewReader(content), int64(len(content)))
	blob := &release.Blob{Ref: release.Ref{Digest: seal.Sum(sealed.Bytes()), Size: int64(sealed.Len())}, Key: key, Length: int64(len(content))}
	if err := s.Blobs.put(blob.Ref, &sealed, false); err != nil {
		t.Fatal(err)
	}
	return blob
}

func TestUnpackingNeverLeavesItsFolder(t *testing.T) {
	s, outside := Slot{Dir: t.TempDir(), Blobs: Blobs(t.TempDir())}, t.TempDir()
	content := stored(t, s, "x")
	r := &Release{Files: []release.File{
		{Path: "/out", Link: outside}, {Path: "/out/file", Content: content}, {Path: "/out/link", Link: "file"},
		{Path: "/up", Link: "../../.."}, {Path: "/up/folder", Mode: 0o777},
	}}
	if err := s.Install(t.Context(), r, nil); err != nil {
		t.Fatal(err)
	}
	r = &Release{Files: []release.File{{Path: "/../../escaped", Content: content}}}
	if err := s.Install(t.Context(), r, nil); err == nil || !strings.Contains(err.Error(), "escapes") {
		t.Errorf("a path with .. gives %v", err)
	}
	inSlot, _ := os.ReadDir(s.Dir)
	if beyond, _ := os.ReadDir(outside); len(beyond) != 0 || len(inSlot) != 1 {
		t.Errorf("outside are %v, and in the slot %v", beyond, inSlot)
	}
	// The install that failed has left the former release whole.
	if data, err := os.ReadFile(filepath.Join(s.Root(&Release{}), "out", "link")); string(data) != "x" {
		t.Errorf("got %q, %v", data, err)
	}
}
