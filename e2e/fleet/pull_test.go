package fleet

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"krikri/agent/cycle"
	"krikri/controller/publish"
	"krikri/internal/diag"
	"krikri/protocol/operator"
)

func TestPublishRunRecap(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	web1 := f.enroll("web1")
	web2 := f.enroll("web2")
	web3 := f.enroll("web3")
	f.enroll("idle").run().want(0, "Nothing is assigned to idle.")
	f.enroll("late")
	published := f.publish(site("tell; change; @web2 fail disk on fire; @web3 say; @web3 fail other", "web1", "web2", "web3", "late", "new"))
	equal(t, "who is not enrolled", fmt.Sprint(published.Unenrolled), "[new]")
	web1.run().want(0, "<site on web1: release 1, vars of web1, pool= check=false linked=true>")
	web2.run().want(2)
	web3.run().want(2)

	f.do("recap").want(0, "PLAY RECAP", "web1 : ok=2 changed=1 unreachable=0 failed=0", "web2 : ok=2 changed=1 unreachable=0 failed=1",
		"FAILED [fail disk on fire] at /project/site.yml:3 on web2 disk on fire",
		"No report on release 1 of site (pending): late", "No report on release 1 of site (not enrolled): new", "Nothing assigned: idle")
	f.do("recap", "--exit-code").want(2)
	f.do("recap", "--exit-code", "web1").want(0, "TASK [change]", "changed: [web1]")
	f.do("recap", "web:!web1:!web3").want(0, "web2 :").without("web1", "web3")
	f.do("recap", "nobody").want(1, `cannot find a host that matches "nobody"`)
	equal(t, "the states", f.states(), "idle=nothing_assigned late=pending new=not_enrolled web1=changed web2=failed web3=failed")
	f.do("hosts", "--state", "failed").want(0, "web2 failed", "site 1").without("web1")
	f.do("hosts", "--state", "sad").want(5, "the states are")
	want := operator.Failure{ID: "8fb6635a", Task: "fail disk on fire", Origin: diag.Pos{File: "/project/site.yml", Line: 3}, Message: "disk on fire", Hosts: []string{"web2"}}
	if diff := cmp.Diff(want, decode[operator.Recap](f.do("recap", "--json")).Failures[0]); diff != "" {
		t.Error(diff)
	}
	r := decode[operator.Releases](f.do("releases", "--json")).Releases[0]
	equal(t, "the tally", fmt.Sprint(r.Number, r.Hosts, r.Current, r.Reported, r.Failed), "1 5 5 3 2")
	web1.do("status").want(0, "Host: web1", "site: release 1 (enforce)", "last run: release 1 completed", "0 to be delivered")

	// The same commands answer with no server running.
	f.stop()
	f.do("recap").want(0, "web1 : ok=2")
	equal(t, "the next release", f.publish(site("say two", "web1")).Release.Number, 2)
	f.start()
	web1.run().want(0, "<two>")
}

func TestOneFailureOnManyHostsIsOneEntry(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.publish(site("fail same", "a", "b"))
	f.enroll("a").run().want(2)
	f.enroll("b").run().want(2)
	equal(t, "the entries", strings.Count(f.do("recap").want(0, "on a, b same").text, "FAILED ["), 1)
}

func TestWithTheControllerDownTheCachedReleaseRunsAndReportsLater(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	bare := f.enroll("b")
	f.publish(site("tell; change", "a"))
	h.run().want(0)
	f.stop()
	h.run().want(0, "cannot reach the controller", "cached release", "linked=false")
	h.run().want(0)
	bare.run().want(1, "no release is cached")
	equal(t, "the spool", decode[cycle.Status](h.do("status", "--json")).Spooled, 2)

	// A report whose acknowledgement was lost is sent again.
	spooled := must(filepath.Glob(h.path("spool", "*.report")))(t)[0]
	again := must(os.ReadFile(spooled))(t)
	f.start()
	h.run().want(0, "linked=true")
	check(t, os.WriteFile(spooled, again, 0o600))
	check(t, os.WriteFile(h.path("spool", "1-torn.report"), again[:20], 0o600))
	h.do("disable", "now").want(0)
	h.run().want(0, "1-torn.report", "dropped")
	equal(t, "the stored runs", len(f.runs("a")), 4)
	equal(t, "the latest run was cached", decode[operator.Recap](f.do("recap", "--json", "a")).Hosts[0].Run.Cached, false)
	equal(t, "the spool", decode[cycle.Status](h.do("status", "--json")).Spooled, 0)
}

