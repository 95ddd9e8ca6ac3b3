package generated

import (
	"flag"
	"os"
	"os/exec"
	"testing"
	"time"

	"krikri/e2e/rig"
)

var (
	oneSeed   = flag.String("seed", "", "run the project of seed `N`")
	seedRange = flag.String("seeds", "", "run the projects of these `SEEDS`, such as 1-100,250")
	caseFile  = flag.String("case", "", "run the case in this txtar `FILE`")
	wayList   = flag.String("ways", "play,publish,later", "the `WAYS` to compare with local play: play, publish, later, ansible")
	shrink    = flag.Bool("shrink", true, "shrink the first failure of each kind")
	tries     = flag.Int("tries", 60, "how many smaller cases to try for one failure")
	saveDir   = flag.String("save", "", "write failing cases to this `FOLDER`, and do not print them")
	keep      = flag.Bool("keep", false, "keep the projects and the fleet's state")
	workers   = flag.Int("workers", 3, "how many fleets run at once")
	deadline  = flag.Duration("deadline", 20*time.Second, "after how long a run on enrolled hosts counts as hung")
)

var programs rig.Programs

func TestMain(m *testing.M) { rig.Main(m, &programs) }

// benchOptions returns the options that the flags ask for. The files lie in memory, so that no run waits for the disk.
func benchOptions(t *testing.T) Options {
	t.Helper()
	dir, err := os.MkdirTemp("/dev/shm", "krikri-generated-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if *keep {
			t.Logf("the files are in %s", dir)
			return
		}
		_ = os.RemoveAll(dir)
	})
	return Options{Programs: programs, Deadline: *deadline, Dir: dir, Keep: *keep}
}

// needAnsible returns the path of ansible-playbook. Without it the test is skipped, or fails if CI is set.
func needAnsible(t *testing.T) string {
	t.Helper()
	path, err := exec.LookPath("ansible-playbook")
	switch {
	case err == nil:
	case os.Getenv("CI") != "":
		t.Fatal(err)
	default:
		t.Skip(err)
	}
	return path
}

func render(t *testing.T, p *Project) Case {
	t.Helper()
	c, err := Render(p)
	if err != nil {
		t.Fatal(err)
	}
	return c
}
