package shares

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"krikri/controller/publish/needs"
	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/project"
	"krikri/internal/value"
	"krikri/protocol/operator"
	"krikri/protocol/play"
)

const (
	factPrefix = "ansible_"
	allFacts   = "ansible_facts"
)

// newOfflineEngine returns an engine that has no lookups, and cannot tell anything of the control machine.
func newOfflineEngine() *jinja.Engine {
	return jinja.New(jinja.Config{Control: &control.Machine{Tree: &project.Tree{}, Link: noAnswers{}}})
}

// noAnswers is a control.Link that leads nowhere.
type noAnswers struct{}

func (noAnswers) Holds(control.Kind, string) bool { return false }

func (noAnswers) Ask(control.Query, control.Perform) *control.Answer {
	return control.Withheld("cannot tell this before the run")
}

// A platform decides conditions and names by the facts that say which system a host runs.
type platform struct {
	// engine is offline, so that nothing is run.
	engine *jinja.Engine
	// facts holds the known facts, without their prefix. It is empty for an unknown platform.
	facts map[string]string
	// isLinux is set if the facts are sure to be an agent's own, known or not. An agent runs only on Linux.
	isLinux bool
}

var (
	word   = regexp.MustCompile(`\w+`)
	quoted = regexp.MustCompile(`'[^']*'|"[^"]*"`)
)

// isOtherSystem reports whether a name is one that the facts give a system other than Linux.
func isOtherSystem(name string) bool {
	others := []string{"aix", "darwin", "dragonfly", "freebsd", "macosx", "netbsd", "openbsd", "solaris", "sunos", "win32nt", "windows"}
	return slices.Contains(others, strings.ToLower(name))
}

// forCondition returns the platform by which to decide a condition. If that names only other
// systems than Linux, any Linux can stand for an unknown one.
func (p platform) forCondition(condition value.Value) platform {
	var names []string
	for _, text := range quoted.FindAllString(value.Text(condition), -1) {
		if name := text[1 : len(text)-1]; !slices.Contains(operator.PlatformFacts(), name) {
			names = append(names, name)
		}
	}
	mayBeLinux := func(name string) bool { return !isOtherSystem(name) }
	if p.isLinux && len(p.facts) == 0 && len(names) > 0 && !slices.ContainsFunc(names, mayBeLinux) {
		p.facts = map[string]string{"system": "Linux", "os_family": "Linux", "distribution": "Linux"}
	}
	return p
}

// variablesFor returns the variables that a template can read: the known facts, in both
// spellings, and unknown for every other word of it.
func (p platform) variablesFor(template, unknown value.Value) (variables, namespaced *value.Dict) {
	variables = value.NewDict()
	for _, name := range word.FindAllString(value.Repr(template), -1) {
		variables.Set(name, unknown)
	}
	namespaced = variables.Clone()
	for fact, text := range p.facts {
		variables.Set(factPrefix+fact, value.Str(text))
		namespaced.Set(fact, value.Str(text))
	}
	return variables.Set(allFacts, namespaced), namespaced
}

// rulesOut reports whether one of a task's own conditions is sure to be false.
func (p platform) rulesOut(task *play.Task) bool {
	unknown := value.Unavailable{Err: diag.Errorf(task.Origin, "cannot tell this before the run")}
	return slices.ContainsFunc(play.AsList(task.Keywords.Get(play.When)), func(condition value.Value) bool {
		p := p.forCondition(condition)
		variables, namespaced := p.variablesFor(condition, unknown)
		holds, err := p.engine.Context(jinja.Vars(variables)).Condition(condition)
		if holds || err != nil {
			return false
		}
		// The play may not have gathered the facts.
		for fact := range p.facts {
			variables.Delete(factPrefix + fact)
			namespaced.Delete(fact)
		}
		holds, err = p.engine.Context(jinja.Vars(variables)).Condition(condition)
		return !holds || err != nil
	})
}

// mayInclude returns a test of whether an include_tasks can mean a file.
func (p platform) mayInclude(name value.Value, loop *play.Loop) func(path string) bool {
	isItem := loop != nil && strings.Join(strings.Fields(value.Text(name)), "") == "{{"+loop.Var()+"}}"
	if isItem && (loop.Lookup == "" || strings.HasSuffix(loop.Lookup, "first_found")) {
		name = loop.Terms.Value
	}
	var patterns []string
	for _, v := range p.engine.PatternsOf(name, p.valuesFor(name)) {
		value.Contains(v, func(inner value.Value) bool {
			if text, ok := inner.(value.String); ok {
				patterns = append(patterns, strings.FieldsFunc(text.Text, func(c rune) bool { return c == ',' || c == ';' })...)
			}
			return false
		})
	}
	return func(path string) bool {
		isForOther := p.isLinux && isOtherSystem(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
		fits := func(pattern string) bool {
			if isForOther && needs.IsPattern(filepath.Base(pattern)) {
				return false
			}
			return needs.Matches(filepath.Base(strings.TrimSpace(pattern)), filepath.Base(path))
		}
		return len(patterns) == 0 || slices.ContainsFunc(patterns, fits)
	}
}

// valuesFor gives the partial evaluation of a template the known facts.
func (p platform) valuesFor(template value.Value) func(name string) []value.Value {
	anything := value.Str(string(jinja.Wildcard))
	variables, _ := p.variablesFor(template, anything)
	return func(name string) []value.Value {
		if v, ok := variables.Get(name); ok && !value.Equal(v, anything) {
			return []value.Value{v}
		}
		return nil
	}
}
