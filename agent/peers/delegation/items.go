package delegation

import (
	"krikri/agent/vars"
	"krikri/internal/control"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// findItem returns the loop variables, as this host computes them, of the item that the
// requester claims. If the loop has no such item, it returns the claimed ones as data.
func (c *claim) findItem(task Task, claimed *value.Dict) (variables *value.Dict, found bool) {
	control, err := task.LoopControl()
	if err != nil {
		return nil, false
	}
	itemName, allNames := control.Names()
	loopVariables := play.Sharing{Names: allNames}
	claimed = loopVariables.Filter(value.DictAsData(claimed))
	if c.trusted() {
		return claimed, true
	}

	// A path in a release differs between hosts by the folder in which the release lies.
	roots := []string{c.request.Root, c.release.Files.Root, c.release.ControlRoot()}
	claimedItem, _ := claimed.Get(itemName)
	wantedItem := textWithout(claimedItem, roots...)
	wantedVariables := textWithout(claimed, roots...)

	// A loop can give an item twice. The one whose index fits counts, or else the first.
	items, secret := task.LoopItems()
	for i, item := range items {
		if textWithout(item, roots...) != wantedItem {
			continue
		}
		candidate := loopVariables.Filter(control.Variables(items, i))
		if textWithout(candidate, roots...) == wantedVariables {
			variables = candidate
			break
		}
		if variables == nil {
			variables = candidate
		}
	}
	switch {
	case variables == nil:
		return claimed, false
	case secret:
		return vars.MarkSecret(variables), true
	}
	return variables, true
}

// textWithout returns a value as text that can be compared, with the folders of releases left out.
func textWithout(v value.Value, roots ...string) string {
	for _, root := range roots {
		v = control.MovePaths(v, root, "")
	}
	return value.Repr(v)
}
