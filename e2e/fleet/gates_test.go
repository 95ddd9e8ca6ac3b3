package fleet

import (
	"testing"
	"time"

	"krikri/agent/cycle"
	"krikri/controller/fleet/store"
	"krikri/controller/gates/standing"
	"krikri/controller/publish"
	"krikri/protocol/play"
)

// lastRequest returns a host's latest request to the gates of a release, as it is stored.
func (f *fleet) lastRequest(sequence uint64, host string) store.GateRequest {
	return read(f, func(tx *store.Tx) store.GateRequest { return tx.Gates().LastRequest(sequence, host) })
}

// gateSteps returns how many events the gates of a release have taken in.
func (f *fleet) gateSteps(sequence uint64) int64 {
	return read(f, func(tx *store.Tx) int64 { return tx.Gates().Progress(sequence).Revision })
}

// awaitAtGate waits until the gates of a release have a request of the host that they have not answered.
func (f *fleet) awaitAtGate(sequence uint64, host string) {
	f.t.Helper()
	eventually(f.t, host+" is at the gate", func() bool {
		request := f.lastRequest(sequence, host)
		return request.Run != "" && request.Reply == nil
	})
}

func TestAGateSurvivesARestartAndHearsEachRequestOnce(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	a := f.enroll("a")
	b := f.enroll("b")
	f.publish(gated("meet", "a", "b"))
	wait := a.start()
	f.awaitAtGate(1, "a")
	f.stop()
	f.start()
	b.run().want(0, "<met [a b]>")
	wait().want(0, "<met [a b]>")
	equal(t, "the steps, for two requests and two endings", f.gateSteps(1), 4)
	wantNowhere(t, f.dir, "the-secret-play", "the-secret-group")
}

func TestGatesAreWokenByTimeAndByAHalt(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	a := f.enroll("a")
	f.publish(gated("meet", "a", "absent"))
	wait := a.start()
	f.awaitAtGate(1, "a")
	f.pass(16 * time.Minute)
	wait().want(0, "<met [a]>")

	f.publish(gatedWith(oneAtATime(), "enter", "absent", "a"))
	wait = a.start()
	f.awaitAtGate(2, "a")
	f.do("halt").want(0)
	wait().want(4, "<held: the release is halted>")
}

// oneAtATime is a play with serial: 1.
func oneAtATime() standing.PlannedPlay {
	return standing.PlannedPlay{Serial: []string{"1"}, Gates: play.Gates{Batches: true, Leases: true}}
}

func TestAGateHaltsItsReleaseOrRefusesARequest(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	a := f.enroll("a")
	b := f.enroll("b")
	f.publish(gatedWith(oneAtATime(), "enter", "a", "b"))
	f.publish(gatedWith(oneAtATime(), "@a trespass; @b enter; fail broken", "b", "a"))
	a.run().want(2, "refused the request: it names no play of the release")
	equal(t, "the run of a's stored request", f.lastRequest(2, "a").Run, "")
	b.run().want(2, "<entered with [b]>")
	a.run().want(4, `is halted: in batch 1 of play "the-secret-play", every host failed: b`)
	f.do("rollback", "--now").want(0)
	a.run().want(0, "<entered with no batch>")
	f.publish(site("enter", "a"))
	a.run().want(2, "has no gates")
}

func TestAWatchingHostRunsWhenItIsSummoned(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.publish(gated("@lb begin; @web delegate lb", "lb", "web"))
	out := f.enroll("lb").watch(cycle.WatchOptions{})
	eventually(t, "lb's first run is over", func() bool { return len(f.runs("lb")) == 1 })
	f.enroll("web").run().want(0, `<delegated, unreachable="">`)
	awaitOutput(t, out, "<serving web>", 1)
}

func TestGatesKnowWavesPoolsAndPeers(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	a := f.newHost()
	member := f.newHost()
	a.Facts = factsAre(factDocument("a's-facts"))
	check(t, a.enroll(f.do("token", "a").line(), cycle.EnrollOptions{}))
	check(t, member.enroll(f.do("token", "p", "--pool").line(), cycle.EnrollOptions{Name: "m"}))
	// The play has no serial, so its hosts are one batch, whatever their waves are.
	byBatch := standing.PlannedPlay{Gates: play.Gates{Batches: true}}
	content := gatedWith(byBatch, "begin; enter; peer a; @a share a's-values", "a", "p")
	content.Shares[1].Pool = true
	f.publishWith(content, publish.Options{Waves: "1"})
	a.run().want(0, "<pools map[p:[m]]> <entered with []> <a's-facts/>")
	member.run().want(0, "<pools map[p:[m]]> <entered with []> <a's-facts/a's-values>")
	f.pass(time.Hour)
	a.run().want(0, "<pools map[p:[]]>")
	wantNowhere(t, f.dir, "a's-facts", "a's-values")
}
