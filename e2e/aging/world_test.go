package aging

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"krikri/e2e/rig"
	"krikri/protocol/operator"
)

// The log names these in the place of a host, for what no task does.
const (
	byOperator = "operator"
	byWorld    = "world"
)

// A world is one seed's fleet, with all that happens to it.
type world struct {
	*rig.Fleet
	project
	t      *testing.T
	random *rand.Rand
	// serving is set while the controller is up, and builds counts the files and releases that were made.
	serving bool
	builds  int
	// output holds what the agents have printed in each run that failed or warned.
	output string
}

func newWorld(t *testing.T, seed uint64) *world {
	random := rand.New(rand.NewPCG(seed, 0))
	w := &world{Fleet: rig.NewFleet(t, programs), project: newProject(random), t: t, random: random, serving: true}
	rig.WriteFiles(t, w.Project, map[string]string{"site.yml": w.playbook(), "inventory": strings.Join(w.hosts, "\n")})
	w.write("tools", tools)
	w.offer("conf", "good")
	w.offer("app", "good")
	w.Enrol(w.hosts...)
	return w
}

func (w *world) percent(share int) bool { return w.random.IntN(100) < share }

func (w *world) write(name, text string) { rig.WriteFiles(w.t, w.Dir, map[string]string{name: text}) }

func (w *world) remove(pattern string) {
	paths, _ := filepath.Glob(filepath.Join(w.Dir, pattern)) // the patterns are well formed
	for _, path := range paths {
		if err := os.Remove(path); err != nil {
			w.t.Fatal(err)
		}
	}
}