func withFiles(content *publish.Content, files ...publish.File) *publish.Content {
	content.Bundles[0].Files = files
	return content
}

func text(path, content string) publish.File {
	return publish.File{Path: path, Data: []byte(content), Mode: 0o644}
}

// blobs returns the cached blobs, each with the inode that a new download would change.
func (h *host) blobs() (blobs []fs.FileInfo) {
	for _, entry := range must(os.ReadDir(h.path("blobs")))(h.f.t) {
		blobs = append(blobs, must(entry.Info())(h.f.t))
	}
	return blobs
}

func TestAChangedTemplateIsAllThatIsFetched(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	same := []publish.File{text("/p/one", "same"), text("/p/twin", "same"), text("/p/long", strings.Repeat("compressible ", 1000))}
	f.publish(withFiles(site("cat /p/t.j2", "a"), append(same, text("/p/t.j2", "first"))...))
	h.run().want(0, "<first>")
	before := h.blobs()
	equal(t, "the blobs", len(before), 4)

	var uploaded int64
	f.publishWith(withFiles(site("cat /p/t.j2", "a"), append(same, text("/p/t.j2", "second"))...),
		publish.Options{Progress: func(_, total int64) { uploaded = total }})
	if uploaded > 1000 {
		t.Errorf("%d bytes were uploaded", uploaded)
	}
	h.run().want(0, "<second>")
	after := h.blobs()
	equal(t, "the blobs that are kept", len(after), 4)
	fresh := slices.DeleteFunc(after, func(info fs.FileInfo) bool {
		return slices.ContainsFunc(before, func(old fs.FileInfo) bool { return os.SameFile(info, old) && info.ModTime().Equal(old.ModTime()) })
	})
	equal(t, "the blobs that were fetched", len(fresh), 1)
}

func TestFilesArriveAsTheyWereAndTheProjectMayGo(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	source := filepath.Join(t.TempDir(), "large")
	large := make([]byte, 3<<20)
	_, _ = rand.Read(large)
	check(t, os.WriteFile(source, large, 0o600))
	then := time.Date(2020, 2, 3, 4, 5, 6, 0, time.UTC)
	content := withFiles(site("say", "a"),
		publish.File{Path: "/p/large", From: source, Mode: 0o750 | fs.ModeSetgid, ModTime: then},
		publish.File{Path: "/p/shut", Mode: fs.ModeDir | 0o555}, text("/p/shut/empty", ""),
		publish.File{Path: "/p/link", Mode: fs.ModeSymlink | 0o777, Link: "shut/empty"}, text("/p/own", "the bundle's"))
	content.Shares[0].Files = []publish.File{text("/p/own", "the share's")}
	f.publish(content)
	check(t, os.Remove(source))
	h.run().want(0)
	root := h.path("assignments", "site", "current", "root", "p")
	equal(t, "the large file is whole", string(must(os.ReadFile(root+"/large"))(t)) == string(large), true)
	info := must(os.Stat(root + "/large"))(t)
	equal(t, "its mode and time", fmt.Sprint(info.Mode(), info.ModTime().UTC()), fmt.Sprint(0o750|fs.ModeSetgid, then))
	equal(t, "the folder's mode", must(os.Stat(root+"/shut"))(t).Mode(), fs.ModeDir|0o555)
	equal(t, "the link", must(os.Readlink(root+"/link"))(t), "shut/empty")
	equal(t, "the host's own file", string(must(os.ReadFile(root+"/own"))(t)), "the share's")
	f.do("show", "a").want(0, "a receives release 1 of site", "2750 3145728 /p/large", "/p/link -> shut/empty", "0555 /p/shut/")

	f.publish(site("say", "a"))
	h.run().want(0)
	if _, err := os.Stat(root); err == nil {
		t.Error("the former release's files are still there")
	}
}

func TestAFailedPublishLeavesTheFormerRelease(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	f.publish(site("say one", "a"))
	badName := site("say two", "a")
	badName.Name = "../up"
	for want, content := range map[string]*publish.Content{
		"no such file":     withFiles(site("say two", "a"), publish.File{Path: "/p/x", From: "/nowhere/x"}),
		"not absolute":     withFiles(site("say two", "a"), text("../x", "")),
		"matches no host":  site("say two"),
		`names "a" twice`:  site("say two", "a", "a"),
		"choose another":   badName,
		"cannot name a ho": site("say two", "a", "b c"),
	} {
		_, err := f.tryPublish(content, publish.Options{})
		wantError(t, err, want)
	}
	h.run().want(0, "<one>")
}

