package fleet

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"database/sql"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"krikri/agent/cache"
	"krikri/controller/fleet/keyring"
	"krikri/controller/fleet/store"
	"krikri/controller/publish"
	"krikri/controller/server"
	"krikri/internal/diag"
	"krikri/protocol/api"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/report"
	"krikri/protocol/wire"
)

// tamper changes the store behind the server's back, as its thief would.
func (f *fleet) tamper(statement string, args ...any) {
	f.t.Helper()
	driver := "sqlite"
	name := "file:" + store.Path(f.dir) + "?_pragma=busy_timeout(10000)"
	if f.database != "" {
		driver = "pgx"
		name = f.database
	}
	db := must(sql.Open(driver, name))(f.t)
	defer db.Close()
	if must(must(db.Exec(statement, args...))(f.t).RowsAffected())(f.t) == 0 {
		f.t.Fatalf("%s changed nothing", statement)
	}
}

// resign replaces a's manifest of release 3 with a changed one, signed by key.
func (f *fleet) resign(key release.SigningKey, change func(*release.Manifest)) {
	var manifest release.Manifest
	check(f.t, f.state.Store.Read(func(tx *store.Tx) error {
		stored, _ := tx.Manifests().Get(3, "a")
		return wire.Decode(stored.Signed.Document, &manifest)
	}))
	change(&manifest)
	signed := must(key.Sign(&manifest))(f.t)
	f.tamper(`UPDATE manifests SET document = $1, signature = $2 WHERE sequence = 3 AND target = 'a'`, signed.Document, signed.Signature)
}

func TestABadReleaseIsRefusedAndTheFormerRunsOn(t *testing.T) {
	t.Parallel()
	const newest = `upload = (SELECT upload FROM blobs WHERE size = 5016)`
	statement := func(text string, args ...any) func(*fleet) { return func(f *fleet) { f.tamper(text, args...) } }
	signed := func(change func(*release.Manifest)) func(*fleet) {
		return func(f *fleet) { f.resign(f.signingKey(), change) }
	}
	forgetNewer := func(f *fleet) {
		f.tamper(`DELETE FROM assignments WHERE sequence > 1`)
		f.tamper(`UPDATE assignments SET outrun = FALSE`)
	}
	for name, test := range map[string]struct {
		spoil  func(*fleet)
		reason string
	}{
		"unsigned":          {statement(`UPDATE manifests SET signature = $1 WHERE sequence = 3`, []byte{0}), "not signed with this fleet's key"},
		"by a stranger":     {func(f *fleet) { f.resign(keyring.NewSigningKey(), func(*release.Manifest) {}) }, "not signed with this fleet's key"},
		"an altered blob":   {statement(`UPDATE chunks SET data = $1 WHERE `+newest, make([]byte, 5016)), "is altered or cut short"},
		"for another host":  {statement(`UPDATE assignments SET target = 'b' WHERE sequence = 3`), `it is meant for "b"`},
		"for another fleet": {signed(func(m *release.Manifest) { m.Fleet = "other" }), "meant for fleet other"},
		"an audit":          {signed(func(m *release.Manifest) { m.Mode = release.Audit }), `signed as "site" (audit)`},
		"a live run":        {signed(func(m *release.Manifest) { m.Mode = release.Live }), `signed as "site" (live)`},
		"renumbered":        {signed(func(m *release.Manifest) { m.Sequence = 1 }), "signed as release 1"},
		"expired":           {signed(func(m *release.Manifest) { m.Terms.Expires = time.Now().Add(-time.Hour) }), "it expired at"},
		"older":             {forgetNewer, "it is older than release 2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t)
			h := f.enroll("a")
			f.publish(site("say oldest", "a"))
			f.publish(site("say former", "a"))
			h.run().want(0)
			f.publishWith(withFiles(site("say bad", "a", "b"), text("/p/f", strings.Repeat("x", 5000))), publish.Options{Uncompressed: true})
			test.spoil(f)
			h.run().want(1, test.reason, "release 2 stays in force", "<former>").without("<bad>", "<oldest>")
			f.do("recap", "a").want(0, "refused: ", test.reason)
		})
	}
}

