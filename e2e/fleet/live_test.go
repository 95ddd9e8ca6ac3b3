package fleet

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"krikri/agent/cycle"
	"krikri/controller/gates/relay"
	"krikri/controller/publish"
	"krikri/protocol/operator"
)

func openSession(t testing.TB, stateDir string) *relay.Session {
	s := must(relay.Open(context.Background(), relay.Options{StateDir: stateDir, Agent: must(os.Executable())(t), WaitFor: 10 * time.Minute}))(t)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func next(t testing.TB, s *relay.Session) relay.Request {
	t.Helper()
	select {
	case request := <-s.Requests():
		return request
	case <-time.After(30 * time.Second):
		t.Fatal("no request came")
		return relay.Request{}
	}
}

func wantGone(t testing.TB, request relay.Request, host string, how operator.Departure, reason string) {
	t.Helper()
	absence, ok := errors.AsType[*relay.Absence](request.Gone)
	if !ok || request.Host != host || absence.How != how || !strings.Contains(absence.Reason, reason) {
		t.Fatalf("got %q from %s, gone: %#v; want %s gone with %q", request.Body, request.Host, request.Gone, host, reason)
	}
}

func TestTemporaryAgentsNeedNoSetUpAndLeaveNothing(t *testing.T) {
	scratch := t.TempDir()
	stateDir := filepath.Join(t.TempDir(), "none")
	t.Setenv("TMPDIR", scratch)
	t.Setenv("GREETING", "hi")
	t.Chdir(t.TempDir())
	s := openSession(t, stateDir)
	equal(t, "enrolled", s.Enrolled("a"), false)
	content := site("ask $GREETING $SHARE in $PWD; ask second", "a")
	check(t, s.Invite(content, []string{"a"}))
	first := next(t, s)
	equal(t, "the request", string(first.Body), "hi vars of a in "+must(os.Getwd())(t))

	// A later invitation brings in the new hosts alone.
	check(t, s.Invite(site("ask late", "a", "b"), []string{"a", "b"}))
	late := next(t, s)
	equal(t, "the newcomer", late.Host+" "+string(late.Body), "b late")
	late.Reply(nil)
	wantGone(t, next(t, s), "b", operator.Ended, "its agent has ended")

	first.Reply([]byte("go on"))
	second := next(t, s)
	equal(t, "the second request", second.Host+" "+string(second.Body), "a second")
	second.Reply([]byte("done"))
	check(t, s.Close())
	equal(t, "what is left", len(must(os.ReadDir(scratch))(t)), 0)
	if _, err := os.Stat(stateDir); err == nil {
		t.Error("the state folder was made")
	}
}

func TestClosingEndsATemporaryAgentInMidRun(t *testing.T) {
	t.Parallel()
	s := openSession(t, "")
	content := site("ask $PID $ROOT", "a")
	content.Shares[0].Files = []publish.File{{Path: "/project/key", Data: []byte("opened"), Mode: 0o600}}
	check(t, s.Invite(content, []string{"a"}))
	number, root, _ := strings.Cut(string(next(t, s).Body), " ")
	pid := must(strconv.Atoi(number))(t)
	equal(t, "its process group", must(syscall.Getpgid(pid))(t), pid)
	equal(t, "its file", string(must(os.ReadFile(root+"/project/key"))(t)), "opened")
	check(t, s.Close())
	equal(t, "signalling it", syscall.Kill(pid, 0), error(syscall.ESRCH))
}

func TestAKilledTemporaryAgentAndAStrangerAreGone(t *testing.T) {
	t.Parallel()
	s := openSession(t, "")
	check(t, s.Invite(site("die", "a"), []string{"a"}))
	wantGone(t, next(t, s), "a", operator.Ended, "signal: killed")
	check(t, s.Invite(site("say", "far"), nil))
	wantGone(t, next(t, s), "far", operator.Absent, "it is not enrolled")
}

func TestEnrolledHostsJoinByRunOrWatchAndAreReported(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	watcher := f.enroll("a")
	timer := f.enroll("b")
	watcher.watch(cycle.WatchOptions{})
	s := openSession(t, f.dir)
	check(t, s.Invite(site("ask unmasked-$SHARE; change", "a", "b"), nil))
	request := next(t, s)
	equal(t, "the watcher's request", string(request.Body), "unmasked-vars of a")
	request.Reply([]byte("unmasked-reply"))
	wantGone(t, next(t, s), "a", operator.Ended, "completed")

	wait := timer.start()
	next(t, s).Reply([]byte("unmasked-reply"))
	wait().want(0, "site, release 1: completed; ok=2 changed=1")
	check(t, s.Close())
	f.do("recap").want(0, "a : ok=2 changed=1", "b : ok=2 changed=1")
	timer.run().want(0, "Nothing is assigned to b")
	wantNowhere(t, f.dir, "unmasked-vars", "unmasked-reply")
}

func TestAbsentDisabledAndVanishedHostsAreGone(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.enroll("absent")
	f.enroll("off")
	shy := f.enroll("shy")
	doomed := f.enroll("doomed")
	f.do("disable", "off", "repairs").want(0)
	shy.do("disable", "mine").want(0)
	s := openSession(t, f.dir)
	check(t, s.Invite(site("die", "absent", "off", "shy", "doomed"), nil))
	wantGone(t, next(t, s), "off", operator.Absent, "repairs")
	shy.run().want(0, "mine")
	wantGone(t, next(t, s), "shy", operator.Absent, "mine")
	doomed.process("run").want(-1)

	f.pass(70 * time.Second)
	wantGone(t, next(t, s), "doomed", operator.Vanished, "its agent has been silent for 1m0s")
	f.pass(10 * time.Minute)
	wantGone(t, next(t, s), "absent", operator.Absent, "its agent did not call within 10m0s")
}

func TestALiveRunContinuesAfterAReboot(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	s := openSession(t, f.dir)
	check(t, s.Invite(site("ask before; reboot; ask after", "a"), nil))
	wait := h.start()
	next(t, s).Reply(nil)
	wait().want(0, "suspended")
	equal(t, "the states", f.states(), "a=rebooting")
	wait = h.start()
	request := next(t, s)
	equal(t, "the request", string(request.Body), "after")
	request.Reply(nil)
	wait().want(0, "completed")
	wantGone(t, next(t, s), "a", operator.Ended, "completed")
	equal(t, "the stored runs", len(f.runs("a")), 1)
}

func TestALiveRunSurvivesRestartsOfTheController(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	late := f.enroll("late")
	s := openSession(t, f.dir)
	check(t, s.Invite(site("@a ask one; @a ask two; ask three", "a", "late"), nil))
	wait := h.start()
	for _, want := range []string{"one", "two", "three"} {
		request := next(t, s)
		equal(t, "the request", string(request.Body), want)
		// The reply is given while the controller is away, and after it is back, in turn.
		f.stop()
		if want == "two" {
			f.start()
			request.Reply(nil)
		} else {
			request.Reply(nil)
			f.start()
		}
	}
	wait().want(0, "completed; ok=3")
	wantGone(t, next(t, s), "a", operator.Ended, "completed")
	wait = late.start()
	next(t, s).Reply(nil)
	wait().want(0, "completed; ok=1")
}

func TestClosingASessionEndsItsEnrolledRuns(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	s := openSession(t, f.dir)
	check(t, s.Invite(site("ask anyone", "a"), nil))
	wait := h.start()
	next(t, s)
	check(t, s.Close())
	wait().want(2)
	f.do("recap").want(0, "the command that started this run has ended")
}

func TestEnrolledHostsNeedARunningServer(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.enroll("a")
	f.stop()
	s := openSession(t, f.dir)
	equal(t, "enrolled", s.Enrolled("a"), true)
	wantError(t, s.Invite(site("say", "a"), nil), "krikri-controller serve is not running")
}

func BenchmarkTemporarySession(b *testing.B) {
	for b.Loop() {
		s := openSession(b, "")
		check(b, s.Invite(site("ask hello", "a"), []string{"a"}))
		next(b, s).Reply(nil)
		check(b, s.Close())
	}
}

func BenchmarkExchange(b *testing.B) {
	s := openSession(b, "")
	check(b, s.Invite(site("echo", "a"), []string{"a"}))
	request := next(b, s)
	body := make([]byte, 500)
	for b.Loop() {
		request.Reply(body)
		request = <-s.Requests()
	}
	request.Reply(nil)
}
