package standing

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"krikri/controller/fleet/alert"
	"krikri/e2e/rig"
)

// upgrading returns a site whose play has some keywords. It installs the build that is
// in the file "latest", and fails on the build "faulty" or on a host that is sick.
func upgrading(t *testing.T, keywords string, hosts ...string) site {
	s := newSite(t, `
-- site.yml --
- {name: Upgrade, hosts: all, gather_facts: false, `+keywords+`, tasks: [import_tasks: upgrade.yml]}
-- upgrade.yml --
- shell: cat $FLEET/latest >$FLEET/installed-$AGENT
- shell: test $(cat $FLEET/installed-$AGENT) != faulty -a ! -e $FLEET/sick-$AGENT
`, hosts...)
	s.offer("first")
	s.publish().Expect(0)
	return s
}

const (
	oneByOne    = "serial: 1, max_fail_percentage: 0"
	h1HasFailed = "more hosts failed than max_fail_percentage allows: h1"
)

func (s site) offer(build string) { rig.WriteFiles(s.t, s.Dir, map[string]string{"latest": build}) }

// runInTurn runs some hosts one after another, and wants one exit code of them all.
func (s site) runInTurn(code int, hosts ...string) {
	s.t.Helper()
	for _, host := range hosts {
		s.Agent(host, "run").Expect(code)
	}
}

func (s site) wantInstalled(build string, hosts ...string) {
	s.t.Helper()
	for _, host := range hosts {
		s.wantFile("installed-"+host, build)
	}
}

func (s site) wantHalt(cause string) {
	s.t.Helper()
	s.Controller("releases").Expect(0, "HALTED", cause)
}

func (s site) wantNoHalt() {
	s.t.Helper()
	if shown := s.Controller("releases").Expect(0).Stdout; strings.Contains(shown, "HALTED") {
		s.t.Fatalf("a release is halted:\n%s", shown)
	}
}

// A webhook keeps the reasons of the halts that it is told of.
type webhook struct {
	t       *testing.T
	mu      sync.Mutex
	reasons []string
}

// addWebhook starts the controller again, with a webhook.
func (s site) addWebhook() *webhook {
	hook := &webhook{t: s.t}
	server := httptest.NewServer(hook)
	s.t.Cleanup(server.Close)
	s.Server.Kill()
	s.Serve("--webhook", server.URL)
	return hook
}

func (w *webhook) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	var message alert.Message
	if err := json.NewDecoder(request.Body).Decode(&message); err != nil {
		w.t.Errorf("cannot read an alert: %v", err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if message.Event == alert.RolloutHalted {
		w.reasons = append(w.reasons, message.Reason)
	}
}

// wantOnly awaits an alert of a halt, and wants it to be the only one so far.
func (w *webhook) wantOnly(reason string) {
	w.t.Helper()
	var got []string
	rig.Await(w.t, "the webhook is told of a halt", func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		got = slices.Clone(w.reasons)
		return len(got) > 0
	})
	if !slices.Equal(got, []string{reason}) {
		w.t.Fatalf("the webhook was told %q, want only %q", got, reason)
	}
}

func TestAFailureInALaterRunHaltsUntilThatHostPasses(t *testing.T) {
	const cause = `in play "Upgrade", ` + h1HasFailed
	s := upgrading(t, oneByOne, "h1", "h2", "h3")
	hook := s.addWebhook()
	s.runInTurn(0, "h1", "h2", "h3")

	s.offer("faulty")
	s.runInTurn(2, "h1")

	s.wantHalt(cause)
	s.Agent("h2", "run").Expect(4, cause)
	s.runInTurn(2, "h1")
	s.Agent("h3", "run").Expect(4, cause)
	s.wantInstalled("first", "h2", "h3")
	hook.wantOnly(cause)

	s.offer("mended")
	s.runInTurn(4, "h2")
	s.runInTurn(0, "h1")

	s.wantNoHalt()
	s.runInTurn(0, "h2", "h3")
	s.wantInstalled("mended", "h1", "h2", "h3")
}

func TestAFailureInTheRolloutHaltsUntilThatHostPasses(t *testing.T) {
	const cause = `in batch 1 of play "Upgrade", ` + h1HasFailed
	s := upgrading(t, oneByOne, "h1", "h2", "h3")
	hook := s.addWebhook()
	next := s.Agent("h2", "run")
	next.AwaitOutput("Waiting for h1\n")

	s.offer("faulty")
	s.runInTurn(2, "h1")

	s.wantHalt(cause)
	next.Expect(4, "the release is halted")
	s.Agent("h2", "run").Expect(4, cause)
	// A halted release is not given to a host that has yet to take it.
	s.Agent("h3", "run").Expect(0, "Nothing is assigned")
	s.runInTurn(2, "h1")
	s.wantInstalled("", "h2", "h3")
	hook.wantOnly(cause)

	s.offer("mended")
	s.runInTurn(0, "h1")

	s.wantNoHalt()
	last := s.Agent("h3", "run")
	last.AwaitOutput("Waiting for h2\n")
	s.runInTurn(0, "h2")
	last.Expect(0)
	s.wantInstalled("mended", "h1", "h2", "h3")
}

