package fleet

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"krikri/controller/fleet/alert"
	"krikri/controller/fleet/statedir"
	"krikri/controller/publish"
	"krikri/controller/server"
	"krikri/controller/server/metrics"
	"krikri/internal/diag"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

func (f *fleet) scrape() result {
	v := f.visitor()
	v.header.Set("Authorization", "Bearer "+f.do("operator", "add", fmt.Sprint("scraper", time.Now().UnixNano())).line())
	return v.get("/metrics").want(http.StatusOK)
}

var rulesFile = filepath.Join(top, "examples", "monitoring", "alerts.yml")

func TestMetricsCountTheFleetAndNameNoHost(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	drifter := f.enroll("drifter")
	breaker := f.enroll("breaker")
	f.enroll("laggard")
	f.publish(site("change", "drifter", "laggard"))
	f.publishWith(site("fail no", "breaker", "absent"), publish.Options{Waves: "1"})
	for range operator.DriftRuns {
		drifter.run().want(0)
	}
	breaker.run().want(2)
	f.visitor().get("/hosts/laggard/no/such/route").want(http.StatusNotFound)
	f.logIn().get("/hosts/laggard").want(http.StatusOK)
	scraped := f.scrape().want(http.StatusOK, `krikri_hosts{state="changed"} 1`, `krikri_hosts{state="failed"} 1`, `krikri_hosts{state="silent"} 0`,
		"krikri_hosts_drifting 1", "krikri_releases_halted 1", "krikri_releases_rolling_out 1", `krikri_runs_total{outcome="changed"} 3`,
		`krikri_runs_total{outcome="refused"} 0`, "krikri_run_duration_seconds_count 4", `krikri_requests_total{code="ok",route="POST /v1/agent/reports"} 4`,
		`krikri_requests_total{code="not_found",route="/"} 1`, "process_resident_memory_bytes").without("drifter", "breaker", "laggard", "site")

	names := regexp.MustCompile(`krikri_[a-z_]+`)
	for _, name := range names.FindAllString(string(must(os.ReadFile(rulesFile))(t)), -1) {
		scraped.want(http.StatusOK, "# TYPE "+name+" ")
	}
	manual := string(must(os.ReadFile(filepath.Join(top, "docs", "monitoring.md")))(t))
	for _, match := range regexp.MustCompile(`# TYPE (krikri_\w+)`).FindAllStringSubmatch(scraped.text, -1) {
		equal(t, match[1]+" is in the manual", strings.Contains(manual, "`"+match[1]), true)
	}
	f.logIn().get("/").want(http.StatusOK, `aria-label="3 runs changed in 24 hours"`, `aria-label="1 run failed in 24 hours"`)
}

func TestAClosedWindowShowsInTheMetricsAndOnThePage(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	f.publishWith(site("say", "a"), publish.Options{Terms: release.Terms{NotAfter: f.now().Add(time.Minute)}})
	h.run().want(0)

	f.pass(2 * time.Minute)

	f.scrape().want(http.StatusOK, `krikri_hosts{state="window_closed"} 1`, `krikri_hosts{state="converged"} 0`)
	f.logIn().get("/hosts/a").want(http.StatusOK, "window closed", "so the host no longer applies it")
}

func TestPromtoolTakesTheRulesAndTheMetrics(t *testing.T) {
	t.Parallel()
	program(t, "promtool")
	finished(t, exec.Command("promtool", "check", "rules", rulesFile)).want(0, "9 rules found")
	finished(t, exec.Command("promtool", "test", "rules", strings.Replace(rulesFile, ".yml", "_test.yml", 1))).want(0, "SUCCESS")
	lint := exec.Command("promtool", "check", "metrics")
	lint.Stdin = strings.NewReader(newFleet(t).scrape().text)
	finished(t, lint).want(0)
}

func TestAControllerWithoutItsStoreIsHealthyButNotReady(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	v := f.visitor()
	v.get("/healthz").want(http.StatusOK, "ok")
	v.get("/readyz").want(http.StatusOK, "ok")
	check(t, f.state.Store.Close())
	v.get("/readyz").want(http.StatusServiceUnavailable, "cannot use its store").without("closed")
	v.get("/healthz").want(http.StatusOK)
}

