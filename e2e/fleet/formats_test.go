package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"krikri/agent/cycle"
	"krikri/agent/job"
	"krikri/controller/fleet/store"
	"krikri/controller/publish"
	"krikri/controller/server"
	"krikri/protocol/api"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/wire"
)

var sampleName = flag.String("write-sample", "", "store today's formats in this new `folder` of testdata/formats")

// writeSample leaves a fleet with something of every stored format in dir.
func writeSample(t *testing.T, dir string) {
	f := newFleet(t)
	h := f.enroll("web1")
	gap := f.enrollOffline("gap")
	f.do("operator", "add", "ci", "--role", "publish").want(0)
	spare := f.do("token", "new", "--ttl", "800000h").line()
	content := withFiles(gated("@web1 peer web1; share values; cat /p/file; change", "web1", "gap", "new"), text("/p/file", strings.Repeat("sample ", 100)))
	f.publishWith(content, publish.Options{Terms: release.Terms{WaitFor: time.Minute}})
	h.run().want(0)
	gap.apply(f.export("gap")).want(0)
	next := filepath.Join(t.TempDir(), "key")
	f.do("rotate", "signing-key", next).want(0)
	check(t, os.Rename(next, filepath.Join(f.dir, "keys", "signing.key")))
	f.do("rotate", "authority").want(0)
	f.publish(site("say before; reboot; say after", "gap"))
	parcel := f.export("gap")
	gap.apply(parcel).want(0, "<before>")
	f.stop()
	h.run().want(4)
	h.do("disable", "a sample").want(0)

	check(t, os.MkdirAll(dir, 0o755))
	f.do("backup", "-o", filepath.Join(dir, "backup")).want(0)
	check(t, os.RemoveAll(filepath.Join(f.dir, "control")))
	for name, from := range map[string]string{"controller": f.dir, "web1": h.Dir, "gap": gap.Dir} {
		check(t, os.CopyFS(filepath.Join(dir, name), os.DirFS(from)))
	}
	for name, data := range map[string][]byte{"releases.parcel": must(os.ReadFile(parcel))(t), "gap.reports": must(os.ReadFile(gap.export()))(t), "token": []byte(spare)} {
		check(t, os.WriteFile(filepath.Join(dir, name), data, 0o644))
	}
}

// A sample is never changed. When a format is, another is added beside it.
func TestStoredSamplesOpen(t *testing.T) {
	t.Parallel()
	if *sampleName != "" {
		writeSample(t, filepath.Join("testdata", "formats", *sampleName))
	}
	samples := must(filepath.Glob("testdata/formats/[0-9]*"))(t)
	equal(t, "there are samples", len(samples) > 0, true)
	for _, sample := range samples {
		t.Run(filepath.Base(sample), func(t *testing.T) {
			dir := t.TempDir()
			check(t, os.CopyFS(dir, os.DirFS(sample)))
			openSample(t, dir, filepath.Base(sample) == "1")
		})
	}
}

// wantPlaceholderGates checks the first sample, whose plan and state are placeholders that
// the gates cannot read. Their seals must still open. It takes the script's request to the
// gates out of h's runs; e2e/span has the samples of real gates.
func wantPlaceholderGates(f *fleet, h *host) {
	t := f.t
	keys := f.server.Fleet.Core.Keys
	check(t, f.state.Store.Read(func(tx *store.Tx) error {
		r, _ := tx.Releases().Get(1)
		secret := must(keys.SecretOf(r))(t)
		plan := must(release.PlanKey(secret).Open(tx.Gates().Plan(1)))(t)
		equal(t, "the plan", string(plan), "the-secret-plan")
		state := must(keys.ForRow(store.GatePartRow(1, "")).Open(tx.Gates().Parts(1, 0)[""]))(t)
		equal(t, "the state is JSON", json.Valid(state), true)
		reply := must(keys.ForRow(store.ReplyRow(1, "web1")).Open(tx.Gates().LastRequest(1, "web1").Reply))(t)
		equal(t, "the last reply", string(reply), "[web1 gap new] map[] skip=false")
		return nil
	}))
	h.Runner.Run = func(ctx context.Context, j job.Job) job.Outcome {
		j.Bundles = [][]byte{bytes.TrimPrefix(j.Bundles[0], []byte("@web1 ask who;"))}
		return runScript(ctx, j)
	}
}

func openSample(t *testing.T, dir string, placeholderGates bool) {
	f := &fleet{t: t, dir: filepath.Join(dir, "controller"), address: "127.0.0.1:0"}
	f.start()
	defer f.stop()
	f.do("recap", "web1").want(0, "TASK [cat /p/file]", "web1 : ok=4 changed=1")
	f.do("operator", "list").want(0, "ci publish")
	f.do("import", filepath.Join(dir, "gap.reports")).want(0, "2 reports from gap, 2 new")

	// Only the address differs from when the sample was made.
	h := f.newHost()
	gap := f.newHost()
	h.Dir = filepath.Join(dir, "web1")
	gap.Dir = filepath.Join(dir, "gap")
	identity := h.identity()
	token := must(api.ParseToken(string(must(os.ReadFile(filepath.Join(dir, "token")))(t))))(t)
	identity.URL = f.url()
	token.URL = f.url()
	check(t, os.WriteFile(h.path("identity"), must(wire.Encode(identity))(t), 0o600))
	status := decode[cycle.Status](h.do("status", "--json"))
	equal(t, "the host's state", status.Disabled.Reason+" "+string(status.Assignments[0].LastRun.State), "a sample held")
	h.do("enable").want(0)
	if placeholderGates {
		wantPlaceholderGates(f, h)
	}
	h.run().want(0, "<sample sample").without("cannot")
	equal(t, "the runs, with the spooled one", len(f.runs("web1")), 3)
	f.newHost().do("enroll", must(token.Text())(t), "--run").want(0, "<sample sample")
	gap.run().want(0, "<after>").without("<before>", "cannot")
	gap.apply(filepath.Join(dir, "releases.parcel")).want(0, "<before>")
	equal(t, "the next release", f.publish(site("say", "web1")).Release.Number, 3)

	restored := &fleet{t: t, dir: t.TempDir()}
	restored.do("restore", filepath.Join(dir, "backup")).want(0)
	equal(t, "the backup's releases", len(decode[operator.Releases](restored.do("releases", "--json")).Releases), 2)
}

func TestEveryRouteIsDocumented(t *testing.T) {
	t.Parallel()
	page := string(must(os.ReadFile(filepath.Join(top, "docs", "api.md")))(t))
	for _, route := range server.Routes() {
		row := "| " + route.Method + " " + strings.TrimSuffix(route.Path, "{$}") + " "
		if strings.HasPrefix(route.Path, operator.Prefix) {
			row += "| " + string(route.Caller) + " |"
		}
		if !strings.Contains(page, row) {
			t.Errorf("docs/api.md lacks %q", row)
		}
	}
	equal(t, "the routes on the page", len(regexp.MustCompile(`(?m)^\| [A-Z]+ /`).FindAllString(page, -1)), len(server.Routes()))
}

// top is the repository's folder, from this package's.
const top = "../.."
