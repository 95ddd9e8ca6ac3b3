package generated

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"
)

// failureFolder holds the files of an archive that describe a failure.
const failureFolder = "failure/"

// Failure says how one way differs from the reference.
type Failure struct {
	Way Way
	// Symptom is the same for failures that look alike.
	Symptom   string
	Want, Got Outcome
}

// Verdict is what the ways have shown of a case.
type Verdict struct {
	// Unsound says why the case has no one right outcome, if so. No way has then been run.
	Unsound string
	// Refusal is the cause for which publish refused, if it did.
	Refusal  string
	Failures []Failure
}

// unsoundness says why an outcome cannot serve as the reference, or returns "" if it can.
func unsoundness(reference Outcome) string {
	if message := unplannedError(reference.Output); message != "" {
		return message
	}
	if reference.Hung || reference.Code != 0 && reference.Code != 2 {
		return fmt.Sprint("exit code ", reference.Code)
	}
	for section := range strings.SplitSeq(reference.Output, "\nTASK [") {
		hasFailed := strings.Contains(section, "\nfatal: ")
		if hasFailed && !strings.Contains(section, "\nskipping: ") && strings.HasPrefix(section, fatalTask) {
			return "a whole batch fails"
		}
	}
	return ""
}

var (
	failedTask = regexp.MustCompile(`(?m)^(?:fatal|failed): .*$`)
	message    = regexp.MustCompile(`"(?:msg|censored)": "((?:[^"\\]|\\.)*)"`)
	// reportedFailure matches a failure in the recap of publish --wait.
	reportedFailure = regexp.MustCompile(`(?m)^FAILED \[.*\btask \d+\].*\n +on .*\n +(.*)$`)
	errorLine       = regexp.MustCompile(`(?m)^\[ERROR\]: (.*)$`)
	// wrappers matches what a message says of the task and its option, before the cause.
	wrappers = regexp.MustCompile(`(?:Task failed|Finalization of task args for \S+ failed|Error while resolving value for \S+|Error while evaluating conditional): `)
	// particular matches what differs between two messages with one cause.
	particular = regexp.MustCompile(`/[^\s"':]+|\b(?:h|v|p|task )?\d+\b`)
)

// unplannedError returns the message of the first task that failed and was not meant to.
func unplannedError(output string) string {
	for _, line := range failedTask.FindAllString(output, -1) {
		if strings.Contains(line, planned) {
			continue
		}
		if found := message.FindStringSubmatch(line); found != nil {
			line = found[1]
		}
		return generalised(line)
	}
	if found := reportedFailure.FindStringSubmatch(output); found != nil {
		return generalised(found[1])
	}
	return ""
}

// generalised returns a message without what differs between two failures with one cause.
func generalised(message string) string {
	message = wrappers.ReplaceAllString(strings.ReplaceAll(message, `\"`, `"`), "")
	// The first sentence has the cause, and the others the cure.
	cause, _, _ := strings.Cut(particular.ReplaceAllString(message, "_"), ". ")
	return cause
}

// refusal returns the cause that publish has given for making no release, or "" if there is none.
func refusal(o Outcome) string {
	found := errorLine.FindStringSubmatch(o.Output)
	if !o.Unpublished || o.Hung || o.Code == 0 || found == nil {
		return ""
	}
	return generalised(found[1])
}

// judge returns how a way's outcome differs from the reference, or nil if it does not.
func judge(way Way, want, got Outcome) *Failure {
	if way == LaterRun {
		want.Records = repeatable(want.Records)
		got.Records = repeatable(got.Records)
	}
	if !got.Hung && got.Code == want.Code && maps.Equal(got.Records, want.Records) {
		return nil
	}
	return &Failure{Way: way, Symptom: symptom(want, got), Want: want, Got: got}
}

func repeatable(records map[string]string) map[string]string {
	records = maps.Clone(records)
	maps.DeleteFunc(records, func(name, _ string) bool { return strings.HasSuffix(name, firstRunOnly) })
	return records
}

func symptom(want, got Outcome) string {
	if got.Hung {
		return "hangs"
	}
	if message := unplannedError(got.Output); message != "" {
		return "a task fails: " + message
	}
	names := differingRecords(want, got)
	for _, name := range names {
		if want.Records[name] != "" && got.Records[name] != "" {
			return lineSymptom(want.Records[name], got.Records[name])
		}
	}
	switch {
	case len(names) == 0:
		return fmt.Sprintf("exit code %d for %d", got.Code, want.Code)
	case got.Records[names[0]] == "":
		return "a record is missing"
	default:
		return "a record is too many"
	}
}

// lineSymptom describes the first line in which two records differ.
func lineSymptom(want, got string) string {
	gotLines := strings.Split(got, "\n")
	for i, wanted := range strings.Split(want, "\n") {
		if i >= len(gotLines) {
			break
		}
		if gotLines[i] == wanted {
			continue
		}
		label, _, _ := strings.Cut(wanted, ": ")
		if strings.HasPrefix(label, "hostvars") {
			label = "hostvars"
		}
		more := func(part string) int { return strings.Count(gotLines[i], part) - strings.Count(wanted, part) }
		switch {
		case more("{{") > 0:
			return label + " gives a template's text"
		case more("none")+more("absent")+more("False") > 0:
			return label + " lacks a value"
		case more("none")+more("absent")+more("False") < 0:
			return label + " has a value that it should lack"
		default:
			return label + " has another value"
		}
	}
	return "a record has another length"
}

func differingRecords(want, got Outcome) []string {
	all := map[string]string{}
	maps.Copy(all, want.Records)
	maps.Copy(all, got.Records)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return want.Records[name] == got.Records[name] })
}

// Archive returns a case with its failure: the records that differ, and the way's output.
func (f Failure) Archive(c Case) *txtar.Archive {
	archive := c.Archive()
	archive.Comment = fmt.Appendf(archive.Comment, "way: %s\nsymptom: %s\n", f.Way, f.Symptom)
	add := func(name, content string) {
		if content != "" {
			archive.Files = append(archive.Files, txtar.File{Name: failureFolder + name, Data: []byte(content)})
		}
	}
	for _, name := range differingRecords(f.Want, f.Got) {
		add("want/"+name, f.Want.Records[name])
		add("got/"+name, f.Got.Records[name])
	}
	add("output", f.Got.Output)
	return archive
}
