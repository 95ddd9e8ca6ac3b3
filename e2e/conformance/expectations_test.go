package conformance

import (
	"os"
	"slices"
	"sync"
	"testing"

	"gopkg.in/yaml.v3"
)

// expectation is how a case should differ from its recording on enrolled hosts.
// The head of enrolled.yml describes the fields.
type expectation struct {
	Reason      string
	Keeps       []string
	Needs       *neededFlags
	Refused     string
	MayRefuse   string   `yaml:"may-refuse"`
	ControlHost string   `yaml:"control-host"`
	StateStays  bool     `yaml:"state-stays"`
	NotNeeded   []string `yaml:"not-needed"`
	Late        string
	Differences []difference
}

// neededFlags is a refusal of publish, and the flags that answer it.
type neededFlags struct{ Refusal, Flags string }

// difference is one change to the reference that a run is compared with.
type difference struct {
	In       []check
	Hosts    []string
	Was, Now string
}

func (e expectation) changes() changes {
	return changes{connection: !slices.Contains(e.Keeps, "connection"), playbookDir: !slices.Contains(e.Keeps, "playbook_dir")}
}

var readExpectations = sync.OnceValues(func() (map[string]expectation, error) {
	file, err := os.Open("../testdata/enrolled.yml")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	decoder := yaml.NewDecoder(file)
	decoder.KnownFields(true)
	var all map[string]expectation
	err = decoder.Decode(&all)
	return all, err
})

func expectations(t *testing.T) map[string]expectation {
	t.Helper()
	all, err := readExpectations()
	if err != nil {
		t.Fatalf("cannot read enrolled.yml: %v", err)
	}
	return all
}

func TestTheListsNameCasesAndGiveReasons(t *testing.T) {
	exists := map[string]bool{}
	for _, c := range cases(t, ".") {
		exists[c.name] = true
	}
	for _, name := range sample {
		if !exists[name] {
			t.Errorf("the sample names %s, which is no case", name)
		}
	}
	for name, e := range expectations(t) {
		if !exists[name] || e.Reason == "" {
			t.Errorf("enrolled.yml: %s is no case, or has no reason", name)
		}
		for _, d := range e.Differences {
			if len(d.In) == 0 || slices.ContainsFunc(d.In, func(in check) bool { return !slices.Contains(checksOfRuns, in) }) {
				t.Errorf("enrolled.yml: a difference of %s is in %v, and must be in some of %v", name, d.In, checksOfRuns)
			}
		}
		for _, kept := range e.Keeps {
			if kept != "connection" && kept != "playbook_dir" {
				t.Errorf("enrolled.yml: %s cannot keep %q", name, kept)
			}
		}
	}
	for f := range knownFailures(t) {
		if !exists[f.name] || !slices.Contains(checks, f.check) {
			t.Errorf("failing.txt: %s is no case, or %s is no check", f.name, f.check)
		}
	}
}
