package generated

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Summary groups the verdicts of many seeds. Several goroutines may add to it.
type Summary struct {
	mu                          sync.Mutex
	projects, refused, failed   int
	unsound, refusals, failures seedsByCause
}

type seedsByCause map[string][]uint64

// NewSummary returns an empty summary.
func NewSummary() *Summary {
	return &Summary{unsound: seedsByCause{}, refusals: seedsByCause{}, failures: seedsByCause{}}
}

// Add counts a verdict. It returns those of its failures that are the first with their way and symptom.
func (s *Summary) Add(seed uint64, v Verdict) (first []Failure) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.projects++
	if v.Unsound != "" {
		s.unsound[v.Unsound] = append(s.unsound[v.Unsound], seed)
	}
	if v.Refusal != "" {
		s.refused++
		s.refusals[v.Refusal] = append(s.refusals[v.Refusal], seed)
	}
	if v.Unsound != "" || len(v.Failures) > 0 {
		s.failed++
	}
	for _, failure := range v.Failures {
		cause := fmt.Sprintf("%s: %s", failure.Way, failure.Symptom)
		if s.failures[cause] == nil {
			first = append(first, failure)
		}
		s.failures[cause] = append(s.failures[cause], seed)
	}
	return first
}

// Passed reports whether no project has failed, and publish has refused at most a tenth of them.
func (s *Summary) Passed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failed == 0 && s.refused <= max(1, s.projects/10)
}

func (s *Summary) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	head := fmt.Sprintf("%d projects: %d failed, and publish refused %d\n", s.projects, s.failed, s.refused)
	return head + s.unsound.table("Local play is no reference") + s.refusals.table("Refusals") + s.failures.table("Failures")
}

// table lists the causes, the commonest first, each with its first few seeds.
func (causes seedsByCause) table(title string) string {
	if len(causes) == 0 {
		return ""
	}
	commonestFirst := func(a, b string) int { return cmp.Or(len(causes[b])-len(causes[a]), cmp.Compare(a, b)) }
	var table strings.Builder
	table.WriteString(title + ":\n")
	for _, cause := range slices.SortedFunc(maps.Keys(causes), commonestFirst) {
		seeds := slices.Sorted(slices.Values(causes[cause]))
		fmt.Fprintf(&table, "%6d  %s  %v\n", len(seeds), cause, seeds[:min(len(seeds), 8)])
	}
	return table.String()
}
