package vars_test

import (
	"slices"
	"testing"

	"krikri/agent/vars"
	"krikri/internal/value"
)

// dictSource is a Source with fixed variables.
type dictSource struct {
	vars.Source
	variables *value.Dict
}

func (s dictSource) Lookup(name string) (value.Value, bool) { return s.variables.Get(name) }

func one(name string, v value.Value) *value.Dict { return value.NewDict().Set(name, v) }

func wantText(t *testing.T, got value.Value, want string) {
	t.Helper()
	if value.Text(got) != want {
		t.Errorf("got %s, want %s", value.Text(got), want)
	}
}

func TestEachPartOfAScopeBeatsTheOneBelow(t *testing.T) {
	parts := []string{"fallback", "weak layer", "strong layer", "magic", "outer top", "inner top"}
	for i, winner := range parts {
		t.Run(winner, func(t *testing.T) {
			at := func(part string) *value.Dict {
				if slices.Contains(parts[:i+1], part) {
					return one("x", value.Str(part))
				}
				return value.NewDict()
			}
			scope := &vars.Scope{Magic: dictSource{variables: at("magic")}, Fallback: dictSource{variables: at("fallback")}}
			scope.Add(at("strong layer"), at("weak layer"))

			got, _ := scope.With(at("outer top")).With(at("inner top")).Lookup("x")

			wantText(t, got, winner)
		})
	}
}

func TestNoneHidesAWeakerValue(t *testing.T) {
	scope := &vars.Scope{}
	scope.Add(one("x", value.None), one("x", value.Int(1)))

	got, found := scope.Lookup("x")

	if !found || !value.IsNone(got) {
		t.Errorf("got %v, %v", got, found)
	}
}

func TestWithLeavesTheOuterScopeAlone(t *testing.T) {
	outer := &vars.Scope{}
	outer.With(one("item", value.Int(1)))

	if got, found := outer.Lookup("item"); found {
		t.Errorf("the outer scope has the item %v", got)
	}
}

func TestDictsAreMergedOnlyUnderHashBehaviourMerge(t *testing.T) {
	for merge, want := range map[bool]string{false: "{'both': 'strong'}", true: "{'both': 'strong', 'own': 'weak'}"} {
		weak := one("x", one("both", value.Str("weak")).Set("own", value.Str("weak")))
		strong := one("x", one("both", value.Str("strong")))
		scope := &vars.Scope{Merge: merge}
		scope.Add(strong, weak)

		lookedUp, _ := scope.Lookup("x")
		combined, _ := vars.Combine(merge, weak, nil, strong).Get("x")

		wantText(t, lookedUp, want)
		wantText(t, combined, want)
		// Layers are shared between tasks, so neither may change.
		wantText(t, weak, "{'x': {'both': 'weak', 'own': 'weak'}}")
		wantText(t, strong, "{'x': {'both': 'strong'}}")
	}
}

func TestNamesListsEachVariableOnceTheWeakestFirst(t *testing.T) {
	scope := &vars.Scope{}
	scope.Add(one("strong", value.None).Set("both", value.None), one("both", value.None).Set("weak", value.None))

	names := scope.With(one("item", value.None)).Names()

	wantText(t, value.Strings(names), "['both', 'weak', 'strong', 'item']")
}

func TestFactsLoseTheirPrefixExceptAnsibleLocal(t *testing.T) {
	facts := one("ansible_hostname", value.Int(1)).Set("ansible_local", value.Int(2)).Set("packages", value.Int(3))

	wantText(t, vars.Namespaced(facts), "{'hostname': 1, 'ansible_local': 2, 'packages': 3}")
}
