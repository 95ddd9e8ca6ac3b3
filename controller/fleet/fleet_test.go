package fleet

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"krikri/controller/fleet/core"
	"krikri/controller/fleet/keyring"
	"krikri/controller/fleet/operators"
	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/report"
)

func TestATokenEnrolsOneMachineBeforeItExpires(t *testing.T) {
	f := newTestFleet(t)
	secret := f.token(operator.TokenRequest{Host: "web1"})
	late := f.token(operator.TokenRequest{Host: "web2"})
	machine := newMachine(secret, "a-name-of-its-choice")
	for range 2 { // The second time is as after a lost answer.
		host, err := f.Enrolment.Enrol(machine, "192.0.2.1:1")
		check(t, err)
		equal(t, "the host's name", host.Name, "web1")
	}
	_, err := f.Enrolment.Enrol(newMachine(secret, ""), "")
	wantRefusal(t, err, api.Unauthorized, "the token has been used")
	f.pass(25 * time.Hour)
	_, err = f.Enrolment.Enrol(newMachine(late, ""), "")
	wantRefusal(t, err, api.Unauthorized, "the token expired")
	equal(t, "the last activity", f.lastActivity(), "web1: enroll from 192.0.2.1:1")
}

func TestAMemberOfAPoolCannotTakeAnothersName(t *testing.T) {
	f := newTestFleet(t)
	f.enrol("enrolled")
	f.token(operator.TokenRequest{Host: "invited"})
	f.publish("", "published")
	pool := f.token(operator.TokenRequest{Host: "workers", Pool: true})
	for _, name := range []string{"enrolled", "invited", "published"} {
		_, err := f.Enrolment.Enrol(newMachine(pool, name), "")
		wantRefusal(t, err, api.Conflict, "that name is taken")
	}
	member, err := f.Enrolment.Enrol(newMachine(pool, "free"), "")
	check(t, err)
	equal(t, "the member's pool", member.Pool, "workers")
}

func TestARevokedOrReplacedKeyIsShutOut(t *testing.T) {
	f := newTestFleet(t)
	revoked := f.enrol("revoked")
	replaced := f.enrol("replaced")
	_, err := f.Enrolment.Revoke(alice, "revoked")
	check(t, err)
	_, err = f.Enrolment.Enrol(newMachine(f.token(operator.TokenRequest{Host: "replaced", Replace: true}), ""), "")
	check(t, err)
	for _, host := range []store.Host{revoked, replaced} {
		_, err = f.Access.Host(host.Name, host.Key[:])
		wantRefusal(t, err, api.Revoked, "revoked")
		// A request that was identified just before is checked again.
		_, err = f.Orders.CheckIn(t.Context(), host, api.CheckIn{})
		wantRefusal(t, err, api.Revoked, "revoked")
	}
}

func TestARefusedPublishLeavesNothing(t *testing.T) {
	f := newTestFleet(t)
	host := f.enrol("a")
	badWaves := f.publication(release.Enforce, "a")
	badWaves.Waves = "many"
	twice := f.publication(release.Enforce, "a", "a")
	f.key = keyring.NewSigningKey()
	forged := f.publication(release.Enforce, "a")
	for text, p := range map[string]*operator.Publication{"many": badWaves, `names "a" twice`: twice, "not signed with this fleet's key": forged} {
		_, err := f.Releases.Publish(t.Context(), alice, p)
		wantRefusal(t, err, api.Invalid, text)
	}
	equal(t, "the offers", f.offers(host), "")
	equal(t, "the last activity", f.lastActivity(), "a: enroll from 192.0.2.1:1")
	badWaves.Waves = ""
	_, err := f.Releases.Publish(t.Context(), alice, badWaves)
	check(t, err)
	_, err = f.Releases.Publish(t.Context(), alice, badWaves)
	wantRefusal(t, err, api.Conflict, "its number or its signing key is out of date")
}

