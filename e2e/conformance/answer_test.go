package conformance

import (
	"regexp"
	"strings"
)

// answer is what a run left: its exit code, both streams and the output of state.sh.
type answer struct{ RC, Stdout, Stderr, State string }

var volatile = []struct {
	pattern *regexp.Regexp
	mask    string
}{
	{regexp.MustCompile(`"(start|end|stop|delta)": "[-\d:. ]+"`), `"$1": "<time>"`},
	{regexp.MustCompile(`[^\s"']*/\.ansible/tmp/[^\s"']*`), "<tmp>"},
	{regexp.MustCompile(`\bj\d{6,}\.\d+\b`), "<job>"},
	{regexp.MustCompile(`An? '(when|until)' expression failed: `), ""}, // Krikri adds these, as ansible-core 2.21 does
}

// masked returns text without what differs from run to run, as the recordings have it.
func masked(text string) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	for _, v := range volatile {
		text = v.pattern.ReplaceAllString(text, v.mask)
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text
}

var status = regexp.MustCompile(`^((PLAY|TASK|RUNNING HANDLER|NO MORE HOSTS|FAILED - RETRYING|ASYNC (OK|FAILED)|\.\.\.ignoring)|(ok|changed|skipping|included|failed|fatal): |\S+\s+: ok=)`)

var message = regexp.MustCompile(`"msg": "(\\.|[^"\\])*"`)

// withoutMessages returns the answer without the reasons that failed tasks give.
func (a answer) withoutMessages() answer {
	lines := strings.Split(a.Stdout, "\n")
	for i, line := range lines {
		if isFailure(line) {
			lines[i], _, _ = strings.Cut(line, " => ")
		}
	}
	a.Stdout = strings.Join(lines, "\n")
	return a
}

func isFailure(line string) bool {
	return strings.HasPrefix(line, "fatal: ") || strings.HasPrefix(line, "failed: ")
}

// steps returns the banners, the statuses with their debug output or their
// failure's message, and the recap. It leaves out warnings, diffs and places.
func (a answer) steps() []string {
	var steps []string
	inPayload := false
	for line := range strings.SplitSeq(a.Stdout, "\n") {
		switch {
		case isFailure(line):
			head, result, _ := strings.Cut(line, " => ")
			steps = append(steps, strings.TrimSpace(head+" "+message.FindString(result)))
		case inPayload:
			steps[len(steps)-1] += "\n" + line
			inPayload = line != "}"
		case status.MatchString(line):
			steps = append(steps, strings.TrimRight(line, "* "))
			inPayload = strings.HasSuffix(line, "=> {")
		}
	}
	return steps
}

// outcome is what happened: the steps, the exit code and the end state.
func (a answer) outcome() []string {
	steps := a.steps()
	if steps == nil && a.RC == "0\n" { // a listing, not a run
		steps = []string{a.Stdout}
	}
	return append(steps, "rc "+a.RC, a.State)
}
