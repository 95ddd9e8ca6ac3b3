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
		unchanged := sdk.Changed(false).Set("msg", "").Set("current", answers)
		if p.Question == nil {
			return unchanged, nil
		}
		stored, known := answers.Get(*p.Question)
		answer, err := p.answer(known)
		if err != nil {
			return nil, err
		}
		if known && p.holds(root, sdk.Text(stored), answer) {
			return unchanged, nil
		}
		return p.set(t, answers, answer)
	})
}

// answer returns the value as debconf is to store it. The choices for a known question are sorted.
func (p *debconfParams) answer(known bool) (string, error) {
	const cure = "; put it in quotes, or use the string filter"
	list, isList := p.Value.(*sdk.List)
	_, isText := p.Value.(sdk.String)
	switch {
	case p.Value == nil:
		return "", sdk.Failf("when supplying a question you must supply a valid vtype and value")
	case p.Type == "boolean":
		return strings.ToLower(sdk.Text(p.Value)), nil
	case isText:
		return sdk.Text(p.Value), nil
	case !isList || p.Type != "multiselect":
		return "", sdk.Failf("cannot answer %q: the value is not text%s", *p.Question, cure)
	}
	choices := []string{}
	for _, item := range list.Items() {
		if _, isText := item.(sdk.String); !isText {
			return "", sdk.Failf("Invalid value provided for 'multiselect': %s is not text%s", sdk.Repr(item), cure)
		}
		choices = append(choices, sdk.Text(item))
	}
	if known {
		slices.Sort(choices)
	}
	return strings.Join(choices, ", "), nil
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

func (p *debconfParams) holds(root machine.Root, stored, answer string) bool {
	_, isList := p.Value.(*sdk.List)
	switch {
	case p.Type == "boolean":
		return strings.ToLower(stored) == answer
	case isList:
		return slices.Equal(sortedChoices(stored), sortedChoices(answer))
	case p.Type == "password": // debconf-show hides it
		for entry := range paragraphs(root.Read("/var/cache/debconf/passwords.dat")) {
			if entry["Name"] == *p.Question {
				return entry["Value"] == answer
			}
		}
	}
	return stored == answer
}

func sortedChoices(answer string) []string {
	return slices.Sorted(slices.Values(splitItems([]string{answer})))
}

func (p *debconfParams) set(t *sdk.Task, before *sdk.Dict, answer string) (*sdk.Result, error) {
	if strings.Contains(answer, "\n") {
		return nil, sdk.Failf("cannot answer %q: the value holds a line break", *p.Question)
	}
	if strings.ContainsAny(p.Name+*p.Question, " \t\n") {
		return nil, sdk.Failf("cannot answer %q of %q: the names of a question and a package hold no blanks", *p.Question, p.Name)
	}
	if !t.Check {
		line := strings.Join([]string{p.Name, *p.Question, p.Type, answer}, " ") + "\n"
		if _, err := runDebconf(t, t.Exec, line, "debconf-set-selections", sdk.Pick(p.Unseen, []string{"-u"}, nil)...); err != nil {
			return nil, err
		}
	}
	current := sdk.DictOf(*p.Question, answer)
	if _, isList := p.Value.(*sdk.List); isList && t.Check {
		current = sdk.DictOf(*p.Question, splitItems([]string{answer}))
	}
	previous := before
	if old, known := before.Get(*p.Question); known {
		previous = sdk.DictOf(*p.Question, old)
	} else {
		previous.Set(*p.Question, sdk.Str(""))
	}
	diff := sdk.Pick(t.Diff, sdk.DictOf("before", previous, "after", previous.Clone().Update(current)), sdk.NewDict())
	return sdk.Changed(true).Set("msg", "").Set("current", current).Set("previous", previous).Set("diff", diff), nil
}
