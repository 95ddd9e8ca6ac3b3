package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"krikri/controller/fleet/waves"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/report"
	"krikri/protocol/seal"
)

const day = 24 * time.Hour

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func noise(n int) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(rand.Uint32())
	}
	return data
}

// publish stores a gated release with a file of its own, which every host takes and asks about.
func publish(t *testing.T, s *Store, now time.Time, hosts ...string) (sequence uint64) {
	t.Helper()
	listing := upload(t, s, now, noise(200))
	file := upload(t, s, now, noise(20_000))
	write(t, s, func(tx *Tx) {
		sequence = uint64(tx.Counters().Advance(Sequence, 1))
		tx.Blobs().AddListing(listing.Digest, []seal.Digest{file.Digest})
		same(t, "the listing is complete", tx.Blobs().UseListing(sequence, listing.Digest), true)
		tx.Releases().Add(Release{Sequence: sequence, Assignment: "site", Mode: release.Enforce, Published: now, Gated: true, Secret: []byte("secret"),
			Rollout: waves.Rollout{Waves: 1, Terms: release.Terms{WaitFor: time.Minute}}})
		tx.Gates().AddPlan(sequence, noise(100))
		var manifests []Manifest
		parts := map[string][]byte{}
		for i, host := range hosts {
			manifests = append(manifests, Manifest{sequence, host, []string{"web"}, release.Signed{Document: noise(500), Signature: noise(64)}})
			tx.Assignments().Add(Assignment{Host: host, Sequence: sequence, Slot: "site", Target: host, Position: i})
			tx.Assignments().Admit(host, sequence)
			tx.Gates().AddRequest(sequence, host, "R", 1)
			tx.Gates().Answer(sequence, host, noise(50))
			tx.SharedValues().Put(host, "site", noise(300))
			parts[host] = noise(100)
		}
		tx.Manifests().Add(manifests)
		tx.Gates().Put(sequence, GateProgress{Revision: 1}, parts)
		tx.ActivityLog().Add(now, "ci", "publish", fmt.Sprint("release ", sequence))
	})
	return sequence
}

func run(tx *Tx, host string, sequence uint64, now time.Time, size int) (latest bool) {
	return tx.Runs().Add(host, &report.Report{
		Run: fmt.Sprint("R", now.Sub(epoch).Hours()), Number: now.Unix(), Sequence: sequence, State: report.Completed, Body: noise(size),
	}, now)
}

func rowCounts(t *testing.T, s *Store) map[string]int64 {
	return read(t, s, func(tx *Tx) map[string]int64 {
		counts := map[string]int64{}
		for _, table := range tables() {
			counts[table] = tx.count(table)
		}
		return counts
	})
}