func TestAHostGetsAReleaseOnlyOnceItsWaveIsOpen(t *testing.T) {
	f := newTestFleet(t)
	first := f.enrol("first")
	second := f.enrol("second")
	f.publish("1", "first", "second")
	equal(t, "the second wave's offers", f.offers(second), "")
	_, err := f.Delivery.Deliver(second, 1)
	wantRefusal(t, err, api.NotFound, "has not been given a release 1")
	// A report from a host that has not been admitted is not the rollout's business.
	f.report(second, 1, report.Failed)
	equal(t, "the first wave's offers", f.offers(first), "1")
	f.report(first, 1, report.Completed)
	equal(t, "the second wave's offers", f.offers(second), "1")
	_, err = f.Delivery.Deliver(second, 1)
	check(t, err)
}

func TestAFailedWaveHaltsTheReleaseUntilItIsResumed(t *testing.T) {
	f := newTestFleet(t)
	first := f.enrol("first")
	second := f.enrol("second")
	f.publish("", "first", "second")
	f.publish("1", "first", "second")
	equal(t, "the first wave's offers", f.offers(first), "2")
	failure := f.report(first, 2, report.Failed)
	equal(t, "the first wave's offers", f.offers(first), "2 halted: wave 1 of 2 failed: first failed")
	equal(t, "the second wave's offers", f.offers(second), "1")
	totals, err := f.Views.Totals()
	check(t, err)
	equal(t, "the alerts, of the failure and the halt", totals.OpenAlerts, 2)

	_, err = f.Steering.Resume(bob, operator.Latest)
	check(t, err)
	check(t, f.Reports.Take(first, failure))
	equal(t, "the offers after the same report came again", f.offers(second), "2")
	equal(t, "the last activity", f.lastActivity(), "bob: resume release 2")
}

func TestADisabledHostIsAdmittedToNothingNew(t *testing.T) {
	f := newTestFleet(t)
	host := f.enrol("a")
	f.publish("", "a")
	equal(t, "the offers", f.offers(host), "1")
	disabled := &api.Disabled{Reason: "repairs", By: "somebody else", Until: f.Core.Now().Add(time.Hour)}
	_, err := f.Steering.Disable(bob, operator.Selection{Pattern: "a", Disabled: disabled})
	check(t, err)
	equal(t, "bob is named", strings.Contains(f.lastActivity(), "disabled by bob"), true)
	f.publish("", "a")
	equal(t, "the offers while it is disabled", f.offers(host), "1")
	f.pass(2 * time.Hour)
	equal(t, "the offers afterwards", f.offers(host), "2")
}

func TestARollbackPassesOverHaltedReleases(t *testing.T) {
	f := newTestFleet(t)
	f.publish("", "a")
	f.publish("", "a")
	_, err := f.Steering.Halt(alice, "site", "")
	check(t, err)
	f.publish("", "a", "new")
	for to, want := range map[uint64]uint64{0: 1, 2: 2} {
		former, err := f.Releases.Former("site", to)
		check(t, err)
		equal(t, "the release restored", former.Publications[0].Restores, want)
		equal(t, "the hosts with nothing to go back to", fmt.Sprint(former.Without), "[new]")
	}
}

// openSession returns a session of alice's, with live release 1 for the hosts.
func (f *testFleet) openSession(hosts ...string) (id string) {
	session, err := f.Sessions.Open(f.t.Context(), alice, operator.SessionRequest{})
	check(f.t, err)
	p := f.publication(release.Live, hosts...)
	p.Session = session.ID
	_, err = f.Releases.Publish(f.t.Context(), alice, p)
	check(f.t, err)
	return session.ID
}

func TestASessionGivesEachRequestOnceAndOnlyToItsOwner(t *testing.T) {
	f := newTestFleet(t)
	host := f.enrol("a")
	id := f.openSession("a")
	request := &api.Exchange{Sequence: 1, Run: "R", Number: 2, Body: []byte("may I?")}
	// With a context that has ended, a call looks once and does not wait.
	noWait, cancel := context.WithCancel(t.Context())
	cancel()
	for range 2 {
		_, err := f.Links.Exchange(noWait, host, request)
		equal(t, "the request waits", errors.Is(err, context.Canceled), true)
	}
	_, err := f.Sessions.Poll(t.Context(), bob, id, 0)
	wantRefusal(t, err, api.Ended, "no longer has this session")
	relayed, err := f.Sessions.Poll(t.Context(), alice, id, 0)
	check(t, err)
	equal(t, "the requests", len(relayed.Items), 1)

	replies := &operator.Relay{Items: []operator.Relayed{{Host: "a", Number: 2, Body: []byte("yes")}}}
	check(t, f.Sessions.Reply(t.Context(), alice, id, replies))
	reply, err := f.Links.Exchange(t.Context(), host, request)
	check(t, err)
	equal(t, "the reply", string(reply), "yes")
	request.Number = 1
	_, err = f.Links.Exchange(t.Context(), host, request)
	wantRefusal(t, err, api.Conflict, "a later request")
}

