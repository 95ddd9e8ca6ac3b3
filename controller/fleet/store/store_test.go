package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"krikri/controller/fleet/store/pgtest"
	"krikri/protocol/release"
	"krikri/protocol/seal"
)

var server pgtest.Server

func TestMain(m *testing.M) {
	code := m.Run()
	server.Stop()
	os.Exit(code)
}

// opener opens one database each time that it is called, as another process would.
type opener func() (*Store, error)

func (o opener) must(t *testing.T) *Store {
	t.Helper()
	s, err := o()
	check(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func inSQLite(t *testing.T) opener {
	path := Path(t.TempDir())
	return func() (*Store, error) { return Open(path) }
}

func inPostgres(t *testing.T) opener { return at(server.Database(t)) }

// onBoth runs a test against each kind of store.
func onBoth(t *testing.T, test func(*testing.T, opener)) {
	t.Run("sqlite", func(t *testing.T) { test(t, inSQLite(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, inPostgres(t)) })
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one with %q", err, text)
	}
}

func write(t *testing.T, s *Store, fn func(*Tx)) {
	t.Helper()
	check(t, s.Write(func(tx *Tx) error {
		fn(tx)
		return nil
	}))
}

func read[T any](t *testing.T, s *Store, fn func(*Tx) T) (result T) {
	t.Helper()
	check(t, s.Read(func(tx *Tx) error {
		result = fn(tx)
		return nil
	}))
	return result
}

func TestANewerSchemaIsLeftAlone(t *testing.T) {
	onBoth(t, func(t *testing.T, open opener) {
		write(t, open.must(t), func(tx *Tx) { tx.exec(`UPDATE schema_version SET version = 99`) })
		_, err := open()
		wantError(t, err, "its schema has version 99")
		wantError(t, err, "upgrade krikri-controller")
	})
}

// Each write reads a number and stores the next. Some are then refused, break a
// statement or panic, in the midst of a group.
func TestWritersTakeTurnsAndFailAlone(t *testing.T) {
	onBoth(t, func(t *testing.T, open opener) {
		stores := []*Store{open.must(t), open.must(t)}
		refusal := errors.New("no")
		var writers sync.WaitGroup
		for i := range 200 {
			writers.Go(func() {
				undone := false
				defer func() {
					if panicked := recover() != nil; panicked != (i%10 == 2) || undone != (i%10 < 3) {
						t.Errorf("write %d: panicked is %t, and undone %t", i, panicked, undone)
					}
				}()
				err := stores[i/10%2].Write(func(tx *Tx) error {
					tx.OnRollback(func() { undone = true })
					tx.Settings().Set(URL, tx.Settings().Get(URL)+"x")
					switch i % 10 {
					case 0:
						return refusal
					case 1:
						tx.exec(`INSERT INTO settings VALUES ('url', '')`)
					case 2:
						panic("a bug")
					}
					return nil
				})
				if errors.Is(err, refusal) != (i%10 == 0) || (err == nil) != (i%10 > 1) {
					t.Errorf("write %d gives %v", i, err)
				}
			})
		}
		writers.Wait()
		same(t, "the writes kept", len(read(t, stores[0], func(tx *Tx) string { return tx.Settings().Get(URL) })), 140)
	})
}

func TestAReadSeesOneSnapshot(t *testing.T) {
	onBoth(t, func(t *testing.T, open opener) {
		s := open.must(t)
		write(t, s, func(tx *Tx) { tx.Settings().Set(URL, "before") })
		same(t, "both reads", read(t, s, func(tx *Tx) string {
			first := tx.Settings().Get(URL)
			write(t, s, func(tx *Tx) { tx.Settings().Set(URL, "after") })
			return first + " " + tx.Settings().Get(URL)
		}), "before before")
	})
}

func TestTextSortsByBytesAndMayHoldAnything(t *testing.T) {
	onBoth(t, func(t *testing.T, open opener) {
		write(t, open.must(t), func(tx *Tx) {
			for _, name := range []string{"b", "a-2", "B", "a1", "é"} {
				tx.Hosts().Put(Host{Name: name, BootID: "x\x00\xff"})
			}
			same(t, "the order", column[string](tx, `SELECT name FROM hosts ORDER BY name`), []string{"B", "a-2", "a1", "b", "é"})
			host, _ := tx.Hosts().Get("b")
			same(t, "the boot id", host.BootID, "x\uFFFD\uFFFD")
			_, found := tx.Hosts().Get("\x00")
			same(t, "a host was found", found, false)
		})
	})
}

func TestAFullStoreLosesNothingAndRecovers(t *testing.T) {
	s := inSQLite(t).must(t)
	write(t, s, func(tx *Tx) {
		tx.Settings().Set(URL, "before")
		tx.script(`PRAGMA max_page_count = 1`)
	})
	grow := func(tx *Tx) error {
		tx.Settings().Set(URL, "after")
		tx.Gates().AddPlan(1, make([]byte, 1<<20))
		return nil
	}
	if err := s.Write(grow); !errors.Is(err, ErrFull) {
		t.Fatalf("got %v", err)
	}
	write(t, s, func(tx *Tx) {
		tx.script(`PRAGMA max_page_count = 100000`)
		same(t, "the setting", tx.Settings().Get(URL), "before")
	})
	check(t, errors.Join(s.Write(grow), s.Check()))
}

func upload(t *testing.T, s *Store, now time.Time, data []byte) release.Ref {
	t.Helper()
	ref := release.Ref{Digest: seal.Sum(data), Size: int64(len(data))}
	u := s.Upload(now)
	check(t, errors.Join(u.Add(ref, bytes.NewReader(data)), u.Flush()))
	return ref
}

func TestAnUploadGivesEachBlobANumberOfItsOwn(t *testing.T) {
	u := (&Store{}).Upload(time.Now())
	first := u.next
	for i := range 1000 {
		data := fmt.Append(nil, i)
		check(t, u.Add(release.Ref{Digest: seal.Sum(data), Size: int64(len(data))}, bytes.NewReader(data)))
	}
	same(t, "the numbers taken", u.next-first, 1000)
}

func TestBlobsAreWholeOrAbsentAndArePrunedWhenUnused(t *testing.T) {
	onBoth(t, func(t *testing.T, open opener) {
		s := open.must(t)
		now := time.Now()
		data := bytes.Repeat([]byte("abc"), batchSize/2)
		ref := release.Ref{Digest: seal.Sum(data), Size: int64(len(data))}
		if err := s.Upload(now).Add(ref, bytes.NewReader(make([]byte, len(data)))); !errors.Is(err, ErrDigest) {
			t.Errorf("other content gives %v", err)
		}
		wantError(t, s.CopyBlob(io.Discard, ref.Digest, 0), "cannot find blob")
		upload(t, s, now, data)
		check(t, s.Prune(now.Add(time.Hour), DefaultRetention()))
		for _, offset := range []int64{0, 1, chunkSize, chunkSize + 7, ref.Size - 1} {
			var back bytes.Buffer
			check(t, s.CopyBlob(&back, ref.Digest, offset))
			same(t, fmt.Sprint("the blob is right from ", offset), bytes.Equal(back.Bytes(), data[offset:]), true)
		}
		check(t, s.Prune(now.Add(2*grace), DefaultRetention()))
		same(t, "the chunks left", read(t, s, func(tx *Tx) int64 { return tx.count("chunks") }), 0)
	})
}

func TestLostConnectionsAreReplaced(t *testing.T) {
	url := server.Database(t)
	s := at(url).must(t)
	cut := func() {
		check(t, pgtest.Exec(url, `SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()`))
	}
	wantError(t, s.Write(func(tx *Tx) error {
		tx.Settings().Set(URL, "lost")
		cut()
		return nil
	}), "cannot use the store")
	write(t, s, func(tx *Tx) { tx.Settings().Set(URL, tx.Settings().Get(URL)+"kept") })
	cut()
	write(t, s, func(tx *Tx) { tx.Settings().Set(URL, tx.Settings().Get(URL)+" twice") })
	for range 10 {
		same(t, "the setting", read(t, s, func(tx *Tx) string { return tx.Settings().Get(URL) }), "kept twice")
	}
}

func TestABadURLIsNotShown(t *testing.T) {
	for _, url := range []string{"mysql://u:hunter2@h/d", "postgres://u:hunter2@h:port/d", "postgres://u:hunter2@/d?host=" + t.TempDir()} {
		if _, err := OpenPostgres(url); err == nil || strings.Contains(err.Error(), "hunter2") || !strings.HasPrefix(err.Error(), "cannot ") {
			t.Errorf("%s gives %v", url, err)
		}
	}
}

func TestBroadcastsArriveWholeAndMarkWhoServes(t *testing.T) {
	open := inPostgres(t)
	a := open.must(t)
	b := open.must(t)
	receiver, err := b.Receiver(t.Context())
	check(t, err)
	wantError(t, a.WriteAlone(func(*Tx) error { return nil }), "another controller is serving")
	sizes := map[byte]int{'a': 1, 'b': pieceSize, 'c': pieceSize + 1, 'd': 3 << 20}
	var senders sync.WaitGroup
	for letter, size := range sizes {
		senders.Go(func() { same(t, "the error", a.Broadcast(bytes.Repeat([]byte{letter}, size)), nil) })
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	got := map[byte]int{}
	for range sizes {
		message, err := receiver.Next(ctx)
		check(t, err)
		got[message[0]] = bytes.Count(message, message[:1])
	}
	senders.Wait()
	same(t, "the messages", got, sizes)
	receiver.Close()
	check(t, a.WriteAlone(func(*Tx) error { return nil }))
}