func TestWhatIsStoredComesBack(t *testing.T) {
	onBoth(t, func(t *testing.T, open opener) {
		s := open.must(t)
		first := publish(t, s, epoch, "a", "b")
		second := publish(t, s, epoch, "a")
		write(t, s, func(tx *Tx) {
			host := Host{Name: "a", Key: api.HostKey{1}, Offline: true, Enrolled: epoch, Skew: -40, Disabled: &api.Disabled{Reason: "why"}}
			tx.Hosts().Put(Host{Name: "a", Revoked: true})
			tx.Hosts().Put(host)
			tx.Hosts().MarkSeen(map[string]time.Time{"a": epoch.Add(time.Hour), "nobody": epoch})
			tx.Hosts().MarkSeen(map[string]time.Time{"a": epoch})
			host.Seen = epoch.Add(time.Hour)
			whole, _ := tx.Hosts().Get("a")
			same(t, "the host", whole, host)
			host.Key = api.HostKey{}
			same(t, "the hosts", tx.Hosts().All(), []Host{host})

			token := Token{Digest: seal.Digest{2}, Host: "new", Pool: true, Uses: 3, Expires: epoch}
			tx.Tokens().Put(token)
			stored, _ := tx.Tokens().Get(token.Digest)
			same(t, "the token", stored, token)
			same(t, "the names spoken for", []bool{tx.Hosts().Reserved("new"), tx.Hosts().Reserved("b"), tx.Hosts().Reserved("c")}, []bool{true, true, false})

			account := operator.Account{Name: "ci", Role: operator.Read, Created: epoch}
			same(t, "adding twice", []bool{tx.Operators().Add(account, seal.Digest{3}), tx.Operators().Add(account, seal.Digest{4})}, []bool{true, false})
			links := []release.Signed{{Document: []byte{1}, Signature: []byte{2}}, {Document: []byte{3}, Signature: []byte{4}}}
			tx.Successions().Add(links[0])
			tx.Successions().Add(links[1])
			same(t, "the successions", tx.Successions().All(), links)

			same(t, "which runs are the latest", []bool{
				run(tx, "a", second, epoch.Add(2*time.Hour), 5), run(tx, "a", second, epoch.Add(2*time.Hour), 5), run(tx, "a", second, epoch, 5),
			}, []bool{true, false, false})
			same(t, "the latest run", tx.Runs().Latest("a", second).ID, "R2")
			same(t, "the last applied", tx.Runs().LastApplied("a", "site"), second)
			same(t, "the tally", tx.Standings().Tally(first), Tally{Hosts: 2, Current: 1})
			same(t, "the wave", tx.Assignments().Wave(second, 0), []waves.Member{{Host: "a", Admitted: true, State: report.Completed, Seen: host.Seen}})
			same(t, "the wave's size", []bool{tx.Assignments().WaveExceeds(first, 0, 1), tx.Assignments().WaveExceeds(first, 0, 2)}, []bool{true, false})

			tx.Gates().Put(first, GateProgress{Revision: 2, Wake: epoch}, map[string][]byte{"b": {9}})
			same(t, "the changed parts", tx.Gates().Parts(first, 1), map[string][]byte{"b": {9}})
			same(t, "what is due", [][]uint64{tx.Releases().Due(epoch.Add(-time.Second)), tx.Releases().Due(epoch)}, [][]uint64{{}, {first}})
		})
	})
}

func TestRunsGoByCountAgeAndSize(t *testing.T) {
	onBoth(t, func(t *testing.T, open opener) {
		s := open.must(t)
		keep := DefaultRetention()
		first := publish(t, s, epoch, "a")
		second := publish(t, s, epoch, "a")
		write(t, s, func(tx *Tx) {
			run(tx, "a", first, epoch, 1000)
			for hour := range time.Duration(8) {
				run(tx, "a", second, epoch.Add((hour+1)*time.Hour), 1000)
				tx.Runs().Trim("a", 6)
			}
		})
		kept := func(table string) string {
			check(t, s.Prune(epoch.Add(9*time.Hour), keep))
			return fmt.Sprint(read(t, s, func(tx *Tx) []string { return column[string](tx, `SELECT run FROM `+table+` ORDER BY run`) }))
		}
		same(t, "by count", kept("runs"), "[R0 R3 R4 R5 R6 R7 R8]")
		keep.RunAge = 4 * time.Hour
		same(t, "by age", kept("runs"), "[R0 R5 R6 R7 R8]")
		keep.RunBytes = 3500
		same(t, "by size", kept("run_bodies"), "[R0 R7 R8]")
		keep.RunBytes = 1500
		same(t, "the summaries of the latest", kept("runs"), "[R0 R8]")
		same(t, "their bodies", kept("run_bodies"), "[R8]")
	})
}

func TestSilentMembersOfPoolsAreForgotten(t *testing.T) {
	onBoth(t, func(t *testing.T, open opener) {
		s := open.must(t)
		now := epoch.Add(31 * day)
		sequence := publish(t, s, epoch, "named")
		write(t, s, func(tx *Tx) {
			tx.Hosts().Put(Host{Name: "named", Seen: epoch})
			for name, seen := range map[string]time.Time{"dead": epoch, "alive": epoch.Add(2 * day)} {
				tx.Hosts().Put(Host{Name: name, Pool: "p", Seen: seen})
				tx.Assignments().Add(Assignment{Host: name, Sequence: sequence, Slot: "site", Target: "p", Admitted: true})
				run(tx, name, sequence, epoch, 10)
				tx.SharedValues().Put(name, FactsSlot, noise(10))
				tx.Gates().Put(sequence, GateProgress{Revision: 2}, map[string][]byte{name: noise(10)})
			}
		})
		check(t, s.Prune(now, DefaultRetention()))
		write(t, s, func(tx *Tx) {
			same(t, "the hosts", column[string](tx, `SELECT name FROM hosts ORDER BY name`), []string{"alive", "named"})
			for _, table := range []string{"assignments", "runs", "run_bodies", "shared", "gate_parts"} {
				hosts := column[string](tx, `SELECT host FROM `+table)
				same(t, table+" has the dead and the living", []bool{slices.Contains(hosts, "dead"), slices.Contains(hosts, "alive")}, []bool{false, true})
			}
			same(t, "the gates", tx.Gates().Progress(sequence), GateProgress{Revision: 3, Floor: 3})
		})
	})
}

