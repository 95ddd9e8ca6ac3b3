package gates

import (
	"fmt"
	"strings"
	"testing"

	"krikri/protocol/gate"
)

// ask has the members of some hosts ask a question at a position.
func (b *Batch) ask(hosts string, at int, question gate.Question) {
	for _, m := range b.Members {
		if strings.Contains(hosts, m.Host) {
			m.TakeQuestion(&gate.Request{At: gate.Position{at}, Question: question})
		}
	}
}

// wantAnswers settles a batch, and compares each answer's host and verdict.
func wantAnswers(t *testing.T, b *Batch, want string) []Answer {
	t.Helper()
	verdicts := map[gate.Verdict]string{gate.Go: "go", gate.Skip: "skip", gate.Fail: "fail", gate.EndPlay: "end-play", gate.EndRun: "end-run"}
	answers := b.Settle().Answers
	var got []string
	for _, answer := range answers {
		got = append(got, answer.Host+":"+verdicts[answer.Reply.Verdict])
	}
	if strings.Join(got, " ") != want {
		t.Fatalf("the answers are %v, want %s", got, want)
	}
	return answers
}

func threeHosts() *Batch { return NewBatch([]string{"a", "b", "c"}) }

func TestThoseWhoHaveComeLeastFarGoFirst(t *testing.T) {
	b := threeHosts()
	b.ask("a", 2, &gate.RunTask{})
	b.ask("b", 1, &gate.RunTask{})
	wantAnswers(t, b, "")
	b.ask("c", 1, &gate.RunTask{})
	wantAnswers(t, b, "b:go c:go")
	b.ask("bc", 2, &gate.RunTask{})
	wantAnswers(t, b, "a:go b:go c:go")
}

func TestForksAndThrottleBoundARound(t *testing.T) {
	b := threeHosts()
	b.Forks = 2
	b.ask("abc", 1, &gate.RunTask{})
	wantAnswers(t, b, "a:go b:go")
	b.ask("b", 2, &gate.RunTask{Throttle: 1})
	wantAnswers(t, b, "c:go")
	b.ask("ac", 2, &gate.RunTask{Throttle: 1})
	wantAnswers(t, b, "a:go")
}

func TestOnlyTheHostThatRunsForAllSpeaksForAll(t *testing.T) {
	b := threeHosts()
	effect := &gate.Effect{Values: set("token")}
	b.ask("abc", 1, &gate.RunTask{Once: true})
	wantAnswers(t, b, "a:go")
	b.Members[0].TakeOutcome(&gate.Outcome{ForAll: effect})
	b.ask("a", 2, &gate.RunTask{})
	for _, answer := range wantAnswers(t, b, "b:skip c:skip") {
		if answer.Reply.Effects[0] != effect {
			t.Errorf("%s lacks the result", answer.Host)
		}
	}
	b.ask("bc", 2, &gate.RunTask{})
	wantAnswers(t, b, "a:go b:go c:go")
	b.Members[1].TakeOutcome(&gate.Outcome{ForAll: &gate.Effect{EndPlay: true}})
	b.ask("abc", 3, &gate.RunTask{})
	wantAnswers(t, b, "a:go b:go c:go")
}

func TestAFatalFailureFailsTheOthers(t *testing.T) {
	b := threeHosts()
	b.Members[1].TakeOutcome(&gate.Outcome{Fatal: true, Failed: true})
	b.ask("abc", 1, &gate.RunTask{})
	wantAnswers(t, b, "a:fail c:fail")
}

func TestTooManyFailuresAbortTheBatch(t *testing.T) {
	b := threeHosts()
	b.Tolerated = Tolerated(34, 3)
	b.ask("a", 1, &gate.LeavePlay{Failed: true})
	b.ask("bc", 1, &gate.RunTask{})
	wantAnswers(t, b, "b:go c:go")
	b.ask("b", 2, &gate.LeavePlay{Failed: true})
	b.ask("c", 2, &gate.RunTask{})
	wantAnswers(t, b, "c:end-run")
}

func TestEqualIncludesGetEqualRanks(t *testing.T) {
	b := threeHosts()
	b.ask("a", 1, &gate.RankIncludes{Keys: []string{"x", "x"}})
	b.ask("b", 1, &gate.RankIncludes{Keys: []string{"y", "x"}})
	b.ask("c", 2, &gate.RunTask{})
	answers := wantAnswers(t, b, "a:go b:go")
	if got := fmt.Sprint(answers[0].Reply.Ranks, answers[1].Reply.Ranks); got != "[0 1] [2 0]" {
		t.Errorf("the ranks are %s", got)
	}
}

func TestAPinnedHostKeepsItsFork(t *testing.T) {
	for pinned, next := range map[bool]string{false: "b:go", true: ""} {
		b := threeHosts()
		b.Free, b.Pinned, b.Forks = true, pinned, 1
		b.ask("abc", 1, &gate.RunTask{})
		wantAnswers(t, b, "a:go")
		b.Members[0].Phase = Busy
		wantAnswers(t, b, next)
	}
}
