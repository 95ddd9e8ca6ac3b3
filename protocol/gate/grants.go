package gate

import (
	"strings"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// Within returns, as data, the part of another host's values that a grant covers,
// and the names of the variables that it does not.
func (v *Values) Within(grant play.Grant) (kept *Values, refused []string) {
	if v == nil {
		return &Values{}, nil
	}
	kept = &Values{ClearFacts: v.ClearFacts && grant.Facts}
	kept.Set, refused = granted(v.Set, grant, refused)
	kept.Included, refused = granted(v.Included, grant, refused)
	kept.Facts = value.NewDict()
	for name, fact := range v.Facts.Named() {
		// With a prefix, any fact can be read in ansible_facts and hides no variable of the author's.
		prefixed := "ansible_" + strings.TrimPrefix(name, "ansible_")
		switch {
		case grant.Has(name):
			kept.Facts.Set(name, fact)
		case grant.Facts && !play.Restricted(prefixed) && (prefixed == name || !v.Facts.Has(prefixed)):
			kept.Facts.Set(prefixed, fact)
		}
	}
	return kept.AsData(), refused
}

func granted(vars *value.Dict, grant play.Grant, refused []string) (*value.Dict, []string) {
	kept := value.NewDict()
	for name, v := range vars.Named() {
		if grant.Has(name) {
			kept.Set(name, v)
		} else {
			refused = append(refused, name)
		}
	}
	return kept, refused
}

// Within returns another host's change with the variables that the grants cover,
// as data. ok is false if no task makes a change of its kind.
func (c InventoryChange) Within(grants play.Grants) (kept InventoryChange, ok bool) {
	if c.IsGroupBy() {
		return InventoryChange{Host: c.Host, Groups: c.Groups, Parents: c.Parents, Moment: c.Moment}, grants.GroupsHosts
	}
	vars, _ := granted(c.Vars, grants.Added, nil)
	kept = InventoryChange{Host: c.Host, Groups: c.Groups, Vars: value.DictAsData(vars), Refresh: c.Refresh, Moment: c.Moment}
	return kept, c.Refresh || grants.AddsHosts
}

// NotGranted is the warning for a variable that Within refused.
func NotGranted(name string) *diag.Error {
	return diag.Errorf(diag.Pos{}, "Another host sent the variable %q, which no run_once or delegate_facts task sets. It is ignored.", name)
}
