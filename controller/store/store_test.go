package store

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"krikri/protocol/release"
	"krikri/protocol/seal"
)

func opened(t *testing.T, path string) *Store {
	s, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func write(t *testing.T, s *Store, fn func(*Tx)) {
	t.Helper()
	if err := s.Write(func(tx *Tx) error { fn(tx); return nil }); err != nil {
		t.Fatal(err)
	}
}

func TestANewerSchemaIsLeftAlone(t *testing.T) {
	path := Path(t.TempDir())
	write(t, opened(t, path), func(tx *Tx) { tx.exec(`UPDATE schema_version SET version = 99`) })
	if _, err := Open(path); err == nil || !strings.Contains(err.Error(), "version 99") || !strings.Contains(err.Error(), "upgrade krikri-controller") {
		t.Errorf("got %v", err)
	}
}

func TestAFullStoreLosesNothingAndRecovers(t *testing.T) {
	s := opened(t, Path(t.TempDir()))
	write(t, s, func(tx *Tx) { tx.Set(URL, "before"); tx.script(`PRAGMA max_page_count = 1`) })
	grow := func(tx *Tx) error { tx.Set(URL, "after"); tx.AddPlan(1, make([]byte, 1<<20)); return nil }
	if err := s.Write(grow); err == nil || !strings.Contains(err.Error(), "disk is full") {
		t.Fatalf("got %v", err)
	}
	write(t, s, func(tx *Tx) {
		if tx.script(`PRAGMA max_page_count = 100000`); tx.Setting(URL) != "before" {
			t.Error("half of a transaction was kept")
		}
	})
	if err := errors.Join(s.Write(grow), s.Check()); err != nil {
		t.Error(err)
	}
}

func TestBlobsAreWholeOrAbsentAndArePrunedWhenUnused(t *testing.T) {
	s, now := opened(t, Path(t.TempDir())), time.Now()
	data := bytes.Repeat([]byte("abc"), batchSize/2)
	ref := release.Ref{Digest: seal.Sum(data), Size: int64(len(data))}
	if err := s.Upload(now).Add(ref, bytes.NewReader(make([]byte, len(data)))); !errors.Is(err, ErrDigest) {
		t.Errorf("other content gives %v", err)
	}
	if err := s.CopyBlob(io.Discard, ref.Digest); err == nil || !strings.Contains(err.Error(), "cannot find blob") {
		t.Errorf("reading it gives %v", err)
	}
	upload := s.Upload(now)
	err := errors.Join(upload.Add(ref, bytes.NewReader(data)), upload.Flush())
	write(t, s, func(tx *Tx) { tx.Prune(now.Add(time.Hour)) })
	var back bytes.Buffer
	if err := errors.Join(err, s.CopyBlob(&back, ref.Digest)); err != nil || !bytes.Equal(back.Bytes(), data) {
		t.Errorf("%d bytes came back: %v", back.Len(), err)
	}
	write(t, s, func(tx *Tx) {
		if tx.Prune(now.Add(2 * grace)); len(column[int](tx, `SELECT position FROM chunks`)) != 0 {
			t.Error("chunks are left")
		}
	})
}