func TestADeliveryThatLacksAListOfFilesIsRefused(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	f.publish(site("say", "a"))
	h.run().want(0)
	delivery := must(h.client().Delivery(t.Context(), 1))(t)
	want := cache.Expected{Slot: "site", Sequence: 1}
	must(cache.Accept(delivery, h.identity(), want))(t)
	delivery.Listings = delivery.Listings[1:]
	_, err := cache.Accept(delivery, h.identity(), want)
	equal(t, "the refusal", fmt.Sprint(err), "it is cut short")
}

func TestAnAgentThatIsTooOldForAReleaseSaysSo(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	later := must(wire.Format{Name: "manifest", Version: 3}.Marshal(release.Manifest{}))(t)
	_, err := cache.Accept(&api.Delivery{Manifest: f.signingKey().SignBytes(later)}, f.enroll("a").identity(), cache.Expected{})
	wantError(t, err, "cannot read version 3 of the manifest format: this program knows versions up to 2; upgrade it")
}

func TestAHostCanNeitherFetchNorOpenAnothersPart(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	a := f.enroll("a")
	b := f.enroll("b")
	content := site("say", "a", "b")
	content.Bundles = append(content.Bundles, publish.Bundle{Document: scriptDocument("say b's-play")})
	content.Shares[1].Bundles = []int{1}
	content.Shares[1].Document = shareDocument("b's-password")
	content.Shares[1].Files = []publish.File{text("/p/files/b/key", "b's-key")}
	f.publish(content)
	f.publishWith(site("say unopened-wave", "absent", "a"), publish.Options{Waves: "1"})
	other := site("say", "b")
	other.Name = "other"
	f.publish(other)
	a.run().want(0)
	b.run().want(0, "<b's-play>")

	thief := a.client()
	theirs := must(b.client().Delivery(t.Context(), 1))(t)
	opened := must(cache.Accept(theirs, b.identity(), cache.Expected{Slot: "site", Sequence: 1}))(t)
	for _, ref := range append(opened.Refs(), opened.Manifest.Listings...) {
		err := thief.Fetch(t.Context(), 1, []release.Ref{ref}, 0, func(release.Ref, io.Reader) error { return nil })
		equal(t, "a's fetch of b's blob", api.CodeOf(err), api.NotFound)
	}
	for _, sequence := range []uint64{2, 3, 99} {
		_, err := thief.Delivery(t.Context(), sequence)
		equal(t, "a's fetch of a release that it was not given", api.CodeOf(err), api.NotFound)
	}
	// With b's delivery in hand, neither a's key nor that of a's envelope opens it.
	_, err := a.identity().SealKey.Unwrap(theirs.Key)
	wantError(t, err, "another key")
	var manifest release.Manifest
	check(t, wire.Decode(theirs.Manifest.Document, &manifest))
	_, err = manifest.Open(must(a.identity().SealKey.Unwrap(must(thief.Delivery(t.Context(), 1))(t).Key))(t))
	wantError(t, err, "another key")

	f.do("show", "a").want(0).without("/p/files/b/key")
	f.do("show", "b").want(0, "/p/files/b/key").without("b's-key")
	wantNowhere(t, a.Dir, "b's-")
	wantNowhere(t, f.dir, "b's-password", "b's-key", "/p/files/b/key", "unopened-wave")
}

func TestSecretsAreMaskedInWhatIsSpooledAndStored(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	content := site("leak", "a")
	content.Shares[0].Document = shareDocument("hunter2")
	f.publish(content)
	h.run().want(2, "failed: hunter2")
	f.do("recap", "a").want(0, event.Hidden).without("hunter2")
	f.stop()
	h.do("run", "--quiet").want(2).without("hunter2")
	wantNowhere(t, h.Dir, "hunter2")
	wantNowhere(t, f.dir, "hunter2")
}