// receiver is the far end of a webhook.
type receiver struct {
	url      string
	refusing atomic.Bool
	mu       sync.Mutex
	messages []alert.Message
	bodies   output
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{}
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var m alert.Message
		if err := json.NewDecoder(io.TeeReader(request.Body, &r.bodies)).Decode(&m); err != nil || m.ID != request.Header.Get("Idempotency-Key") {
			t.Errorf("the webhook got %+v: %v", m, err)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.messages = append(r.messages, m)
		if r.refusing.Load() {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	t.Cleanup(listener.Close)
	r.url = listener.URL + "/secret-path"
	return r
}

func (r *receiver) got() []alert.Message {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.messages)
}

func TestServeTellsTheWebhookOfAFailedAndHaltedRollout(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	r := newReceiver(t)
	h := f.enroll("<!channel>")
	f.publishWith(site("leak", "<!channel>", "a", "c"), publish.Options{Waves: "2"})
	h.run().want(2)
	f.stop()

	f.do("serve", "--webhook", "hooks.example/secret-path").want(5, "write it as https://").without("secret-path")
	out, wait, stop := f.following("serve", "--listen", "127.0.0.1:0", "--webhook", r.url)
	eventually(t, "both alerts have come", func() bool { return len(r.got()) == 2 })
	stop()
	wait().want(0)
	failed := r.got()[0]
	halted := r.got()[1]
	equal(t, "the first", fmt.Sprint(failed.Event, failed.Release, failed.Origin, failed.Host, failed.URL), fmt.Sprint(alert.RolloutFailed, 1, diag.Pos{File: "/project/site.yml", Line: 1}, "<!channel>", f.url()+"/releases/1"))
	equal(t, "its text", failed.Text, `Release 1 of site failed on ‹!channel›, at the task "leak"`)
	equal(t, "the second", halted.Event, alert.RolloutHalted)
	equal(t, "its reason names the wave", strings.HasPrefix(halted.Reason, "wave 1 of 2"), true)
	result{t, 0, r.bodies.String() + out.String()}.without("vars of", "secret-path")
}

// senderOf returns the sender of alerts of another controller of the fleet, with a store of its own.
func (f *fleet) senderOf(r *receiver, log *output) *alert.Sender {
	state := must(statedir.Open(f.dir, "", false))(f.t)
	f.t.Cleanup(func() { check(f.t, state.Close()) })
	webhook := server.NewWebhook(r.url, metrics.New())
	return &alert.Sender{Webhook: webhook, Store: state.Store, Log: slog.New(slog.NewTextHandler(log, nil)), Now: f.now}
}

func TestAnAlertIsRetriedWithinBoundsAndDeliveredOnce(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	r := newReceiver(t)
	log := new(output)
	hosts := []*host{f.enroll("a"), f.enroll("b")}
	controllers := []*alert.Sender{f.senderOf(r, log), f.senderOf(r, log), f.senderOf(r, log)}
	callsAfter := func(d time.Duration) int {
		f.pass(d)
		var all sync.WaitGroup
		for _, sender := range controllers {
			all.Go(func() {
				if err := sender.SendDue(t.Context()); err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
		return len(r.got())
	}
	f.publish(site("fail no", "a", "b"))
	r.refusing.Store(true)
	hosts[0].run().want(2)
	equal(t, "the calls", callsAfter(0), 1)
	r.refusing.Store(false)
	equal(t, "the calls after the pause", callsAfter(31*time.Second), 2)
	equal(t, "the id", r.got()[1].ID, r.got()[0].ID)
	hosts[1].run().want(2)
	hosts[0].run().want(2)
	equal(t, "the calls after more failures of that release", callsAfter(time.Hour), 2)

	r.refusing.Store(true)
	f.do("halt").want(0)
	f.do("halt").want(0)
	for range 40 {
		callsAfter(30 * time.Minute)
	}
	equal(t, "the calls to a receiver that stays down", len(r.got()), 2+alert.MaxAttempts)
	result{t, 0, log.String()}.want(0, "the alert is dropped", "status 502").without("secret-path")

	f.do("resume").want(0)
	f.do("halt").want(0)
	equal(t, "the calls for an alert that is too old", callsAfter(alert.MaxAge), 2+alert.MaxAttempts)
}
