package shares

import (
	"fmt"
	"slices"

	"krikri/controller/publish/needs"
	"krikri/internal/control"
	"krikri/internal/value"
	"krikri/protocol/gate"
)

// A claimChecker holds an enrolled host to the playbook's text under play.
//
// In Ansible set_fact and include_vars run on the control machine, so a host has a say in
// their values only through its facts and results. Here they run on the host, which then
// tells the operator's machine what they gave. So each text in such a value must be one
// that the playbook can give it.
type claimChecker struct {
	worker *worker
	// texts holds the patterns of those texts. An entry is nil if any text will do.
	texts map[claimKey][]string
}

type claimKey struct{ host, name string }

// CheckClaims returns an error if a host brings a variable to the operator's machine with a
// value that no task can have given it. host is its name in the inventory.
func (b *Builder) CheckClaims(host string, d *gate.Delegation) error {
	if b.claims == nil {
		q := newQuerier(b)
		q.onlyEnvironment = true
		b.claims = &claimChecker{worker: q.newWorker(), texts: map[claimKey][]string{}}
	}
	for _, values := range []*gate.Values{d.Values, d.LoopValues} {
		if values == nil {
			continue
		}
		for _, variables := range []*value.Dict{values.Set, values.Included, values.Facts} {
			for name, claimed := range variables.Named() {
				if !b.claims.allows(claimKey{host, name}, control.MovePaths(claimed, d.Root, "")) {
					return fmt.Errorf("it gives the variable %q a value that no task of the playbook sets", name)
				}
			}
		}
	}
	return nil
}

func (c *claimChecker) allows(key claimKey, claimed value.Value) bool {
	patterns, known := c.texts[key]
	if !known {
		patterns = c.possibleTexts(key)
		c.texts[key] = patterns
	}
	return patterns == nil || !slices.ContainsFunc(textsIn(claimed), func(text string) bool {
		return !slices.ContainsFunc(patterns, func(pattern string) bool { return needs.Matches(pattern, text) })
	})
}

// possibleTexts returns the patterns of the texts within a variable, or nil if they are not known.
func (c *claimChecker) possibleTexts(key claimKey) (patterns []string) {
	w := c.worker
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, planned := range w.b.plays {
		if !planned.Grants.Own.Has(key.name) {
			continue
		}
		// Another host's value may have come through run_once or delegate_facts.
		if planned.Grants.OnPeers.Has(key.name) || planned.IncludesWhatChanges(key.name, w.b.controlPlan.tasksWrite) {
			return nil
		}
		w.trial = &trial{planned: planned, call: &needs.ControlCall{Task: planned.Tasks[0]}, host: key.host}
		w.outcome = &outcome{}
		values, bounded := planned.SetValues(key.name, key.host, w.means(planned))
		if !bounded {
			return nil
		}
		patterns = append(patterns, textsIn(value.NewList(values...))...)
		// A variable that holds no text at all is bounded too.
		patterns = append(patterns, "")
	}
	return patterns
}

// textsIn returns the texts within a value, the keys of its dicts among them.
func textsIn(v value.Value) (texts []string) {
	v, _ = value.Reveal(v)
	switch v := v.(type) {
	case value.String, value.Bytes:
		return []string{value.Text(v)}
	case *value.List:
		for _, item := range v.Items() {
			texts = append(texts, textsIn(item)...)
		}
	case *value.Dict:
		for key, item := range v.All() {
			texts = append(texts, textsIn(key)...)
			texts = append(texts, textsIn(item)...)
		}
	}
	return texts
}
