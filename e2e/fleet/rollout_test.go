package fleet

import (
	"fmt"
	"testing"
	"time"

	"krikri/agent/cycle"
	"krikri/controller/fleet/store"
	"krikri/controller/publish"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

func TestWavesHaltAtAFailureAndRollBack(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	a := f.enroll("a")
	b := f.enroll("b")
	c := f.enroll("c")
	d := f.enroll("d")
	f.publish(site("say good", "a", "b", "c", "d"))
	f.publishWith(site("say bad; @b fail boom", "a", "b", "c", "d"), publish.Options{Waves: "1,50%,100%"})
	b.run().want(0, "<good>")
	equal(t, "the states", f.states(), "a=pending b=waiting c=waiting d=waiting")
	a.run().want(0, "<bad>")
	d.run().want(0, "<good>")
	b.run().want(2, "<bad>")

	// Nobody is admitted after the halt, and nobody goes back by itself.
	c.run().want(0, "<good>")
	a.run().want(4, "Release 2 of site is halted: wave 2 of 3 failed: b failed").without("<")
	b.run().want(4)
	equal(t, "the states", f.states(), "a=held b=failed c=held d=held")
	f.do("recap").want(0, "Release 2 of site is halted", "No report on release 2 of site (held): c, d")

	f.do("rollback").want(0, "Published release 3 of site to 4 hosts, with the content of release 1.")
	for _, h := range []*host{a, b, c, d} {
		h.run().want(0, "<good>")
	}
	f.do("rollback").want(1, "none of its hosts has that former release")
	f.do("rollback", "--to", "2").want(0, "with the content of release 2")
	d.run().want(0, "<bad>")
	f.do("audit").want(0, "the waves halt release 2: wave 2 of 3 failed", "publish release 3 of site")
}

func TestResumeAfterAFailedWaveOpensTheNext(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	a := f.enroll("a")
	b := f.enroll("b")
	f.publishWith(site("say new; @a fail boom", "a", "b"), publish.Options{Waves: "1"})
	a.run().want(2)
	b.run().want(0, "Nothing is assigned")
	f.do("resume", "site").want(0, "Release 1 of site goes on.")
	b.run().want(0, "<new>")
}

func TestAnAbsentHostDoesNotStallTheWavesAndCatchesUp(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	a := f.enroll("a")
	away := f.enroll("away")
	c := f.enroll("c")
	f.publishWith(site("say new", "a", "away", "c"), publish.Options{Waves: "2"})
	a.run().want(0, "<new>")
	f.pass(14 * time.Minute)
	c.run().want(0, "Nothing is assigned")
	f.stop()
	f.start()
	f.pass(2 * time.Minute)
	c.run().want(0, "<new>")
	away.run().want(0, "<new>")

	f.publishWith(site("say newer", "away", "c"), publish.Options{Waves: "1"})
	f.pass(16 * time.Minute)
	c.run().want(0, "<new>")
	f.do("releases").want(0, "HALTED: wave 1 of 2 failed: none of its hosts came within 15m0s")
}

func TestHaltStopsRepeatsEvenWithTheControllerDown(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	f.do("halt").want(1, "nothing is published")
	f.publish(site("say ran", "a"))
	h.run().want(0)
	f.do("halt", "--reason", "looks wrong").want(0, "Release 1 of site is halted.")
	h.run().want(4, "looks wrong").without("<ran>")
	f.stop()
	h.run().want(4, "looks wrong").without("<ran>")
	f.do("resume", "1").want(0)
	f.start()
	h.run().want(0, "<ran>")
}

func TestRollbackTakesEachHostToItsOwnFormerRelease(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	a := f.enroll("a")
	b := f.enroll("b")
	c := f.enroll("c")
	f.publish(site("say staging", "a"))
	f.publish(site("say production", "b"))
	f.publish(site("say both", "a", "b", "c"))
	c.run().want(0, "<both>")
	f.do("rollback", "site").want(0, "with the content of release 1", "with the content of release 2", "stay as they are: c")
	a.run().want(0, "<staging>")
	b.run().want(0, "<production>")
	c.run().want(4, "rolled back by")
}

func TestOnceEveryAndTheWindow(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	late := f.enroll("late")
	with := func(script string, terms release.Terms) {
		f.publishWith(site(script, "a", "late"), publish.Options{Terms: terms})
	}
	with("say hourly", release.Terms{Every: time.Hour})
	h.run().want(0, "<hourly>")
	h.run().want(0, "is next due at").without("<hourly>")
	f.pass(61 * time.Minute)
	h.run().want(0, "<hourly>")

	with("say patch; fail half-way", release.Terms{Once: true, NotBefore: f.now().Add(2 * time.Hour), NotAfter: f.now().Add(3 * time.Hour)})
	f.pass(90 * time.Minute)
	h.run().want(0, "<hourly>")
	f.pass(time.Hour)
	h.run().want(2, "<patch>")
	h.run().want(0, "has been applied once").without("<patch>")
	f.pass(time.Hour)
	late.run().want(0, "<hourly>").without("<patch>")
	f.do("recap").want(0, "No report on release 2 of site (missed): late")

	// The window is signed, so it holds on a host that has the release.
	with("say timed", release.Terms{NotAfter: f.now().Add(time.Hour)})
	h.run().want(0, "<timed>")
	f.pass(2 * time.Hour)
	h.run().want(0, "may not start after").without("<timed>")

	with("say ageing", release.Terms{Expires: f.now().Add(time.Hour)})
	h.run().want(0).without("stale")
	f.pass(2 * time.Hour)
	h.run().want(0, "<ageing>", "runs on as stale")
	f.do("hosts", "a").want(0, "a stale")
}

func pool(script, name string) *publish.Content {
	content := site(script, name)
	content.Shares[0].Pool = true
	return content
}

func TestAPoolMemberJoinsAfterThePublish(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.enroll("db")
	f.publish(site("say", "db", "reserved"))
	f.publish(pool("tell", "workers"))
	token := f.do("token", "workers", "--uses", "2").line()
	f.newHost().do("enroll", token, "--name", "w1", "--run").want(0, "Enrolled as w1, in pool workers.", "<site on w1: release 2, vars of workers, pool=workers")
	for _, taken := range []string{"w1", "db", "reserved", "workers"} {
		wantError(t, f.newHost().enroll(token, cycle.EnrollOptions{Name: taken}), "that name is taken")
	}
	w2 := f.newHost()
	check(t, w2.enroll(token, cycle.EnrollOptions{Name: "w2"}))
	wantError(t, f.newHost().enroll(token, cycle.EnrollOptions{Name: "w3"}), "the token has been used")

	// A member that guessed a future host's name does not get that host's secrets.
	_, err := f.tryPublish(site("say", "w2"), publish.Options{})
	wantError(t, err, `a machine took that name with the token of pool "workers"`)

	equal(t, "the hosts of the next release", f.publish(pool("say again", "workers")).Release.Hosts, 2)
	f.pass(time.Hour)
	w2.run().want(0, "<again>")
	f.do("recap", "workers").want(0, "w2 : ok=1").without("w1")
	s := openSession(t, f.dir)
	equal(t, "w2 counts before its pool is named", s.Enrolled("w2"), false)
	equal(t, "the live members", fmt.Sprint(s.Members("workers"), s.Enrolled("w2")), "[w2] true")
}

func TestWithNoInventoryAllHostsAreOnePool(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	early := f.enroll("early")
	content := site("tell")
	content.Everyone = &publish.Share{Document: shareDocument("common"), Bundles: []int{0}}
	f.publish(content)
	early.run().want(0, "<site on early: release 1, common, pool=*")
	f.enroll("later").run().want(0, "<site on later: release 1, common")
	member := f.newHost()
	check(t, member.enroll(f.do("token", "any", "--pool").line(), cycle.EnrollOptions{Name: "member"}))
	member.run().want(0, "<site on member")
	equal(t, "the states", f.states(), "early=converged later=converged member=converged")
	f.do("retire", "site").want(0)
	f.enroll("last").run().want(0, "Nothing is assigned")
}

func TestHistoryIsBoundedAndWhatIsInUseStays(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	busy := f.enroll("busy")
	rare := f.enroll("rare")
	keep := store.DefaultRetention()
	f.publish(site("say rare's", "rare"))
	for i := range keep.Releases + 5 {
		f.publish(site(fmt.Sprint("say ", i), "busy"))
		busy.run().want(0)
	}
	check(t, f.state.Store.Prune(time.Now().Add(48*time.Hour), keep))
	equal(t, "the releases", len(decode[operator.Releases](f.do("releases", "--json")).Releases), keep.Releases+1)
	rare.run().want(0, "<rare's>")
	f.do("rollback", fmt.Sprint(keep.Releases+6)).want(0)
	busy.run().want(0, fmt.Sprintf("<%d>", keep.Releases+3))
	for range 2 * keep.Runs {
		rare.run().want(0)
	}
	equal(t, "the runs", len(f.runs("rare")), keep.Runs)
}
