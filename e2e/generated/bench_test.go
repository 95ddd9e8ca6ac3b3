package generated

import (
	"slices"
	"strings"
	"testing"
	"time"
)

var enrolledWays = []Way{Rollout, LaterRun, LivePlay}

// caseOf returns a case in which two hosts run some tasks.
func caseOf(t *testing.T, tasks ...*Task) Case {
	t.Helper()
	return render(t, &Project{Hosts: []*Host{{Name: "h1"}, {Name: "h2"}}, Plays: []*Play{{Pattern: "all", Tasks: tasks}}})
}

func recording(template string) *Task {
	return &Task{ID: 2, Action: &Record{Lines: []Line{{"own", template}}}}
}

func symptoms(v Verdict) []string {
	var all []string
	for _, failure := range v.Failures {
		all = append(all, string(failure.Way)+": "+failure.Symptom)
	}
	return all
}

func TestABenchJudgesCases(t *testing.T) {
	b := NewBench(t, optionsFor(t, enrolledWays))
	// Only an agent has $AGENT, and only the operator has the token.
	whereItRuns := func(command string) Case {
		c := caseOf(t, &Task{ID: 1, Action: &NameMachine{}, Register: "r"}, recording("{{ r.stdout }}"))
		c.Files["project/site.yml"] = strings.Replace(c.Files["project/site.yml"], "echo on-", command, 1)
		return c
	}
	differs := []string{"publish: own has another value", "play: own has another value"}
	for _, test := range []struct {
		name             string
		c                Case
		symptoms         []string
		refusal, unsound string
	}{
		{name: "agreement", c: whereItRuns("echo on-")},
		{name: "the operator's environment", c: whereItRuns("echo $" + operatorVariable + "-"), symptoms: differs},
		{name: "the project's folder", c: whereItRuns("ls {{ out_dir }}/../../fleet-*/case | wc -l; echo "), symptoms: differs},
		{
			name:     "a later run",
			c:        whereItRuns("test -z $AGENT || mkdir {{ out_dir }}/.$AGENT || echo again; echo "),
			symptoms: []string{"later: own has another value", "play: own has another value"},
		},
		{name: "a refusal", c: caseOf(t, &Task{ID: 1, Action: &Echo{"x"}, DelegateTo: "localhost"}), refusal: "localhost"},
		{name: "an undefined variable", c: caseOf(t, recording("{{ missing }}")), unsound: "'missing' is undefined"},
		{name: "no host left", c: caseOf(t, &Task{ID: 1, Action: &Fail{}}), unsound: "a whole batch fails"},
	} {
		v := b.Try(test.c, enrolledWays...)
		refusedRightly := strings.Contains(v.Refusal, test.refusal) && (v.Refusal == "") == (test.refusal == "")
		if !slices.Equal(symptoms(v), test.symptoms) || !refusedRightly || v.Unsound != test.unsound {
			t.Errorf("%s: got %+v", test.name, v)
		}
	}
}

func TestAHangIsAFailure(t *testing.T) {
	options := optionsFor(t, enrolledWays)
	options.Deadline = time.Second
	c := caseOf(t, &Task{ID: 1, Action: &NameMachine{}})
	c.Files["project/site.yml"] = strings.Replace(c.Files["project/site.yml"], "echo", "test -z $AGENT || sleep 5; echo", 1)
	v := NewBench(t, options).Try(c, enrolledWays...)
	if want := []string{"publish: hangs"}; !slices.Equal(symptoms(v), want) {
		t.Errorf("want %v, got %+v", want, v)
	}
}
