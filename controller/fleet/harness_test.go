package fleet

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"krikri/controller/fleet/access"
	"krikri/controller/fleet/keyring"
	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/report"
	"krikri/protocol/seal"
)

var (
	alice = access.Operator{Name: "alice"}
	bob   = access.Operator{Name: "bob"}
)

// testFleet is a fleet with no server, a store in memory, and a clock that only the test moves.
type testFleet struct {
	*Fleet
	t       *testing.T
	key     release.SigningKey
	elapsed atomic.Int64
	// runs counts the reports that have been made.
	runs int64
}

func newTestFleet(t *testing.T) *testFleet {
	ring, key, err := keyring.New()
	check(t, err)
	db, err := store.OpenTemporary()
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	f := &testFleet{t: t, key: key}
	start := time.Now()
	now := func() time.Time { return start.Add(time.Duration(f.elapsed.Load())) }
	f.Fleet = New(Options{Store: db, Ring: ring, Now: now})
	f.Core.Serving.Store(true)
	return f
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func wantRefusal(t *testing.T, err error, code api.Code, text string) {
	t.Helper()
	if api.CodeOf(err) != code || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v (%s), want %s with %q", err, api.CodeOf(err), code, text)
	}
}

func (f *testFleet) pass(d time.Duration) {
	f.t.Helper()
	f.elapsed.Add(int64(d))
	check(f.t, f.Upkeep.Tick())
}

// token returns the secret of a new enrolment token.
func (f *testFleet) token(request operator.TokenRequest) seal.Key {
	f.t.Helper()
	request.URL = "https://controller.example"
	issued, err := f.Enrolment.IssueToken(alice, request)
	check(f.t, err)
	token, err := api.ParseToken(issued.Token)
	check(f.t, err)
	return token.Secret
}

// newMachine returns the request of a machine with keys of its own.
func newMachine(secret seal.Key, name string) *api.Enrolment {
	identity := api.Identity{Seed: seal.NewKey(), SealKey: seal.NewPrivateKey()}
	return &api.Enrolment{Secret: secret, Name: name, Key: identity.PublicKey(), SealKey: identity.SealKey.Public()}
}

func (f *testFleet) enrol(name string) store.Host {
	f.t.Helper()
	secret := f.token(operator.TokenRequest{Host: name})
	host, err := f.Enrolment.Enrol(newMachine(secret, ""), "192.0.2.1:1")
	check(f.t, err)
	return host
}

// publication returns a signed release of "site" with no content, under a new number.
func (f *testFleet) publication(mode release.Mode, hosts ...string) *operator.Publication {
	f.t.Helper()
	number, err := f.Releases.Reserve()
	check(f.t, err)
	ring := f.Core.Keys.Ring()
	secret, err := ring.SealKey.Public().Wrap(seal.NewKey())
	check(f.t, err)
	p := &operator.Publication{Secret: secret}
	for _, host := range hosts {
		signed, err := f.key.Sign(&release.Manifest{
			Fleet: ring.Fleet, Host: host, Assignment: "site", Sequence: number.Number, Mode: mode,
			Terms: release.Terms{WaitFor: release.DefaultWaitFor},
		})
		check(f.t, err)
		p.Shares = append(p.Shares, operator.Share{Manifest: signed})
	}
	return p
}

func (f *testFleet) publish(waves string, hosts ...string) {
	f.t.Helper()
	p := f.publication(release.Enforce, hosts...)
	p.Waves = waves
	_, err := f.Releases.Publish(f.t.Context(), alice, p)
	check(f.t, err)
}

// offers checks a host in, and returns what it is offered, as "2" or "2 halted: why".
func (f *testFleet) offers(host store.Host) string {
	f.t.Helper()
	orders, err := f.Orders.CheckIn(f.t.Context(), host, api.CheckIn{})
	check(f.t, err)
	var offers []string
	for _, offer := range orders.Offers {
		text := fmt.Sprint(offer.Sequence)
		if offer.Halted != "" {
			text += " halted: " + offer.Halted
		}
		offers = append(offers, text)
	}
	return strings.Join(offers, ", ")
}

// report has a host report a new run, and returns the report.
func (f *testFleet) report(host store.Host, sequence uint64, state report.State) *report.Report {
	f.t.Helper()
	f.runs++
	r := &report.Report{Run: fmt.Sprint("R", f.runs), Number: f.runs, Sequence: sequence, State: state, Started: f.Core.Now(), Ended: f.Core.Now()}
	check(f.t, f.Reports.Take(host, r))
	return r
}

// lastActivity returns the newest entry of the activity log.
func (f *testFleet) lastActivity() string {
	f.t.Helper()
	log, err := f.Views.ActivityLog(1)
	check(f.t, err)
	entry := log.Entries[0]
	return entry.By + ": " + entry.Action + " " + entry.Subject
}
