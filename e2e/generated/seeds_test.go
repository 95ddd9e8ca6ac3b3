package generated

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"krikri/e2e/rig"
)

// defaultSeeds are run on enrolled hosts if no flag names others.
const defaultSeeds = "1-100"

func TestSeeds(t *testing.T) {
	seeds := cmp.Or(*oneSeed, *seedRange, defaultSeeds)
	if *caseFile != "" || (testing.Short() && seeds == defaultSeeds) {
		t.Skip("the seeds run without -case and -short")
	}
	trySeeds(t, parseSeeds(t, seeds), parseWays(t, *wayList))
}

func TestCase(t *testing.T) {
	if *caseFile == "" {
		t.Skip("give -case")
	}
	archive, err := txtar.ParseFile(*caseFile)
	if err != nil {
		t.Fatal(err)
	}
	c, err := ParseCase(archive)
	if err != nil {
		t.Fatal(err)
	}
	ways := parseWays(t, *wayList)
	verdict := NewBench(t, optionsFor(t, ways)).Try(c, ways...)
	if verdict.Unsound != "" {
		t.Errorf("local play is no reference: %s", verdict.Unsound)
	}
	if verdict.Refusal != "" {
		t.Logf("publish refused: %s", verdict.Refusal)
	}
	for _, failure := range verdict.Failures {
		report(t, c, failure)
	}
}

func parseSeeds(t *testing.T, list string) []uint64 {
	t.Helper()
	var seeds []uint64
	for part := range strings.SplitSeq(list, ",") {
		from, to, _ := strings.Cut(part, "-")
		first, firstErr := strconv.ParseUint(from, 10, 24)
		last, lastErr := strconv.ParseUint(cmp.Or(to, from), 10, 24)
		if firstErr != nil || lastErr != nil || last < first {
			t.Fatalf("cannot read the seeds %q: give numbers of up to 16 million, or ranges, such as 1-100,250", part)
		}
		for seed := first; seed <= last; seed++ {
			seeds = append(seeds, seed)
		}
	}
	return seeds
}

func parseWays(t *testing.T, list string) []Way {
	t.Helper()
	all := []Way{LivePlay, Rollout, LaterRun, Ansible}
	var ways []Way
	for name := range strings.SplitSeq(list, ",") {
		if !slices.Contains(all, Way(name)) {
			t.Fatalf("there is no way %q: give some of %v, with commas", name, all)
		}
		ways = append(ways, Way(name))
	}
	return ways
}

// optionsFor is benchOptions on a machine that has what the ways need.
func optionsFor(t *testing.T, ways []Way) Options {
	t.Helper()
	options := benchOptions(t)
	for _, way := range ways {
		if way == Ansible {
			options.AnsiblePlaybook = needAnsible(t)
		} else {
			rig.NeedMounts(t)
		}
	}
	return options
}

// eachSeed shares out seeds among the workers, each of which has a bench of its own.
func eachSeed(t *testing.T, options Options, seeds []uint64, try func(t *testing.T, b *Bench, seed uint64)) {
	queue := make(chan uint64, len(seeds))
	for _, seed := range seeds {
		queue <- seed
	}
	close(queue)
	var group sync.WaitGroup
	for worker := range max(1, *workers) {
		group.Go(func() {
			t.Run(fmt.Sprint("worker", worker), func(t *testing.T) {
				b := NewBench(t, options)
				for seed := range queue {
					try(t, b, seed)
				}
			})
		})
	}
	group.Wait()
}

// trySeeds runs every seed, reports the first failure of each kind, and ends with a summary.
func trySeeds(t *testing.T, seeds []uint64, ways []Way) {
	summary := NewSummary()
	began := time.Now()
	cpuBefore := cpuTime(t)
	eachSeed(t, optionsFor(t, ways), seeds, func(t *testing.T, b *Bench, seed uint64) {
		c := render(t, Generate(seed))
		verdict := b.Try(c, ways...)
		for _, failure := range summary.Add(seed, verdict) {
			if *shrink {
				small, itsFailure := shrunk(b, c, failure)
				report(t, small, itsFailure)
			} else {
				report(t, c, failure)
			}
		}
		if verdict.Unsound != "" && len(seeds) == 1 {
			t.Errorf("local play is no reference:\n%s\n%s", txtar.Format(c.Archive()), b.Reference(c).Output)
		}
	})
	cpu := (cpuTime(t) - cpuBefore) / time.Duration(len(seeds))
	t.Logf("%sThat took %v, and %v of CPU for a project.", summary, time.Since(began).Round(time.Second), cpu.Round(time.Millisecond))
	if !summary.Passed() {
		t.Error("projects have failed, or publish has refused over a tenth")
	}
}

// shrunk returns the smallest case found that fails in the same way and with the same symptom.
func shrunk(b *Bench, c Case, failure Failure) (Case, Failure) {
	budget := *tries
	if failure.Got.Hung {
		// Each case that still hangs costs a whole deadline.
		budget /= 5
	}
	Shrink(Generate(c.Seed), budget, func(smaller Case) bool {
		for _, again := range b.Try(smaller, failure.Way).Failures {
			if again.Way == failure.Way && again.Symptom == failure.Symptom {
				c = smaller
				failure = again
				return true
			}
		}
		return false
	})
	return c, failure
}

func report(t *testing.T, c Case, failure Failure) {
	t.Helper()
	archive := txtar.Format(failure.Archive(c))
	if *saveDir == "" {
		// The log's indentation would spoil the archive.
		fmt.Printf("======== seed %d, %s\n%s======== end\n", c.Seed, failure.Way, archive)
		t.Errorf("seed %d, %s: %s", c.Seed, failure.Way, failure.Symptom)
		return
	}
	path := filepath.Join(*saveDir, fmt.Sprintf("%s-%d.txtar", failure.Way, c.Seed))
	if err := os.MkdirAll(*saveDir, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, archive, 0o644); err != nil {
		t.Fatal(err)
	}
	t.Errorf("%s: %s", path, failure.Symptom)
}

// cpuTime returns what this process, and all processes that have ended below it, have used.
func cpuTime(t *testing.T) time.Duration {
	t.Helper()
	var total time.Duration
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		if err := syscall.Getrusage(who, &usage); err != nil {
			t.Fatal(err)
		}
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}