// size is what the database takes on disk, once it has tidied up as it does by itself.
func size(t *testing.T, s *Store) (bytes int64) {
	if s.Shared() {
		_, err := s.db.Exec(`VACUUM`)
		check(t, errors.Join(err, s.db.QueryRow(`SELECT CAST(SUM(pg_total_relation_size(relid)) AS BIGINT) FROM pg_stat_user_tables`).Scan(&bytes)))
		return bytes
	}
	var path string
	_, err := s.db.Exec(`PRAGMA wal_checkpoint(FULL)`)
	check(t, errors.Join(err, s.db.QueryRow(`SELECT file FROM pragma_database_list`).Scan(&path)))
	info, err := os.Stat(path)
	check(t, err)
	return info.Size()
}

// Each day brings a release, two runs of each host, a token and an upload that is never used.
func TestAQuietFleetsStoreStopsGrowing(t *testing.T) {
	onBoth(t, func(t *testing.T, open opener) {
		s := open.must(t)
		hosts := []string{"a", "b", "c"}
		now := epoch
		keep := Retention{Runs: 4, RunAge: 5 * day, RunBytes: 1 << 20, Releases: 3, ActivityAge: 10 * day}
		live := func(days int) (map[string]int64, int64) {
			for range days {
				now = now.Add(day)
				sequence := publish(t, s, now, hosts...)
				upload(t, s, now, noise(5000))
				write(t, s, func(tx *Tx) {
					tx.Tokens().Put(Token{Digest: seal.Sum(noise(8)), Expires: now.Add(-25 * day)})
					for _, host := range slices.Concat(hosts, hosts) {
						now = now.Add(time.Second)
						run(tx, host, sequence, now, 3000)
						tx.Runs().Trim(host, keep.Runs)
					}
				})
				check(t, s.Prune(now, keep))
				size(t, s)
			}
			return rowCounts(t, s), size(t, s)
		}
		rows, bytes := live(20)
		laterRows, laterBytes := live(30)
		same(t, "the rows", laterRows, rows)
		// Those days wrote 1.4 MB. An index may gain a page as its keys move on.
		if laterBytes > bytes+64<<10 {
			t.Errorf("the store has grown from %d to %d bytes", bytes, laterBytes)
		}
	})
}

func dump(t *testing.T, s *Store) map[string][]string {
	return read(t, s, func(tx *Tx) map[string][]string {
		all := map[string][]string{}
		for _, table := range tables() {
			row := make(args, len(tx.booleans(`SELECT * FROM `+table)))
			for i := range row {
				row[i] = new(any)
			}
			tx.rows(`SELECT * FROM `+table, nil, row, func() {
				var line strings.Builder
				for _, cell := range row {
					fmt.Fprintf(&line, "%#v ", *cell.(*any))
				}
				all[table] = append(all[table], line.String())
			})
			slices.Sort(all[table])
		}
		return all
	})
}

func TestAStoreIsCopiedThereAndBack(t *testing.T) {
	first := inSQLite(t).must(t)
	there := inPostgres(t).must(t)
	path := Path(t.TempDir())
	sequence := publish(t, first, epoch, "a", "b", "c", "d", "e", "f", "g", "h", "i")
	write(t, first, func(tx *Tx) {
		tx.Hosts().Put(Host{Name: "a", Revoked: true})
		tx.Gates().AddRequest(sequence, "a", "R", 1)
		run(tx, "a", sequence, epoch, 100)
	})
	check(t, first.CopyTo(there))
	if err := first.CopyTo(there); !errors.Is(err, ErrOccupied) {
		t.Errorf("a second copy gives %v", err)
	}
	check(t, there.Snapshot(path))
	same(t, "the store", dump(t, opener(func() (*Store, error) { return Open(path) }).must(t)), dump(t, first))
}