func TestASessionWhosePollBrokeOffGivesWayOnlyToAnother(t *testing.T) {
	f := newTestFleet(t)
	f.enrol("a")
	id := f.openSession("a")
	broken, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := f.Sessions.Poll(broken, alice, id, 0)
	equal(t, "the poll broke off", errors.Is(err, context.Canceled), true)
	f.pass(10 * time.Second)
	equal(t, "the invitations", fmt.Sprint(f.Sessions.InvitationsOf("a")), "[1]")

	f.openSession("a")
	f.pass(time.Second)
	equal(t, "the invitations", fmt.Sprint(f.Sessions.InvitationsOf("a")), "[2]")
}

func TestEachParticipantDepartsInItsOwnTime(t *testing.T) {
	f := newTestFleet(t)
	silent := f.enrol("silent")
	rebooting := f.enrol("rebooting")
	id := f.openSession("stranger", "silent", "rebooting")
	check(t, f.Links.Alive(t.Context(), silent, &api.Alive{Sequence: 1}))
	check(t, f.Links.Alive(t.Context(), rebooting, &api.Alive{Sequence: 1, Suspended: true}))
	// A last heartbeat before the machine goes down does not shorten its time.
	check(t, f.Links.Alive(t.Context(), rebooting, &api.Alive{Sequence: 1}))
	var cursor int64
	for _, next := range []struct {
		after time.Duration
		want  string
	}{
		{0, "stranger: it is not enrolled"},
		{2 * time.Minute, "silent: its agent has been silent for 1m0s"},
		{release.DefaultWaitFor, "rebooting: it did not come back within 15m0s"},
	} {
		f.pass(next.after)
		relayed, err := f.Sessions.Poll(t.Context(), alice, id, cursor)
		check(t, err)
		cursor = relayed.Cursor
		equal(t, "the departures", len(relayed.Items), 1)
		equal(t, "the departure", relayed.Items[0].Host+": "+relayed.Items[0].Reason, next.want)
	}
}

func TestATicketWorksOnceAndALoginEndsWithItsToken(t *testing.T) {
	f := newTestFleet(t)
	check(t, f.Core.Write(func(tx *core.Change) error {
		tx.Settings().Set(store.URL, "https://controller.example")
		return nil
	}))
	issued, err := f.Accounts.Add(alice, operator.Account{Name: "viewer", Role: operator.Read})
	check(t, err)
	_, err = f.Access.Operator(issued.Token, operator.Publish)
	wantRefusal(t, err, api.Forbidden, "has the role read")
	viewer, err := f.Access.Operator(issued.Token, operator.Read)
	check(t, err)
	link, err := f.Logins.IssueLink(viewer)
	check(t, err)
	_, ticket, _ := strings.Cut(link.URL, "#")

	_, err = f.Logins.Find(ticket)
	equal(t, "a ticket as a login", err, operators.ErrNoLogin)
	secret, err := f.Logins.LogIn(ticket, "")
	check(t, err)
	for _, used := range []string{ticket, secret} {
		_, err = f.Logins.LogIn(used, "")
		equal(t, "logging in with what is no fresh ticket", err, operators.ErrNoLogin)
	}
	login, err := f.Logins.Find(secret)
	check(t, err)
	equal(t, "the login's operator", login.Operator, "viewer")
	check(t, f.Accounts.Revoke(alice, "viewer"))
	_, err = f.Logins.Find(secret)
	equal(t, "the login of a revoked operator", err, operators.ErrNoLogin)
}
