package fleet

import (
	"context"
	"os"
	"testing"

	"krikri/agent/job"
	"krikri/controller/publish"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

func TestOneRunAtATime(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	f.publish(site("hang", "a"))
	first := h.Agent
	second := h.Agent
	firstOut := new(output)
	secondOut := new(output)
	first.Out = firstOut
	first.Err = firstOut
	second.Out = secondOut
	second.Err = secondOut
	ctx, cancel := context.WithCancel(context.Background())
	codes := make(chan int)
	go func() {
		code, _ := first.Run(ctx)
		codes <- code
	}()
	awaitOutput(t, firstOut, "<hanging>", 1)
	h.do("status").want(0, "State: running")
	f.publish(site("say second", "a"))
	go func() {
		code, _ := second.Run(context.Background())
		codes <- code
	}()
	awaitOutput(t, secondOut, "Another run is under way", 1)
	cancel()
	equal(t, "the sum of the exit codes", <-codes+<-codes, 99)
	awaitOutput(t, secondOut, "<second>", 1)
	f.do("recap", "--release", "1").want(0, "interrupted")
}

func TestARunHasADeadline(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.publish(site("hang", "a"))
	f.enroll("a").do("run", "--quiet", "--run-timeout", "10ms").want(99, "interrupted", "took longer than 10ms")
}

func TestASuspendedRunFinishesOnItsOwnReleaseAsOneRun(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	later := site("say later", "a")
	later.Name = "zed"
	f.publish(later)
	f.publish(withFiles(site("change; reboot; cat /p/f", "a"), text("/p/f", "old")))
	h.run().want(0).without("<later>")
	f.do("recap").want(0, "Now rebooting: a")
	f.publish(withFiles(site("cat /p/f", "a"), text("/p/f", "new")))
	h.run().want(0, "<old> <new> <later>")
	equal(t, "the stored runs", len(f.runs("a")), 3)
	f.do("recap", "a", "--release", "2").want(0, "TASK [change]", "TASK [reboot]", "TASK [cat /p/f]")
}

func TestAKilledRunIsReportedAndFinishedBeforeTheSwitch(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	f.publish(withFiles(site("change; die; cat /p/f", "a"), text("/p/f", "old")))
	h.process("run").want(-1)
	h.do("disable", "to look").want(0)
	h.run().want(0, "was interrupted").without("<old>")
	f.do("recap").want(0, "a : ok=1 changed=1", `the agent was killed, or the machine went down, at task "die"`)
	h.do("enable").want(0)
	f.publish(withFiles(site("cat /p/f", "a"), text("/p/f", "new")))
	h.run().want(0, "<old> <new>").without("was interrupted")
	equal(t, "the stored runs", len(f.runs("a")), 3)
}

func TestAStoppedRunGoesOnEvenIfTheLedgerIsLost(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	f.publish(site("say first; hang saved; say rescue", "a"))
	for _, lose := range []string{"nothing", "ledger"} {
		h.do("run", "--run-timeout", "10ms").want(99, "<first>")
		_ = os.Remove(h.path("assignments", "site", lose))
		h.run().want(0, "<rescue>").without("<first>")
	}
	equal(t, "the stored runs", len(f.runs("a")), 4)
}

func TestARunThatEndedIsNotTakenForInterrupted(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	f.publishWith(site("say patch", "a"), publish.Options{Terms: release.Terms{Once: true}})
	// The ledger is put back to what it was in mid-run, as by a crash just after the report was spooled.
	ledger := h.path("assignments", "site", "ledger")
	midRun := []byte(nil)
	h.Runner.Run = func(ctx context.Context, j job.Job) job.Outcome {
		midRun = must(os.ReadFile(ledger))(t)
		f.stop()
		return runScript(ctx, j)
	}
	h.run().want(0, "<patch>", "kept for later")
	check(t, os.WriteFile(ledger, midRun, 0o600))
	f.start()
	h.run().want(0, "has been applied once").without("interrupted")
	equal(t, "the states", f.states(), "a=converged")

	// With the report delivered too, the controller keeps the ending that it has.
	check(t, os.WriteFile(ledger, midRun, 0o600))
	h.do("disable", "now").want(0)
	h.run().want(0, "was interrupted")
	equal(t, "the stored run", decode[operator.Recap](f.do("recap", "--json")).Hosts[0].Run.State, "completed")
}

func TestAReleaseThatKillsItsAgentDoesNotShutOutTheNext(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	f.publish(site("die; die; die; die; die; die", "a"))
	h.process("run").want(-1)
	f.publish(site("say mended", "a"))
	for range 3 {
		h.process("run").want(-1)
	}
	h.process("run").want(0, "<mended>")
}

func TestAReportIsSentWhenTheSpoolCannotBeWritten(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	f.publish(site("change", "a"))
	check(t, os.WriteFile(h.path("spool"), nil, 0o600))
	h.run().want(0, "cannot spool the report")
	equal(t, "the states", f.states(), "a=changed")
}