func (w *world) log(words ...string) {
	file, err := os.OpenFile(filepath.Join(w.Dir, "log"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		w.t.Fatal(err)
	}
	defer file.Close()
	if _, err := fmt.Fprintln(file, strings.Join(words, " ")); err != nil {
		w.t.Fatal(err)
	}
}

// offer gives the hosts a new configuration or build to take, which is good or bad.
func (w *world) offer(name, quality string) {
	w.builds++
	w.write(name, fmt.Sprint(quality, w.builds))
	w.log(byWorld, name, quality)
}

func (w *world) operate(args ...string) rig.Result {
	w.log(append([]string{byOperator}, args...)...)
	return w.Controller(args...).Wait()
}

func (w *world) publish(flags ...string) {
	w.builds++
	args := []string{"publish", "-i", "inventory", "site.yml", "--wait-for", "1s", "-e", fmt.Sprint("version=v", w.builds)}
	if r := w.operate(append(args, flags...)...); r.Code != 0 {
		w.t.Fatalf("cannot publish: %s", r)
	}
}

func (w *world) setServing(isWanted bool) {
	if isWanted && !w.serving {
		w.Serve()
	} else if !isWanted && w.serving {
		w.Server.Kill()
		w.log(byWorld, "controller away")
	}
	w.serving = isWanted
}

// endFaults takes away what makes a host's tasks fail, and what would kill its agent.
func (w *world) endFaults() {
	w.remove("*/fail-*")
	w.remove("*/kill-*")
}

// disturb makes the bad luck of one round.
func (w *world) disturb() {
	w.endFaults()
	w.setServing(!w.percent(15))
	for _, name := range []string{"conf", "app"} {
		if w.percent(45) {
			w.offer(name, pick(w.random, "good", "good", "bad"))
		}
	}
	if w.percent(35) {
		w.remove("migrated")
	}
	for _, host := range w.hosts {
		switch chance := w.random.IntN(100); {
		case chance < 12:
			w.remove(host + "/conf")
		case chance < 22:
			w.write(host+"/fail-"+pick(w.random, "start", "between", "handler", "deploy"), "")
		case chance < 36:
			w.write(host+"/kill-"+pick(w.random, places...), "")
		}
	}
}

// steer is what the operator does before one round. A command that has nothing to act on may fail.
func (w *world) steer() {
	switch chance := w.random.IntN(100); {
	case chance < 12:
		w.publish()
	case chance < 20:
		w.publish("--limit", pick(w.random, w.hosts...))
	case chance < 28:
		w.publish("--waves", "1,100%")
	case chance < 34:
		w.operate("halt", w.newestRelease())
	case chance < 46:
		w.operate("resume", w.newestRelease())
	case chance < 54:
		w.operate("rollback", w.newestRelease())
	}
}

// ask returns what a command prints as JSON.
func ask[T any](w *world, command string) (answer T) {
	if err := json.Unmarshal([]byte(w.Controller(command, "--json").Expect(0).Stdout), &answer); err != nil {
		w.t.Fatal(err)
	}
	return answer
}

func (w *world) newestRelease() string {
	return fmt.Sprint(ask[operator.Releases](w, "releases").Releases[0].Number)
}

// present returns the hosts that are not away in one round.
func (w *world) present() []string {
	return slices.DeleteFunc(slices.Clone(w.hosts), func(string) bool { return w.percent(15) })
}

// run has some hosts run together, and returns how each stands afterwards.
func (w *world) run(hosts []string) []operator.Host {
	w.log(append([]string{byWorld, "round"}, hosts...)...)
	before := len(w.Read("log"))
	runs := map[string]*rig.Process{}
	for _, i := range w.random.Perm(len(hosts)) {
		w.write(hosts[i]+"/pid", "")
		runs[hosts[i]] = w.Agent(hosts[i], "run")
		w.write(hosts[i]+"/pid", fmt.Sprint(runs[hosts[i]].Process.Pid))
	}
	for _, host := range hosts {
		r := runs[host].Wait()
		if r.Code != 0 || r.Stderr != "" {
			w.output += fmt.Sprintf("Before line %d, %s: %s\n", strings.Count(w.Read("log"), "\n")+1, host, r)
		}
		w.log(host, "exit", fmt.Sprint(r.Code))
	}
	shown := ask[operator.Hosts](w, "hosts").Hosts
	w.checkShown(shown, hosts, w.Read("log")[before:])
	return shown
}

func isConverged(host operator.Host) bool {
	return host.State == operator.Converged || host.State == operator.Changed
}

// checkShown wants no host to be shown as converged that has just run, and has not come to the end.
func (w *world) checkShown(shown []operator.Host, ran []string, log string) {
	for _, host := range shown {
		couldTell := w.serving && slices.Contains(ran, host.Name) && !strings.Contains(log, host.Name+" killed")
		if couldTell && isConverged(host) && !strings.Contains(log, host.Name+" done") {
			w.t.Errorf("%s is shown as %s, and has not run its whole playbook", host.Name, host.State)
		}
	}
}

// settle has all hosts run until they have converged, at most a few times, and reports whether they have.
func (w *world) settle() (shown []operator.Host, hasConverged bool) {
	const rounds = 4
	for range rounds {
		shown = w.run(w.hosts)
		if !slices.ContainsFunc(shown, func(host operator.Host) bool { return !isConverged(host) }) {
			return shown, true
		}
	}
	return shown, false
}

// heal ends the faults, and wants the fleet to converge: by itself, or after it has shown why it cannot.
func (w *world) heal() {
	w.endFaults()
	w.setServing(true)
	w.offer("conf", "good")
	w.offer("app", "good")
	shown, hasConverged := w.settle()
	// A run that was killed before a halt fails only when it goes on, which can halt its wave anew.
	for resumes := 0; !hasConverged; resumes++ {
		if resumes == 2 {
			w.t.Fatalf("the fleet does not converge after resume: %+v", shown)
		}
		w.resumeHalted(shown)
		shown, hasConverged = w.settle()
	}
	// Hosts that --limit has kept apart learn of each other's migrations once they share a release.
	w.publish()
	if shown, hasConverged = w.settle(); !hasConverged {
		w.t.Fatalf("the fleet does not converge on a new release: %+v", shown)
	}
	w.run(w.hosts)
	for _, host := range w.hosts {
		for _, name := range []string{"conf", "app"} {
			if got, want := w.Read(host+"/"+name), w.Read(name); got != want {
				w.t.Errorf("the %s of %s is %q, want %q", name, host, got, want)
			}
		}
	}
}

func (w *world) resumeHalted(shown []operator.Host) {
	isHalted := map[uint64]bool{}
	for _, release := range ask[operator.Releases](w, "releases").Releases {
		isHalted[release.Number] = release.Halted != ""
	}
	resumed := map[uint64]bool{}
	for _, host := range shown {
		standing := host.Assignments[0]
		isExplained := isHalted[standing.Release] || (host.State == operator.Held && standing.Reason != "")
		if !isConverged(host) && !isExplained {
			w.t.Errorf("%s is %s, and no halt says why", host.Name, host.State)
		}
		if !isConverged(host) && !resumed[standing.Release] {
			resumed[standing.Release] = true
			w.operate("resume", fmt.Sprint(standing.Release))
		}
	}
}
