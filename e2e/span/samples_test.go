package span

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"krikri/e2e/rig"
	"krikri/protocol/api"
	"krikri/protocol/wire"
)

var sampleName = flag.String("write-sample", "", "store a rollout in today's formats in this new `folder` of testdata/rollouts")

const samplesFolder = "testdata/rollouts"

var sampleHosts = []string{"lb", "web1", "web2", "web3"}

// sampleProject uses every kind of gate. A host stays in the task "stall" until the file "go" exists.
const sampleProject = `
-- inventory --
lb
[web]
web1 number=1
web2 number=2
web3 number=3
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - shell: echo $AGENT draws >> $FLEET/log; echo drawn-by-$AGENT
      run_once: true
      register: ticket
    - set_fact: {port: "{{ 8000 + number | default(0) }}"}
    - group_by: {key: "tier_{{ group_names[0] }}"}
- hosts: web
  gather_facts: false
  serial: 2
  any_errors_fatal: true
  tasks:
    - set_fact: {drained: true}
      delegate_to: lb
      delegate_facts: true
    - name: stall
      wait_for: {path: $FLEET/go, timeout: 100}
    - shell: echo $AGENT enables {{ inventory_hostname }} {{ ticket.stdout }} {{ hostvars.web2.port }} {{ groups.tier_web | length }} >> $FLEET/log
      delegate_to: lb
      throttle: 1
`

// writeSample leaves in dir a controller and four agents that were stopped in the
// middle of a rollout: web1 and web2 in a task of the first batch, web3 waiting for
// the next batch, and lb waiting to serve them.
func writeSample(t *testing.T, dir string) {
	f := rig.NewFleet(t, programs)
	f.Write(sampleProject)
	f.Enrol(sampleHosts...)
	publish(f, "--wait-for", "800000h", "--every", "1ms").Expect(0)
	runs := f.RunAll(sampleHosts...)
	runs["web1"].AwaitOutput("TASK [stall]")
	runs["web2"].AwaitOutput("TASK [stall]")
	// The commands take long enough for the last requests to reach the gates.
	for range 20 {
		f.Controller("hosts").Expect(0)
	}
	f.Server.Kill()
	for _, run := range runs {
		mustSucceed(t, run.Process.Signal(syscall.SIGTERM))
		run.Wait()
	}
	// Opening and closing the store folds its write-ahead log into the database.
	f.Controller("hosts").Expect(0)
	mustSucceed(t, os.RemoveAll(filepath.Join(f.State("controller"), "control")))
	mustSucceed(t, os.CopyFS(dir, os.DirFS(f.State(""))))
}

// A sample is never changed. When a format is, another is added beside it.
func TestAStoredRolloutGoesOn(t *testing.T) {
	t.Parallel()
	if *sampleName != "" {
		writeSample(t, filepath.Join(samplesFolder, *sampleName))
	}
	samples, _ := filepath.Glob(samplesFolder + "/[0-9]*")
	if len(samples) == 0 {
		t.Fatal("there is no sample")
	}
	for _, sample := range samples {
		t.Run(filepath.Base(sample), func(t *testing.T) {
			f := openSample(t, sample)
			touch(t, f, "go")
			// The gates still hold a request of lb's stopped run, and a task that is handed to
			// that run is lost. So lb begins its new run before the others go on.
			delegate := f.Agent("lb", "run")
			delegate.AwaitOutput("TASK [group_by]")
			for _, run := range f.RunAll("web1", "web2", "web3") {
				run.Expect(0)
			}
			delegate.Expect(0)
			lines := strings.Split(strings.TrimSpace(f.Read("log")), "\n")
			want := []string{
				"lb enables web1 drawn-by-lb 8002 3",
				"lb enables web2 drawn-by-lb 8002 3",
				"lb enables web3 drawn-by-lb 8002 3",
			}
			if !slices.Equal(lines, want) {
				t.Errorf("the log has %q, want %q", lines, want)
			}
		})
	}
}

// openSample serves a copy of a sample. Only the address differs from when it was made.
func openSample(t *testing.T, sample string) *rig.Fleet {
	f := rig.NewFleet(t, programs)
	f.Server.Kill()
	mustSucceed(t, os.RemoveAll(f.State("")))
	mustSucceed(t, os.CopyFS(f.State(""), os.DirFS(sample)))
	f.Serve()
	for _, host := range sampleHosts {
		path := filepath.Join(f.State(host), "identity")
		data, err := os.ReadFile(path)
		mustSucceed(t, err)
		var identity api.Identity
		mustSucceed(t, wire.Decode(data, &identity))
		identity.URL = f.URL()
		data, err = wire.Encode(&identity)
		mustSucceed(t, err)
		mustSucceed(t, os.WriteFile(path, data, 0o600))
	}
	return f
}

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
