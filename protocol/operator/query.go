package operator

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// HostQuery selects hosts. A host must pass every part that is set.
type HostQuery struct {
	Pattern  string
	States   []State  // it is in one of these
	Groups   []string // it is in one of these
	Facts    []string // each holds, as NAME=VALUE or NAME!=VALUE
	Cause    string   // the ID of a Failure of its latest runs
	Drifting bool
	// Platforms selects nothing. It asks for the Platform of each host.
	Platforms bool
	// Copies selects nothing either. It asks for the Copies of each host.
	Copies bool
}

// Values returns the query as that of a URL.
func (q HostQuery) Values() url.Values {
	values := url.Values{"group": q.Groups, "fact": q.Facts}
	if q.Pattern != "" {
		values.Set("pattern", q.Pattern)
	}
	for _, state := range q.States {
		values.Add("state", string(state))
	}
	if q.Cause != "" {
		values.Set("cause", q.Cause)
	}
	if q.Drifting {
		values.Set("drift", "true")
	}
	if q.Platforms {
		values.Set("platform", "true")
	}
	if q.Copies {
		values.Set("copies", "true")
	}
	return values
}

// ParseHostQuery is the inverse of Values. Empty values, as a form sends, select nothing.
func ParseHostQuery(values url.Values) (HostQuery, error) {
	given := func(name string) []string {
		return slices.DeleteFunc(slices.Clone(values[name]), func(text string) bool { return text == "" })
	}
	q := HostQuery{
		Cause: values.Get("cause"), Pattern: strings.TrimSpace(values.Get("pattern")), Groups: given("group"), Facts: given("fact"), Drifting: values.Get("drift") == "true",
	}
	q.Platforms = values.Get("platform") == "true"
	q.Copies = values.Get("copies") == "true"
	for _, text := range given("state") {
		state, err := ParseState(text)
		if err != nil {
			return q, err
		}
		q.States = append(q.States, state)
	}
	return q, nil
}

// ParseState reads a state as it is printed, or as JSON has it.
func ParseState(text string) (State, error) {
	state := State(strings.NewReplacer(" ", "_", "-", "_").Replace(text))
	if slices.Contains(States(), state) {
		return state, nil
	}
	var names []string
	for _, known := range States() {
		names = append(names, string(known))
	}
	return "", fmt.Errorf("cannot list the state %.40q: the states are %s", text, strings.Join(names, ", "))
}
