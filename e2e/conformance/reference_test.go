package conformance

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// reference is what a run on enrolled hosts is compared with.
type reference struct {
	t    *testing.T
	want answer
	// ofHosts holds the differences in single hosts' parts.
	ofHosts []difference
	// worded is set if the messages of failed tasks are not Ansible's.
	worded bool
}

// reference returns an answer with the differences that are expected in one check.
func (c recorded) reference(t *testing.T, in check, want answer) reference {
	t.Helper()
	r := reference{t: t, want: want}
	_, r.worded = listed(t, "worded-otherwise.txt")[c.name]
	for _, d := range expectations(t)[c.name].Differences {
		switch {
		case !slices.Contains(d.In, in):
		case d.Hosts != nil:
			r.ofHosts = append(r.ofHosts, d)
		default:
			r.mustHave(r.want.Stdout+r.want.State, d)
			r.want.Stdout = strings.ReplaceAll(r.want.Stdout, d.Was, d.Now)
			r.want.State = strings.ReplaceAll(r.want.State, d.Was, d.Now)
		}
	}
	r.want = r.comparable(r.want)
	return r
}

func (r reference) mustHave(text string, d difference) {
	r.t.Helper()
	if d.Was == "" || !strings.Contains(text, d.Was) {
		r.t.Fatalf("enrolled.yml replaces %q, which is not in the reference:\n%s", d.Was, text)
	}
}

func (r reference) comparable(a answer) answer {
	if r.worded {
		return a.withoutMessages()
	}
	return a
}

// whole compares all of an output.
func (r reference) whole(got answer) error { return sameOutcome(r.want, r.comparable(got)) }

func sameOutcome(want, got answer) error {
	if diff := cmp.Diff(want.outcome(), got.outcome()); diff != "" {
		return fmt.Errorf("the outcome differs (-want +got):\n%s\n%s%s", diff, got.Stdout, got.Stderr)
	}
	return nil
}

// byHost compares what each agent printed with its host's part, and the end state.
// The agent of a fleet's only host must print all of the reference.
func (r reference) byHost(got runs, state string) error {
	var faults []error
	for _, host := range slices.Sorted(maps.Keys(got)) {
		run := r.comparable(got[host])
		if len(got) == 1 && r.ofHosts == nil {
			run.State = state
			return sameOutcome(r.want, run)
		}
		steps := append(run.parts()[host], "rc "+strings.TrimSpace(run.RC))
		wantPart, gotPart := r.part(host), strings.Join(steps, "\n")
		// A host that a failure has kept from starting is held, or if it calls
		// only after the halt, is not offered the release.
		if r.want.RC != "0\n" && wantPart == "rc 0" && gotPart == "rc 4" {
			continue
		}
		if diff := cmp.Diff(wantPart, gotPart); diff != "" {
			faults = append(faults, fmt.Errorf("the part of %s differs (-want +got):\n%s\n%s%s", host, diff, run.Stdout, run.Stderr))
		}
	}
	return errors.Join(append(faults, r.localhost(got), sameState(r.want.State, state))...)
}

// localhost wants the plays on localhost to have been run by one of the agents.
func (r reference) localhost(got runs) error {
	want := r.want.parts()["localhost"]
	for _, run := range got {
		if slices.Equal(want, r.comparable(run).parts()["localhost"]) {
			return nil
		}
	}
	return fmt.Errorf("no agent has printed the part of localhost:\n%s", strings.Join(want, "\n"))
}

func sameState(want, got string) error {
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("the end state differs (-want +got):\n%s", diff)
	}
	return nil
}

// part returns a host's steps, one a line, and then the exit code of its agent.
func (r reference) part(host string) string {
	steps := r.want.parts()[host]
	text := strings.Join(append(steps, "rc "+r.exitCode(steps)), "\n")
	for _, d := range r.ofHosts {
		switch {
		case !slices.Contains(d.Hosts, host):
		case d.Was == "":
			text = d.Now
		default:
			r.mustHave(text, d)
			text = strings.ReplaceAll(text, d.Was, d.Now)
		}
	}
	return text
}

// exitCode returns what Ansible's would be for one host, from that host's line of the recap.
func (r reference) exitCode(steps []string) string {
	if r.want.RC == "0\n" || len(steps) == 0 {
		return "0"
	}
	switch recap := steps[len(steps)-1]; {
	case !strings.Contains(recap, "unreachable=0"):
		return "4"
	case !strings.Contains(recap, "failed=0"):
		return "2"
	}
	return "0"
}
