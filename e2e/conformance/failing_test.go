package conformance

import (
	"strings"
	"testing"
)

// check is one thing that is judged of a case. The package comment describes each.
type check string

const (
	checkLocal     check = "local"
	checkPlay      check = "play"
	checkRefusal   check = "refusal"
	checkPublish   check = "publish"
	checkSecondRun check = "second-run"
	checkReads     check = "reads"
)

var (
	checks       = []check{checkLocal, checkPlay, checkRefusal, checkPublish, checkSecondRun, checkReads}
	checksOfRuns = []check{checkPlay, checkPublish, checkSecondRun}
)

// failure is a check that a case is known to fail.
type failure struct {
	name  string
	check check
}

// knownFailures returns the cause of each failure in failing.txt.
func knownFailures(t *testing.T) map[failure]string {
	t.Helper()
	causes := map[failure]string{}
	for head, cause := range listed(t, "failing.txt") {
		words := strings.Fields(head)
		for _, word := range words[1:] {
			causes[failure{words[0], check(word)}] = cause
		}
	}
	return causes
}

// conclude fails the test if a check found a fault that is not listed, or did not find one that is.
func (c recorded) conclude(t *testing.T, what check, fault error) {
	t.Helper()
	cause, known := knownFailures(t)[failure{c.name, what}]
	switch {
	case fault != nil && !known:
		t.Errorf("%s: %v", what, fault)
	case fault != nil:
		t.Logf("%s fails as listed, because %s: %v", what, cause, fault)
	case known:
		t.Errorf("%s does not fail, so take it out of failing.txt, which says: %s", what, cause)
	}
}