func TestEachRouteOpensToItsCallersAlone(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	me := f.enroll("a").identity()
	type pass struct {
		config         *tls.Config
		bearer, cookie string
	}
	callers := map[server.Caller]pass{
		server.Anyone: {config: me.Pin.TLS(), bearer: "guess", cookie: "guess"}, server.Agent: {config: tlsOf(me)},
	}
	for _, role := range []operator.Role{operator.Read, operator.Publish, operator.Admin} {
		token := must(api.ParseToken(f.do("operator", "add", string(role), "--role", string(role)).line()))(t)
		callers[server.Caller(role)] = pass{config: me.Pin.TLS(), bearer: hex.EncodeToString(token.Secret[:])}
	}
	const everyone = "anyone agent browser read publish admin"
	allowed := map[server.Caller]string{
		server.Anyone: everyone, server.Visitor: everyone, server.Agent: "agent", server.Browser: "browser",
		"read": "read publish admin", "publish": "publish admin", "admin": "admin",
	}
	// A route's path and method say who it is for, so a wrong entry in the table shows.
	paths := map[server.Caller]string{
		server.Anyone: `^POST /v1/enroll$`, server.Agent: ` /v1/agent/`, server.Browser: `^GET /(\{\$\}|hosts|releases)`,
		server.Visitor: `^(GET /(healthz|readyz|login|assets/\{name\})|POST /log(in|out))$`,
		"read":         `^(GET /v1/operator/|GET /metrics$|POST /v1/operator/logins$)`, "publish": ` /v1/operator/`, "admin": ` /v1/operator/`,
	}
	parameter := regexp.MustCompile(`\{\w+\}`)
	for _, route := range server.Routes() {
		if !regexp.MustCompile(paths[route.Caller]).MatchString(route.Method + " " + route.Path) {
			t.Errorf("%s %s is open to %s", route.Method, route.Path, route.Caller)
		}
		// Some routes end a login.
		callers[server.Browser] = pass{config: me.Pin.TLS(), cookie: f.logIn().cookie}
		for caller, pass := range callers {
			v := f.visitorWith(pass.config)
			v.cookie = pass.cookie
			v.header["Authorization"] = []string{"Bearer " + pass.bearer}
			got := v.send(route.Method, parameter.ReplaceAllString(strings.TrimSuffix(route.Path, "{$}"), "1"), "")
			refused := got.code == http.StatusUnauthorized || got.code == http.StatusForbidden
			in := !refused || route.Path == "/login"
			if in != strings.Contains(allowed[route.Caller], string(caller)) || got.code >= http.StatusInternalServerError {
				t.Errorf("%s %s answers %s with %d: %s", route.Method, route.Path, caller, got.code, got.text)
			}
		}
	}
}

func TestCertificatesOfOtherFleetsAndOfHostsDoNotPass(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	me := f.enroll("a").identity()
	forged := *me
	forged.Credential.Certificate = must(newFleet(t).state.Ring.HostCertificate("a", me.PublicKey(), time.Now()))(t)
	_, err := f.raw(tlsOf(&forged), "").Bytes(t.Context(), http.MethodPost, api.RouteRenew, nil, api.MaxSmall)
	equal(t, "another fleet's certificate is turned away", api.Transient(err), true)

	// A host cannot pose as the controller with the certificate that it was given.
	listener := must(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{
		{Certificate: append([][]byte{me.Credential.Certificate}, f.state.Ring.Chain()...), PrivateKey: me.PrivateKey()},
	}}))(t)
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = io.Copy(io.Discard, conn)
			conn.Close()
		}
	}()
	conn := must(net.Dial("tcp", listener.Addr().String()))(t)
	defer conn.Close()
	wantError(t, tls.Client(conn, me.Pin.TLS()).Handshake(), "not this fleet's controller")
}

