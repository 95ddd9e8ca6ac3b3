package fleet

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"krikri/agent/cycle"
	"krikri/controller/publish"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/play"
	"krikri/protocol/release"
)

func (f *fleet) enrollOffline(name string) *host {
	h := f.newHost()
	h.do("enroll", f.do("token", name, "--offline").want(0, "holds the private key").line()).want(0)
	return h
}

func (f *fleet) export(args ...string) string {
	f.t.Helper()
	path := filepath.Join(f.t.TempDir(), "parcel")
	f.do(append([]string{"export", "-o", path}, args...)...).want(0)
	return path
}

func (h *host) apply(path string) result {
	return h.capture(func(a *cycle.Agent) (int, error) { return a.Apply(h.f.t.Context(), path, func(int64, int64) {}) })
}

func (h *host) export() string {
	path := filepath.Join(h.f.t.TempDir(), "reports")
	h.do("export", "-o", path).want(0)
	return path
}

func TestAnAirGappedHostConvergesAndComesBackIntoTheRecap(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	a := f.enrollOffline("gap1")
	b := f.enrollOffline("gap2")
	a.run().want(0, "Nothing is assigned")
	f.publish(withFiles(site("tell; cat /p/f; change", "gap1", "gap2", "gap3"), text("/p/f", "file's-secret")))
	equal(t, "the states", f.states(), "gap1=offline gap2=offline gap3=not_enrolled")
	path := f.export("gap")
	wantNowhere(t, filepath.Dir(path), "file's-secret", "vars of", "/p/f")
	a.do("apply", path).want(0, "vars of gap1", "linked=false", "<file's-secret>")
	b.apply(path).want(0, "vars of gap2")
	first := a.export()
	a.export() // this one is lost
	a.run().want(0, "<file's-secret>").without("WARNING")
	a.do("disable", "audit").want(0)
	second := a.export()

	f.do("import", second, first, second).want(0, "2 reports from gap1, 2 new.", "1 report from gap1, 0 new.", "2 reports from gap1, 0 new.")
	f.do("recap").want(0, "gap1 : ok=3 changed=1", "No report on release 1 of site (offline): gap2")
	equal(t, "the states", f.states(), "gap1=disabled gap2=offline gap3=not_enrolled")

	// The next parcel acknowledges the reports, and waits until the host is enabled.
	f.publish(site("say two", "gap1"))
	path = f.export("gap1")
	a.apply(path).want(0, "disabled").without("<two>")
	check(t, os.Remove(path))
	equal(t, "the spool", decode[cycle.Status](a.do("status", "--json")).Spooled, 0)
	a.do("enable").want(0)
	a.run().want(0, "<two>")
	equal(t, "the blobs", len(a.blobs()), 1)

	data := must(os.ReadFile(first))(t)
	check(t, os.WriteFile(first, bytes.Replace(data, []byte("gap1"), []byte("gap2"), 1), 0o600))
	f.do("import", first).want(1, `not signed by host "gap2"`)
	f.do("import", f.export("gap1")).want(1, "not a parcel of reports")
	f.do("revoke", "gap1").want(0)
	f.do("import", second).want(1, "has been revoked")
}

func TestABadParcelIsRefusedAndChangesNothing(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	other := newFleet(t)
	h := f.enrollOffline("a")
	f.enrollOffline("b")
	other.enrollOffline("a")
	f.publish(site("say oldest", "a"))
	older := f.export("a")
	f.publish(site("say good", "a"))
	h.apply(f.export("a")).want(0, "<good>")
	f.publishWith(site("say bad", "a", "b"), publish.Options{Terms: release.Terms{Expires: f.now().Add(time.Hour)}})
	path := f.export("a")
	sound := must(os.ReadFile(path))(t)
	variant := func(data []byte) string {
		path := filepath.Join(t.TempDir(), "variant")
		check(t, os.WriteFile(path, data, 0o600))
		return path
	}
	for want, path := range map[string]string{
		"it is older than": older, "it is for other hosts": f.export("b"), "from another fleet": other.export("a"),
		"cut short": variant(sound[:len(sound)-1]), "goes on past its end": variant(append(bytes.Clone(sound), 0)),
		"not a parcel of releases": h.export(), "no such file": path + ".gone",
	} {
		h.apply(path).want(1, want).without("<")
	}
	for at := 0; at < len(sound); at += 61 {
		flipped := bytes.Clone(sound)
		flipped[len(sound)-1-at] ^= 0x10
		check(t, os.WriteFile(older, flipped, 0o600))
		// The pin is of the authority's key, so the rest of its certificate is free.
		if offset := bytes.Index(sound, f.state.Ring.Chain()[0]); len(sound)-1-at < offset || len(sound)-1-at >= offset+len(f.state.Ring.Chain()[0]) {
			h.apply(older).want(1, "cannot apply").without("<bad>")
		}
	}
	f.pass(2 * time.Hour)
	h.apply(path).want(1, "it expired at")
	h.run().want(0, "<good>")
}

