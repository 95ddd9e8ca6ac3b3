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
	// Shared returns the prints of the host's bundles. Hosts with the same Key have the
	// same bundles, so it is called for only one of them.
	Key    string
	Shared func() []operator.Print
	// Own holds the prints of the host's share.
	Own []operator.Print
}

// table holds the digest of each part.
type table map[operator.Part]seal.Digest

// tableOf indexes prints. Several of one part, as plays of one name are, get one digest of them all.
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

// A pair compares the bundles that some hosts have with those that they would have.
type pair struct {
	before, after table
	differing     []operator.Part
	// reordered is set if the plays that both have stand in another order.
	reordered bool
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
	p.reordered = !slices.Equal(playsAlsoIn(before, p.after), playsAlsoIn(after, p.before))
	return p
}

// playsAlsoIn lists the plays among prints that another table has too, each once.
func playsAlsoIn(prints []operator.Print, other table) []operator.Part {
	var plays []operator.Part
	for _, one := range prints {
		_, inOther := other[one.Part]
		if one.Part.Kind == operator.PlayPart && inOther && !slices.Contains(plays, one.Part) {
			plays = append(plays, one.Part)
		}
	}
	return plays
}

// Comparison builds a Preview host by host. Its zero value is ready.
type Comparison struct {
	preview operator.Preview
	// pairs holds the comparisons of bundles, by the Keys before and after.
	pairs map[[2]string]*pair
	// index holds the place in preview.Changed of each list of changes, by its text.
	index map[string]int
}

// Add compares what a host has, which is nil for nothing, with what it would have.
func (c *Comparison) Add(host string, before *Held, after Held) {
	if before == nil {
		c.preview.New = append(c.preview.New, host)
		return
	}
	if c.pairs == nil {
		c.pairs = map[[2]string]*pair{}
		c.index = map[string]int{}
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
		at = len(c.preview.Changed)
		c.index[text] = at
		c.preview.Changed = append(c.preview.Changed, operator.Difference{Changes: changes})
	}
	c.preview.Changed[at].Hosts = append(c.preview.Changed[at].Hosts, host)
}

// changes lists what differs for one host, whose own parts lie over those of its bundles.
func (p *pair) changes(ownBefore, ownAfter table) (changes []operator.Change) {
	parts := slices.Clone(p.differing)
	parts = slices.AppendSeq(parts, maps.Keys(ownBefore))
	parts = slices.AppendSeq(parts, maps.Keys(ownAfter))
	kinds := []operator.PartKind{operator.PlayPart, operator.TasksPart, operator.VariablePart, operator.FilePart, operator.SettingPart}
	slices.SortFunc(parts, func(a, b operator.Part) int {
		return cmp.Or(slices.Index(kinds, a.Kind)-slices.Index(kinds, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	for _, part := range slices.Compact(parts) {
		before := cmp.Or(ownBefore[part], p.before[part])
		after := cmp.Or(ownAfter[part], p.after[part])
		switch {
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
		part := operator.Part{Kind: operator.SettingPart, Name: "the order of the plays"}
		changes = append(changes, operator.Change{Part: part, Verb: operator.Altered})
	}
	return changes
}

// Preview returns the result, with the most widespread difference first.
func (c *Comparison) Preview() *operator.Preview {
	// No list is nil, so that each is a list in JSON too.
	p := c.preview
	p.New = append([]string{}, p.New...)
	p.Changed = append([]operator.Difference{}, p.Changed...)
	p.Unchanged = append([]string{}, p.Unchanged...)
	slices.SortStableFunc(p.Changed, func(a, b operator.Difference) int { return len(b.Hosts) - len(a.Hosts) })
	return &p
}