func TestAFailureWithinTheLimitHaltsNothing(t *testing.T) {
	s := upgrading(t, "serial: 2, max_fail_percentage: 50", "h1", "h2", "h3", "h4")
	for _, run := range s.RunAll("h1", "h2", "h3", "h4") {
		run.Expect(0)
	}
	s.touch("sick-h1")

	for _, build := range []string{"second", "third"} {
		s.offer(build)
		s.runInTurn(2, "h1")

		s.wantNoHalt()
		s.runInTurn(0, "h2", "h3", "h4")
		s.wantInstalled(build, "h2", "h3", "h4")
	}
}

func TestAHostThatGoesOnFailingDoesNotHaltAgainAfterResume(t *testing.T) {
	s := upgrading(t, oneByOne, "h1", "h2")
	s.runInTurn(0, "h1", "h2")
	s.touch("sick-h1")
	s.runInTurn(2, "h1")
	s.wantHalt(h1HasFailed)

	s.Controller("resume").Expect(0)

	for _, build := range []string{"second", "third"} {
		s.offer(build)
		s.runInTurn(2, "h1")
		s.wantNoHalt()
		s.runInTurn(0, "h2")
		s.wantInstalled(build, "h2")
	}
}

func TestWithNoPercentageOneBatchBreaksAndNoMore(t *testing.T) {
	hosts := []string{"h1", "h2", "h3", "h4", "h5", "h6"}
	offeredAFault := func(t *testing.T) site {
		s := upgrading(t, "serial: 3", hosts...)
		for _, run := range s.RunAll(hosts...) {
			run.Expect(0)
		}
		s.offer("faulty")
		return s
	}
	t.Run("from two batches in turn", func(t *testing.T) {
		s := offeredAFault(t)

		s.runInTurn(2, "h1", "h4", "h2")

		s.wantHalt("every host of a batch failed: h1, h4, h2")
		s.runInTurn(4, "h5", "h3", "h6")
		s.wantInstalled("first", "h5", "h3", "h6")
	})
	t.Run("all at once", func(t *testing.T) {
		s := offeredAFault(t)

		var outcomes []string
		for host, run := range s.RunAll(hosts...) {
			run.Wait()
			outcomes = append(outcomes, s.Read("installed-"+host))
		}

		slices.Sort(outcomes)
		if got := strings.Join(outcomes, " "); got != "faulty faulty faulty first first first" {
			t.Fatalf("the hosts have the builds %s, want the faulty one on three", got)
		}
		s.wantHalt("every host of a batch failed")
	})
}

func TestAnOperatorsHaltStopsTheFailedHostToo(t *testing.T) {
	s := upgrading(t, oneByOne, "h1", "h2")
	s.runInTurn(0, "h1", "h2")
	s.offer("faulty")
	s.runInTurn(2, "h1")

	s.Controller("halt", "--reason", "under review").Expect(0)

	s.offer("mended")
	s.Agent("h1", "run").Expect(4, "under review")
	s.Agent("h2", "run").Expect(4, "under review")
	s.wantInstalled("faulty", "h1")
	s.wantHalt("under review")

	s.Controller("resume").Expect(0)
	s.runInTurn(0, "h1", "h2")
	s.wantInstalled("mended", "h1", "h2")
}

func TestARetryThatSucceedsDoesNotEndAnOperatorsHalt(t *testing.T) {
	s := restarting(t, "")
	s.touch("sick-h2")
	s.runInTurn(2, "h2")
	s.remove("sick-h2")
	s.remove("log")
	retry := s.takeDown("h2")

	s.Controller("halt", "--reason", "under review").Expect(0)
	s.remove("hold-h2")
	retry.Expect(0)

	s.wantHalt("under review")
	s.runInTurn(4, "h1", "h2")
	s.wantFile("log", "h2 down\nh2 up\n")
}

func TestAFailureStopsTheHostsThatARollbackHasGivenTheSameContent(t *testing.T) {
	s := upgrading(t, oneByOne, "h1", "h2")
	s.runInTurn(0, "h1", "h2")
	s.publish("--limit", "h2", "-e", "other=content").Expect(0)
	s.Controller("rollback", "2").Expect(0)
	s.runInTurn(0, "h2")

	s.offer("faulty")
	s.runInTurn(2, "h1")
	s.Agent("h2", "run").Expect(4, "release 1 has the same content")
	s.wantInstalled("first", "h2")

	s.offer("mended")
	s.runInTurn(0, "h1", "h2")
	s.wantInstalled("mended", "h1", "h2")
}

func TestAFailureCountsThoughItsHostWaitsForALaterWave(t *testing.T) {
	s := upgrading(t, oneByOne, "h1", "h2", "h3")
	s.runInTurn(0, "h1", "h2", "h3")
	s.publish("--limit", "h3", "-e", "other=content").Expect(0)
	s.Controller("rollback", "2").Expect(0)
	s.runInTurn(0, "h3")
	s.publish("--waves", "1,100%", "-e", "newer=content").Expect(0)

	s.offer("faulty")
	s.runInTurn(2, "h2")
	s.Agent("h3", "run").Expect(4, "release 1 has the same content")
	s.wantInstalled("first", "h3")
}