func TestSinceLeavesOutWhatHostsAreKnownToHave(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enrollOffline("a")
	large := text("/p/large", strings.Repeat("x", 100_000))
	publishing := func(script string) {
		f.publishWith(withFiles(site(script, "a"), large), publish.Options{Uncompressed: true})
	}
	size := func(path string) int64 { return must(os.Stat(path))(t).Size() }
	publishing("say one")
	path := f.export("a", "--since")
	equal(t, "the first parcel has the file", size(path) > 100_000, true)
	h.apply(path).want(0)
	f.do("import", h.export()).want(0)
	publishing("say two")
	path = f.export("a", "--since")
	equal(t, "the second parcel has the file", size(path) > 100_000, false)
	h.apply(path).want(0, "<two>")

	check(t, os.RemoveAll(h.path("blobs")))
	publishing("say three")
	h.apply(f.export("a", "--since")).want(1, "without --since")
	h.apply(f.export("a")).want(0, "<three>")
}

func TestAParcelCarriesWindowsHaltsAndNewKeys(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enrollOffline("a")
	f.publish(site("say one", "a"))
	h.apply(f.export("a")).want(0)
	f.publishWith(site("change; reboot; say patched", "a"), publish.Options{Terms: release.Terms{NotBefore: f.now().Add(time.Hour)}})
	f.do("rotate", "authority").want(0)
	f.do("rotate", "signing-key", filepath.Join(t.TempDir(), "key")).want(0)
	h.apply(f.export("a")).want(0, "<one>")
	f.pass(2 * time.Hour)
	h.run().want(0).without("<")
	h.run().want(0, "<patched>")
	f.do("halt").want(0)
	h.apply(f.export("a")).want(4, "is halted")
}

func TestExportTellsWhatNeedsANetworkAndRefusesWhatNeedsAPeer(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	withTask := func(task *play.Task, hosts ...string) *publish.Content {
		task.Origin = diag.Pos{File: "site.yml", Line: 4}
		content := site("", hosts...)
		content.Bundles[0].Document = scriptDocument("", task)
		return content
	}
	download := &play.Task{Kind: play.Module, Action: value.Box{Value: value.Str("get_url")}, Module: "ansible.builtin.get_url"}
	drain := &play.Task{
		Kind: play.Module, Name: value.Box{Value: value.Str("drain")}, Module: "ansible.builtin.command",
		Keywords: play.Keywords{play.DelegateTo: value.Box{Value: value.Str("lb")}},
	}
	f.enrollOffline("a")
	f.enrollOffline("b")
	f.publish(withTask(download, "a", "b", "c"))
	path := filepath.Join(t.TempDir(), "parcel")
	text := f.do("export", "all", "-o", path).want(0, "left out: c", "for a, b").text
	equal(t, "the notes", strings.Count(text, "site.yml:4: get_url may want a network"), 1)
	f.publish(withTask(drain, "a"))
	f.do("export", "all", "-o", path+"2").want(1, `to "a": task "drain" needs the agent of lb`)
	equal(t, "the files", len(must(os.ReadDir(filepath.Dir(path)))(t)), 1)
}

func TestADroppedParcelIsAppliedOnceItIsComplete(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enrollOffline("a")
	drop := filepath.Join(t.TempDir(), "drop")
	check(t, os.Mkdir(drop, 0o700))
	f.publish(site("say one", "a"))
	first := must(os.ReadFile(f.export("a")))(t)
	f.publish(site("say two", "a"))
	second := must(os.ReadFile(f.export("a")))(t)
	check(t, os.WriteFile(drop+"/1-half", second[:len(second)/2], 0o600))
	check(t, os.WriteFile(drop+"/2-whole", first, 0o600))
	check(t, os.WriteFile(drop+"/README", []byte("no parcel"), 0o600))
	out := h.watch(cycle.WatchOptions{DropDir: drop})
	awaitOutput(t, out, "<one>", 1)
	check(t, os.WriteFile(drop+"/1-half", second, 0o600))
	eventually(t, "the reports are written", func() bool {
		_, err := os.Stat(drop + "/1-half.a.reports")
		return err == nil
	})
	f.do("import", drop+"/1-half.a.reports").want(0, "2 reports from a")

	// Another folder takes its place, as when media is mounted over it.
	f.publish(site("say three", "a"))
	media := filepath.Dir(f.export("a"))
	check(t, errors.Join(os.Rename(drop, drop+".hidden"), os.Rename(media, drop)))
	awaitOutput(t, out, "<three>", 1)
	result{t, 0, out.String()}.want(0, "<one> Took in", "<two> Took in").without("ERROR")
}
