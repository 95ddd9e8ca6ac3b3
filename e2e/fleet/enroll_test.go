package fleet

import (
	"context"
	"crypto/tls"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"krikri/agent/cycle"
	"krikri/agent/pull"
	"krikri/controller/publish"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/wire"
)

func (h *host) identity() *api.Identity {
	var identity api.Identity
	check(h.f.t, wire.Decode(must(os.ReadFile(h.path("identity")))(h.f.t), &identity))
	return &identity
}

// client speaks to the controller as the host, past its agent.
func (h *host) client() *pull.Client {
	client := pull.New(*h.identity(), func(api.Identity) {})
	h.f.t.Cleanup(client.Close)
	return client
}

func (f *fleet) raw(config *tls.Config, bearer string) *api.Client {
	transport := api.NewTransport(config, api.Patience)
	f.t.Cleanup(transport.CloseIdleConnections)
	return &api.Client{URL: f.url(), Transport: transport, Bearer: bearer}
}

func tlsOf(me *api.Identity) *tls.Config {
	config := me.Pin.TLS()
	config.Certificates = []tls.Certificate{{Certificate: [][]byte{me.Credential.Certificate}, PrivateKey: me.PrivateKey()}}
	return config
}

func TestBadTokensSayWhatToDo(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	other := newFleet(t)
	token := f.do("token", "a").line()
	h := f.newHost()
	h.do("run").want(1, "this host is not enrolled", "krikri-agent enroll")
	h.do("enroll", "hunter2").want(1, `does not begin with "krikri-"`)
	h.do("enroll", token[:len(token)-9]).want(1, "mistyped or cut short")
	h.do("enroll", strings.Replace(token, ".g", ".h", 1)).want(1, "mistyped or cut short")
	h.do("enroll", f.do("operator", "add", "ci").line()).want(1, "an operator's token")
	h.do("enroll", f.do("token", "a", "--via", other.url()).line()).want(1, "is not this fleet's controller", "--url")
	other.stop()
	h.do("enroll", f.do("token", "a", "--via", other.url()).line(), "--wait-for", "0s").want(1, "cannot reach the controller at "+other.url(), "--url")

	h.do("enroll", token).want(0, "Enrolled as a.")
	h.do("enroll", token).want(0, "Enrolled as a.")
	f.newHost().do("enroll", token).want(1, "the token has been used", "krikri-controller token a")
	h.do("enroll", f.do("token", "b").line()).want(1, `this host is enrolled as "a"`, "--force")
	stale := f.do("token", "c", "--ttl", "1h").line()
	void := f.do("token", "d").line()
	f.do("revoke", "d").want(0, "void")
	f.pass(2 * time.Hour)
	f.newHost().do("enroll", stale).want(1, "the token expired at")
	f.newHost().do("enroll", void).want(1, "does not know this token")
	f.do("token", "a b").want(1, `cannot name a host "a b"`)
	f.do("token", "e", "--uses", "2").want(1, "--pool")
	f.do("token").want(5, "the form is krikri-controller token HOST")
	f.do("token", "e", "--via", "http://plain").want(1, "https://NAME")
}

func TestNothingOfAnothersIsRemovedOrReplaced(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.newHost()
	check(t, os.MkdirAll(h.path("spool", "mail"), 0o755))
	h.do("enroll", f.do("token", "a").line()).want(1, `it holds a "spool"`, "--state-dir")
	must(os.Stat(h.path("spool", "mail")))(t)
	check(t, os.Symlink("elsewhere", h.path("link")))
	f.do("backup", "-o", h.path("link")).want(1, "not a regular file")
}

func TestAnEnrolmentWhoseAnswerWasLostCanBeRepeated(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.newHost()
	token := f.do("token", "a").line()
	h.do("enroll", token).want(0)
	check(t, os.Remove(h.path("identity")))
	h.do("enroll", token, "--run").want(0, "Enrolled as a.", "Nothing is assigned")
}

func TestRebuildingAHostRevokesTheFormerMachine(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	spare := f.do("token", "a").line()
	old := f.enroll("a")
	f.publish(site("say ran", "a"))
	old.run().want(0)
	wantError(t, f.newHost().enroll(spare, cycle.EnrollOptions{}), "is enrolled already")
	f.do("token", "a").want(1, "--replace")
	f.newHost().do("enroll", f.do("token", "a", "--replace").line(), "--run").want(0, "<ran>")
	old.run().want(1, "another machine has been enrolled").without("<ran>")
}

