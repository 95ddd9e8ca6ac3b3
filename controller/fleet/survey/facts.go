package survey

import (
	"slices"
	"strings"

	"krikri/internal/py/fnmatch"
	"krikri/internal/value"
	"krikri/protocol/api"
	"krikri/protocol/gate"
	"krikri/protocol/operator"
)

// factTest is NAME=VALUE or NAME!=VALUE. The name may go on into the fact with dots,
// and the value may have wildcards.
type factTest struct {
	text    string
	path    []string
	want    string
	negated bool
	// known is set once some host has had the fact.
	known bool
}

func parseFactTest(text string) (*factTest, error) {
	name, want, found := strings.Cut(text, "=")
	name, negated := strings.CutSuffix(name, "!")
	name = strings.TrimSpace(name)
	if !found || name == "" {
		return nil, api.Errorf(api.Invalid, "cannot filter by the fact %.100q: write NAME=VALUE, such as distribution=Debian", text)
	}
	path := strings.Split(strings.TrimPrefix(strings.TrimPrefix(name, "ansible_facts."), "ansible_"), ".")
	return &factTest{text: name, path: path, want: strings.ToLower(strings.TrimSpace(want)), negated: negated}, nil
}

// holds is false for a host that lacks the fact, also if the test is negated. A list
// fits if one of its items does.
func (t *factTest) holds(facts *value.Dict) bool {
	fact, found := facts.Get("ansible_" + t.path[0])
	if !found {
		fact, found = facts.Get(t.path[0])
	}
	for _, key := range t.path[1:] {
		inner, _ := fact.(*value.Dict)
		fact, found = inner.Get(key)
	}
	if !found {
		return false
	}
	t.known = true
	items := []value.Value{fact}
	if list, ok := fact.(*value.List); ok {
		items = list.Items()
	}
	return t.negated != slices.ContainsFunc(items, func(item value.Value) bool { return fnmatch.Match(t.want, strings.ToLower(value.Text(item))) })
}

// ReadFacts returns the facts in what a host sent, or nil.
func ReadFacts(document []byte) *value.Dict {
	var shared map[string]*gate.Values
	if gate.SharedFormat.Unmarshal(document, &shared) != nil || shared[""] == nil {
		return nil
	}
	return shared[""].Facts
}

// platformOf picks the operator.PlatformFacts from a host's facts.
func platformOf(facts *value.Dict) map[string]string {
	platform := map[string]string{}
	for _, name := range operator.PlatformFacts() {
		if fact, found := facts.Get("ansible_" + name); found {
			platform[name] = value.Text(fact)
		}
	}
	return platform
}

// byFacts keeps the names for which every test holds.
func byFacts(names, texts []string, factsOf func(host string) []byte) ([]string, error) {
	var tests []*factTest
	for _, text := range texts {
		test, err := parseFactTest(text)
		if err != nil {
			return nil, err
		}
		tests = append(tests, test)
	}
	if len(tests) == 0 || len(names) == 0 {
		return names, nil
	}
	names = slices.DeleteFunc(names, func(name string) (fails bool) {
		facts := ReadFacts(factsOf(name))
		for _, test := range tests {
			fails = !test.holds(facts) || fails
		}
		return fails
	})
	for _, test := range tests {
		if !test.known {
			return nil, api.Errorf(api.NotFound, "cannot filter by the fact %.100q: none of these hosts has it; "+
				"krikri-controller exec HOST -m setup shows a host's facts", test.text)
		}
	}
	return names, nil
}