func TestRemoteOperatorsHaveRolesAndAreOnRecord(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	f.publish(site("say one", "a"))
	f.publish(site("say two", "a"))
	laptop := &fleet{t: t, dir: filepath.Join(t.TempDir(), "unused")}
	as := func(name, role string) func(...string) result {
		path := filepath.Join(t.TempDir(), name)
		check(t, os.WriteFile(path, []byte(f.do("operator", "add", name, "--role", role).line()+"\n"), 0o600))
		return func(args ...string) result { return laptop.do(append(args, "--token-file", path)...) }
	}
	reader := as("viewer", "read")
	ci := as("ci", "publish")
	admin := as("root", "admin")
	reader("hosts").want(0, "a pending")
	reader("halt").want(1, `operator "viewer" has the role read, and this needs publish`)
	ci("token", "b").want(1, "this needs admin")
	ci("rollback").want(1, "--signing-key")

	// The key that signs from now on is made on the laptop, and the server has none.
	old := keyring.SigningPath(f.dir)
	key := filepath.Join(t.TempDir(), "ci.key")
	admin("rotate", "signing-key", key, "--signing-key", old).want(0)
	check(t, os.Remove(old))
	f.stop()
	f.start()
	ci("rollback", "--signing-key", key).want(0, "Published release 3")
	h.run().want(0, "<one>")
	f.do("rollback", "--to", "2").want(1, "cannot read the signing key")

	admin("operator", "revoke", "ci").want(0)
	ci("hosts").want(1, "unknown or revoked")
	admin("operator", "list").want(0, "viewer read").without("ci")
	admin("audit").want(0, "a enroll from 127.0.0.1", "add operator ci, role: publish", "root rotate signing key", "ci publish release 3", "root revoke operator ci")
	laptop.do("hosts").want(1, "cannot find a controller", "--token-file")
}

func TestRollbackSignsNothingThatTheServerMadeUp(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	for range 4 {
		f.publish(site("say", "a"))
	}
	f.resign(keyring.NewSigningKey(), func(*release.Manifest) {})
	f.do("rollback").want(1, "cannot sign a stored release again")
	f.do("rotate", "signing-key", filepath.Join(t.TempDir(), "key")).want(1, "cannot sign a stored release again")
}

