package packages

import (
	"slices"
	"strings"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

type debconfParams struct {
	Name     string    `arg:"name,required" aliases:"pkg" doc:"The package."`
	Question *string   `arg:"question" aliases:"selection,setting" doc:"The question to answer; without one the answers are returned."`
	Type     string    `arg:"vtype" choices:"boolean,error,multiselect,note,password,seen,select,string,text,title" doc:"The question's type."`
	Value    sdk.Value `arg:"value" aliases:"answer" doc:"The answer; for multiselect, also a list."`
	Unseen   bool      `arg:"unseen" default:"false" doc:"Do not mark the question as seen."`
}

func debconfModule(root machine.Root) *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "ansible.builtin.debconf", Doc: "Reads or presets the answers to a Debian package's questions.", Check: true, Diff: true,
		Rules: sdk.Rules{RequiredTogether: [][]string{{"question", "vtype", "value"}}},
	}, func(t *sdk.Task, p *debconfParams) (*sdk.Result, error) {
		out, err := runDebconf(t, t.Query, "", "debconf-show", p.Name)
		if err != nil {
			return nil, err
		}
		answers := sdk.NewDict()
		for line := range strings.Lines(out.Stdout) {
			question, answer, _ := strings.Cut(line, ":")
			answers.Set(strings.Trim(question, "* "), sdk.Str(strings.TrimSpace(answer)))
		}
		if p.Question != nil && p.Value == nil {
			return nil, sdk.Failf("when supplying a question you must supply a valid vtype and value")
		}
		answer := field{value: sdk.ValueOf(p.Value)}.text("True", "False", ", ")
		if p.Type == "boolean" {
			answer = strings.ToLower(answer)
		}
		if p.Question == nil || p.holds(root, answers, answer) {
			return sdk.Changed(false).Set("msg", "").Set("current", answers), nil
		}
		return p.set(t, answers, answer)
	})
}

func runDebconf(t *sdk.Task, run func(sdk.Cmd) (*sdk.Output, error), input, program string, args ...string) (*sdk.Output, error) {
	path, err := t.FindProgram(program)
	if err != nil {
		return nil, err
	}
	out, err := run(sdk.Cmd{Argv: append([]string{path}, args...), Stdin: strings.NewReader(input)})
	if err == nil && out.RC != 0 {
		return nil, sdk.Failf("%s", out.Stderr)
	}
	return out, err
}

func (p *debconfParams) holds(root machine.Root, answers *sdk.Dict, answer string) bool {
	stored, known := answers.Get(*p.Question)
	choices := func(text string) []string { return slices.Sorted(strings.SplitSeq(text, ", ")) }
	switch {
	case !known:
		return false
	case p.Type == "multiselect":
		return slices.Equal(choices(sdk.Text(stored)), choices(answer))
	case p.Type == "password": // debconf-show hides it
		for entry := range paragraphs(root.Read("/var/cache/debconf/passwords.dat")) {
			if entry["Name"] == *p.Question {
				return entry["Value"] == answer
			}
		}
	}
	return sdk.Text(stored) == answer
}

func (p *debconfParams) set(t *sdk.Task, before *sdk.Dict, answer string) (*sdk.Result, error) {
	if strings.Contains(answer, "\n") {
		return nil, sdk.Failf("cannot answer %q: the value holds a line break", *p.Question)
	}
	if !t.Check {
		line := strings.Join([]string{p.Name, *p.Question, p.Type, answer}, " ") + "\n"
		if _, err := runDebconf(t, t.Exec, line, "debconf-set-selections", sdk.Pick(p.Unseen, []string{"-u"}, nil)...); err != nil {
			return nil, err
		}
	}
	current, previous := sdk.DictOf(*p.Question, sdk.Pick[any](p.Type == "boolean", answer, p.Value)), before
	if old, known := before.Get(*p.Question); known {
		previous = sdk.DictOf(*p.Question, old)
	} else {
		previous.Set(*p.Question, sdk.Str(""))
	}
	diff := sdk.Pick(t.Diff, sdk.DictOf("before", previous, "after", previous.Clone().Update(current)), sdk.NewDict())
	return sdk.Changed(true).Set("msg", "").Set("current", current).Set("previous", previous).Set("diff", diff), nil
}
