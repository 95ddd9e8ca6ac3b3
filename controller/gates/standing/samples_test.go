package standing

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Each folder of testdata/formats holds the documents that one version stored for
// the rollout of the same number in e2e/span/testdata/rollouts, unsealed.
func TestStoredSamplesLoseNothing(t *testing.T) {
	samples, _ := filepath.Glob("testdata/formats/[0-9]*")
	if len(samples) == 0 {
		t.Fatal("there is no sample")
	}
	for _, sample := range samples {
		plan, parts := readSample(t, sample)
		machine, err := Open(plan)
		if err != nil {
			t.Fatal(err)
		}
		if err := machine.Load(parts); err != nil {
			t.Fatal(err)
		}
		m := machine
		if again, _ := PlanFormat.Marshal(m.plan); !bytes.Equal(again, plan) {
			t.Errorf("%s: the plan has changed by being read", sample)
		}
		if again, _ := commonFormat.Marshal(m.common); !bytes.Equal(again, parts[""]) {
			t.Errorf("%s: the common state has changed by being read", sample)
		}
		for name, h := range m.hosts {
			if again, _ := hostFormat.Marshal(&h.record); !bytes.Equal(again, parts[name]) {
				t.Errorf("%s: the state of %s has changed by being read", sample, name)
			}
		}
	}
}

func readSample(t *testing.T, folder string) (plan []byte, parts Parts) {
	t.Helper()
	read := func(path string) []byte {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	parts = Parts{"": read(filepath.Join(folder, "gate-state"))}
	files, _ := filepath.Glob(filepath.Join(folder, "gate-host.*"))
	for _, file := range files {
		parts[strings.TrimPrefix(filepath.Ext(file), ".")] = read(file)
	}
	return read(filepath.Join(folder, "gate-plan")), parts
}