func TestALyingAgentSpeaksOnlyForItselfAndHarmlessly(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	canary := f.enroll("canary")
	liar := f.enroll("liar").client()
	f.publish(site("say", "liar"))
	must(liar.CheckIn(t.Context(), &api.CheckIn{Version: "\x1b[2J", Disabled: nil}))(t)
	f.publishWith(gated("say", "canary", "liar"), publish.Options{Waves: "1"})
	secret := filepath.Join(t.TempDir(), "operator's")
	check(t, os.WriteFile(secret, []byte("a file of the operator's\n"), 0o600))
	const escape = "\x1b]0;owned\x07"
	var log []byte
	for _, e := range []event.Event{
		{Result: &event.Result{Status: event.Failed}}, {Item: &event.Result{Status: 99}}, {Notice: &event.Notice{Level: event.Error}},
		{Notice: &event.Notice{}}, {Retry: &event.Retry{}}, {Included: &event.Included{}}, {Async: &event.Async{}}, {},
		{Task: &event.Task{Name: escape}},
		{Notice: &event.Notice{Level: event.Error, Message: diag.Errorf(diag.Pos{File: secret, Line: 1, Col: 1}, "look")}},
	} {
		log = must(report.AppendEvent(log, e))(t)
	}
	for sequence := range uint64(2) {
		check(t, liar.Send(t.Context(), api.RouteReports, must(wire.Encode(&report.Report{
			Run: "R" + strings.Repeat("2", int(sequence)), Number: 1, Sequence: sequence + 1, State: report.Failed, Reason: escape,
			Failures: []report.Task{{Name: escape + "\ncanary : ok=1", Message: escape}}, Body: new(wire.Deflater).Deflate(log),
		}))(t)))
	}
	_, err := liar.Link(2, "R", 0, time.Second).Exchange(t.Context(), encoded(gate.RequestFormat, must(gateRequest("enter", ""))(t)))
	wantError(t, err, "has not been given a release 2")
	equal(t, "what the gates heard of its request and its report", f.gateSteps(2), 0)
	canary.run().want(0)

	must(liar.CheckIn(t.Context(), &api.CheckIn{Disabled: &api.Disabled{Reason: escape}}))(t)
	for _, args := range [][]string{{"recap"}, {"recap", "liar"}, {"hosts"}} {
		f.do(args...).want(0, "<U+001B>]0;owned").without("\x1b", "\x07", "\ncanary : ok=1", "a file of the operator's")
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestRequestsPastALimitAreRefused(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	f.publish(site("say", "a"))
	h.run().want(0)
	client := f.raw(tlsOf(h.identity()), "")
	post := func(route string, body io.Reader) error {
		response, err := client.Do(t.Context(), http.MethodPost, route, body)
		if err == nil {
			response.Body.Close()
		}
		return err
	}
	send := func(route string, doc wire.Document) error {
		return post(route, bytes.NewReader(must(wire.Encode(doc))(t)))
	}
	// A sender that will not stop may be cut off before it reads the refusal.
	for _, route := range []string{api.RouteEnroll, api.RouteReports} {
		if err := post(route, endless{}); cmp.Or(api.CodeOf(err), api.TooLarge) != api.TooLarge || err == nil {
			t.Errorf("an endless body to %s: %v", route, err)
		}
	}
	sound := report.Report{Run: "R", Number: 1 << 60, Sequence: 1, State: report.Completed}
	for want, change := range map[string]func(*report.Report){
		"exceeded max number of elements": func(r *report.Report) { r.Changes = make([]report.Task, 100_000) },
		"too many tasks":                  func(r *report.Report) { r.Failures = make([]report.Task, 21) },
		"over 4096 bytes":                 func(r *report.Report) { r.Reason = strings.Repeat("x", 5000) },
		"is unknown":                      func(r *report.Report) { r.State = "fine" },
		"letters and digits":              func(r *report.Report) { r.Run = "../x" },
		"out of range":                    func(r *report.Report) { r.Sequence = 1 << 63 },
	} {
		r := sound
		change(&r)
		wantError(t, send(api.RouteReports, &r), want)
	}
	wantError(t, send(api.RouteLink, &api.Exchange{Sequence: 1, Run: "R", Number: 0}), "out of range")
	sound.Body = new(wire.Deflater).Deflate(make([]byte, report.MaxEvents+1))
	check(t, send(api.RouteReports, &sound))
	f.do("recap", "a").want(0, "cannot decompress: the result is over")
}

func TestAfterRestoringAnOlderBackupHostsAcceptTheNextPublish(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	f.publish(withFiles(site("cat /p/f", "a", "b"), text("/p/f", "one")))
	h.run().want(0)
	path := filepath.Join(t.TempDir(), "backup")
	f.do("backup", "-o", path).want(0, "It holds the signing key too.")
	f.publish(site("say two", "a"))
	f.publish(site("say three", "a"))
	h.run().want(0, "<three>")

	f.do("restore", path, "--force").want(1, "serve is running")
	f.stop()
	f.do("restore", path).want(1, "--force")
	keyOnly := &fleet{t: t, dir: t.TempDir()}
	check(t, os.Mkdir(filepath.Join(keyOnly.dir, "keys"), 0o700))
	check(t, os.WriteFile(filepath.Join(keyOnly.dir, "keys", "signing.key"), []byte("another"), 0o600))
	keyOnly.do("restore", path).want(1, "holds a signing key")
	sound := must(os.ReadFile(path))(t)
	flipped := bytes.Clone(sound)
	flipped[len(flipped)/2] ^= 1
	for want, data := range map[string][]byte{"cut short": sound[:len(sound)/2], "does not match its digest": flipped, "not a backup": []byte("hello")} {
		check(t, os.WriteFile(path+".bad", data, 0o600))
		f.do("restore", path+".bad", "--force").want(1, want)
	}
	f.do("releases").want(0, "3 site")
	f.do("restore", path, "--force", "--database", chooseStore(t, t.TempDir())).want(0, "The next release is number 10", "replaced-")
	f.start()
	h.run().want(1, "it is older than release 3", "<three>")
	f.enroll("b").run().want(0, "<one>")
	f.publish(site("say four", "a"))
	h.run().want(0, "<four>")
}
