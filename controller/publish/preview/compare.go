package preview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"krikri/protocol/operator"
	"krikri/protocol/seal"
)

// Held is the prints of what one host has or would have.
type Held struct {
	// Shared gives those of its bundles. Hosts with the same Key have the same.
	Key    string
	Shared func() []operator.Print
	Own    []operator.Print
}

// table is prints by part. Where several have one part, as plays of one name do, it digests them all.
type table map[operator.Part]seal.Digest

func tableOf(prints []operator.Print) table {
	t := make(table, len(prints))
	for _, p := range prints {
		if former, found := t[p.Part]; found && former != p.Digest {
			p.Digest = seal.Sum(append(former[:], p.Digest[:]...))
		}
		t[p.Part] = p.Digest
	}
	return t
}

// pair is what is common to the hosts that go from the same bundles to the same.
type pair struct {
	before, after table
	differing     []operator.Part
	reordered     bool
}

func pairOf(before, after []operator.Print) *pair {
	p := &pair{before: tableOf(before), after: tableOf(after)}
	for _, t := range []table{p.before, p.after} {
		for part := range t {
			if p.before[part] != p.after[part] {
				p.differing = append(p.differing, part)
			}
		}
	}
	staying := func(prints []operator.Print, other table) (plays []operator.Part) {
		for _, one := range prints {
			if _, stays := other[one.Part]; stays && one.Part.Kind == operator.PlayPart && !slices.Contains(plays, one.Part) {
				plays = append(plays, one.Part)
			}
		}
		return plays
	}
	p.reordered = !slices.Equal(staying(before, p.after), staying(after, p.before))
	return p
}

// Comparison builds a Preview host by host. Its zero value is ready.
type Comparison struct {
	preview operator.Preview
	pairs   map[[2]string]*pair
	index   map[string]int
}

// Add compares what a host has, which is nil for nothing, with what it would have.
func (c *Comparison) Add(host string, before *Held, after Held) {
	if before == nil {
		c.preview.New = append(c.preview.New, host)
		return
	}
	if c.pairs == nil {
		c.pairs, c.index = map[[2]string]*pair{}, map[string]int{}
	}
	key := [2]string{before.Key, after.Key}
	if c.pairs[key] == nil {
		c.pairs[key] = pairOf(before.Shared(), after.Shared())
	}
	changes := c.pairs[key].changes(tableOf(before.Own), tableOf(after.Own))
	if len(changes) == 0 {
		c.preview.Unchanged = append(c.preview.Unchanged, host)
		return
	}
	text := fmt.Sprintf("%q", changes)
	at, known := c.index[text]
	if !known {
		at, c.index[text] = len(c.preview.Changed), len(c.preview.Changed)
		c.preview.Changed = append(c.preview.Changed, operator.Difference{Changes: changes})
	}
	c.preview.Changed[at].Hosts = append(c.preview.Changed[at].Hosts, host)
}

// changes lays a host's own parts over the shared ones.
func (p *pair) changes(ownBefore, ownAfter table) (changes []operator.Change) {
	parts := slices.AppendSeq(slices.AppendSeq(slices.Clone(p.differing), maps.Keys(ownBefore)), maps.Keys(ownAfter))
	kinds := []operator.PartKind{operator.PlayPart, operator.TasksPart, operator.VariablePart, operator.FilePart, operator.SettingPart}
	slices.SortFunc(parts, func(a, b operator.Part) int {
		return cmp.Or(slices.Index(kinds, a.Kind)-slices.Index(kinds, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	for _, part := range slices.Compact(parts) {
		switch before, after := cmp.Or(ownBefore[part], p.before[part]), cmp.Or(ownAfter[part], p.after[part]); {
		case before == after:
		case before == seal.Digest{}:
			changes = append(changes, operator.Change{Part: part, Verb: operator.Added})
		case after == seal.Digest{}:
			changes = append(changes, operator.Change{Part: part, Verb: operator.Removed})
		default:
			changes = append(changes, operator.Change{Part: part, Verb: operator.Altered})
		}
	}
	if p.reordered {
		changes = append(changes, operator.Change{Part: operator.Part{Kind: operator.SettingPart, Name: "the order of the plays"}, Verb: operator.Altered})
	}
	return changes
}

// Preview returns the result, with the most widespread difference first.
func (c *Comparison) Preview() *operator.Preview {
	p := c.preview
	p.New, p.Changed, p.Unchanged = append([]string{}, p.New...), append([]operator.Difference{}, p.Changed...), append([]string{}, p.Unchanged...)
	slices.SortStableFunc(p.Changed, func(a, b operator.Difference) int { return len(b.Hosts) - len(a.Hosts) })
	return &p
}