func TestDamagedStateIsRebuilt(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	f.publish(withFiles(site("cat /p/f", "a"), text("/p/f", "sound")))
	h.run().want(0)
	slot := h.path("assignments", "site")
	spoil := func(paths ...string) {
		for _, path := range paths {
			check(t, os.WriteFile(path, make([]byte, must(os.Stat(path))(t).Size()), 0o600))
		}
	}
	file := slot + "/current/root/p/f"
	spoil(slot+"/ledger", h.path("orders"))
	h.run().want(0, "<sound>", "ledger")
	spoil(slot + "/current/release")
	h.run().want(0, "<sound>", "cannot read the cached release")
	spoil(append(must(filepath.Glob(h.path("blobs", "*")))(t), file)...)
	h.run().want(0, "<sound>", "unpacked again")

	f.stop()
	spoil(file)
	h.run().want(0, "<sound>", "unpacked again")
	spoil(append(must(filepath.Glob(h.path("blobs", "*")))(t), file)...)
	h.run().want(1, "no controller to fetch").without("<")
}

func TestAssignmentsRunInNameOrderAndCoexist(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	a := f.enroll("a")
	b := f.enroll("b")
	f.publish(site("say old", "a", "b"))
	limited := site("say new", "a")
	limited.Inventory = []string{"a", "b"}
	equal(t, "who left", len(f.publish(limited).Left), 0)
	base := site("say base", "a")
	audit := site("tell; change", "a")
	base.Name = "base"
	audit.Check = true
	f.publish(base)
	f.publish(audit)
	a.run().want(0, "<base> <new> <site on a: release 4, vars of a, pool= check=true")
	b.run().want(0, "<old>")
	f.do("recap").want(0, "a base : ok=1", "a site (audit) : ok=2 changed=1", "b : ok=1")
	equal(t, "who left", fmt.Sprint(f.publish(site("say newer", "a")).Left), "[b]")

	f.do("halt").want(1, "one of: base, site, site+check")
	f.do("retire", "site", "b").want(0, "Retired site from b.")
	f.do("retire", "site", "--check").want(0, "Retired site from a.")
	f.do("retire", "nothing").want(1, "none of those hosts holds it")
	b.run().want(0, "site is no longer assigned", "Nothing is assigned").without("<old>")
	a.run().want(0, "<base> <newer>").without("check=true")
	equal(t, "b's blobs", len(b.blobs()), 0)
}

func TestDisableOnEitherSide(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("web1")
	f.publish(site("say ran", "web1"))
	h.do("disable", "swapping disks", "--for", "2h").want(0, "until")
	h.run().want(0, "swapping disks").without("<ran>")
	f.do("hosts").want(0, "web1 disabled", "(on the host) until", "swapping disks")
	f.pass(3 * time.Hour)
	h.Uptime = func() time.Duration { return math.MaxInt64 }
	h.run().want(0, "<ran>")

	f.do("disable", "web", "freeze").want(0, "Disabled web1.")
	h.run().want(0, "freeze").without("<ran>")
	h.do("enable").want(0, "still disabled")
	f.stop()
	h.run().want(0, "freeze").without("<ran>")
	f.start()
	f.do("enable", "all").want(0, "Enabled web1.")
	h.run().want(0, "<ran>")
	f.pass(time.Hour)
	equal(t, "the states", f.states(), "web1=silent")
}

func TestWatchRunsNewsAndNotRepeats(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	base := site("say base", "a")
	base.Name = "base"
	f.publish(base)
	out := f.enroll("a").watch(cycle.WatchOptions{})
	awaitOutput(t, out, "<base>", 1)
	f.publish(site("say one", "a"))
	awaitOutput(t, out, "<one>", 1)
	eventually(t, "both are reported", func() bool { return len(f.runs("a")) == 2 })
	f.stop()
	f.publish(site("say two", "a"))
	f.start()
	awaitOutput(t, out, "<two>", 1)
	equal(t, "the runs of base", strings.Count(out.String(), "<base>"), 1)

	f.publish(site("say tick", "b"))
	awaitOutput(t, f.enroll("b").watch(cycle.WatchOptions{Interval: 20 * time.Millisecond}), "<tick>", 3)
}