func TestRevokeWorksAtOnceAndLasts(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	f.publish(site("say ran", "a"))
	h.run().want(0)
	client := h.client()
	orders := must(client.CheckIn(t.Context(), &api.CheckIn{}))(t)
	polled := make(chan error)
	go func() {
		// It must be the revocation that ends the poll, and not its own length.
		ctx, cancel := context.WithTimeout(t.Context(), api.LongPoll-time.Second)
		defer cancel()
		_, err := client.CheckIn(ctx, &api.CheckIn{Known: orders.Tag, Wait: true, Version: "polling"})
		polled <- err
	}()
	eventually(t, "the poll is open", func() bool { return strings.Contains(f.do("hosts", "--json").text, "polling") })
	f.do("revoke", "a").want(0, "Revoked a.")
	equal(t, "the end of the poll", api.CodeOf(<-polled), api.Revoked)
	_, err := client.Delivery(t.Context(), 1)
	equal(t, "a fetch", api.CodeOf(err), api.Revoked)

	h.run().want(1, "has been revoked").without("<ran>")
	f.stop()
	h.run().want(1, "has been revoked").without("<ran>")
	f.start()
	equal(t, "the states", f.states(), "a=revoked")
	h.do("enroll", f.do("token", "a").line(), "--run").want(0, "<ran>")
	f.do("revoke", "nobody").want(1, "no host or token has that name")
}

func TestAHostThatWasOffForAYearWithAWrongClockRecovers(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	f.publish(site("say ran", "a"))
	before := h.identity()
	h.run().want(0)
	equal(t, "an early renewal", string(h.identity().Credential.Certificate) != string(before.Credential.Certificate), false)

	f.pass(365 * 24 * time.Hour)
	_, err := f.raw(tlsOf(before), "").Bytes(t.Context(), http.MethodGet, api.RouteReleases+"1", nil, api.MaxSmall)
	equal(t, "the answer to an expired certificate", api.CodeOf(err), api.Renew)
	h.Now = func() time.Time { return f.now().Add(-20 * 365 * 24 * time.Hour) }
	h.run().want(0, "<ran>")
	equal(t, "a renewal", string(h.identity().Credential.Certificate) != string(before.Credential.Certificate), true)
	skew := decode[operator.Hosts](f.do("hosts", "--json")).Hosts[0].ClockSkew
	equal(t, "the skew in days", (skew-3600)/86400, -20*365)
	equal(t, "the stored runs", len(f.runs("a")), 2)
}

func TestOneKeyOnTwoMachinesIsFlagged(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	client := f.enroll("a").client()
	boots := func(ids ...string) result {
		for _, id := range ids {
			must(client.CheckIn(t.Context(), &api.CheckIn{BootID: id}))(t)
		}
		return f.do("hosts")
	}
	boots("one", "one", "two", "three").without("TWO MACHINES")
	boots("two").want(0, "ITS KEY IS IN USE ON TWO MACHINES")
}

func TestKeysRotateWithoutEnrollingAgain(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	asleep := f.enroll("asleep")
	early := f.do("token", "new").line()
	f.publish(site("say one", "a", "asleep", "new"))
	h.run().want(0)
	first := f.signingKey()
	firstPin := h.identity().Pin
	keyPath := filepath.Join(f.dir, "keys", "signing.key")
	for i := range 2 {
		next := filepath.Join(t.TempDir(), fmt.Sprint("key", i))
		f.do("rotate", "authority").want(0)
		f.do("rotate", "signing-key", next).want(0)
		_, err := f.tryPublish(site("say forged", "a"), publish.Options{})
		wantError(t, err, "not its current signing key")
		check(t, os.Rename(next, keyPath))
	}
	f.do("rotate", "signing-key", keyPath).want(1, "has used it before")
	f.stop()
	f.start()
	asleep.run().want(0, "<one>")
	f.newHost().do("enroll", early, "--run").want(0, "<one>")
	f.publish(site("say two", "a"))
	h.run().want(0, "<two>")
	equal(t, "the host's signer is the new one", h.identity().Signer, f.signingKey().Public())
	if h.identity().Pin == firstPin || h.identity().Signer == first.Public() {
		t.Error("the host still trusts a former key")
	}
	f.do("rollback").want(0)
	h.run().want(0, "<one>")
}

func TestKeysAndStateArePrivate(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	f.publish(site("change; share values", "a"))
	h.run().want(0)
	equal(t, "the agent's folder", must(os.Stat(h.Dir))(t).Mode().Perm(), 0o700)
	for _, dir := range []string{f.dir, h.Dir} {
		check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
			if err == nil && path != dir && info.Mode().Perm()&0o077 != 0 && info.Mode()&fs.ModeSocket == 0 {
				t.Errorf("%s has mode %v", path, info.Mode())
			}
			return err
		}))
	}
}
