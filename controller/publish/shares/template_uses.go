package shares

import (
	"slices"
	"strings"

	"krikri/controller/publish/needs"
	"krikri/internal/jinja"
	"krikri/internal/lookups"
	"krikri/internal/value"
	"krikri/protocol/magic"
)

// templateUses is what the templates of one variable use directly.
type templateUses struct {
	variables []string
	// asksControl is set if it looks at the control machine, for anything but its environment.
	asksControl, readsEnvironment bool
	// isOpen is set if it may read variables that it does not name.
	isOpen bool
}

// usesOf returns what the templates within a value use.
func (r *peerRenderer) usesOf(written value.Value) (all templateUses) {
	value.Contains(written, func(v value.Value) bool {
		text, isText := v.(value.String)
		if !isText || !text.IsTemplate() {
			return false
		}
		uses, isKnown := r.uses[text.Text]
		if !isKnown {
			uses = usesOfText(text.Text)
			r.uses[text.Text] = uses
		}
		all.variables = append(all.variables, uses.variables...)
		all.asksControl = all.asksControl || uses.asksControl
		all.readsEnvironment = all.readsEnvironment || uses.readsEnvironment
		all.isOpen = all.isOpen || uses.isOpen
		return false
	})
	return all
}

// hidesSecret reports whether a value's templates read a secret that they do not show as it is.
// To share one that they show gives a reader no more than the value does.
func (r *peerRenderer) hidesSecret(written value.Value, uses templateUses) bool {
	return slices.ContainsFunc(uses.variables, func(name string) bool {
		shows := func(text string) bool {
			return !strings.Contains(text, "{%") && strings.Contains(strings.ReplaceAll(text, " ", ""), "{{"+name+"}}")
		}
		return readsSecret(needs.Closure([]string{name}, r.folder.written), r.folder.written) && !slices.ContainsFunc(textsIn(written), shows)
	})
}

func usesOfText(text string) (uses templateUses) {
	analysis, err := jinja.Analyze(text, false)
	if err != nil {
		// A template with a fault reads nothing.
		return uses
	}
	uses.variables = slices.DeleteFunc(slices.Clone(analysis.Vars), func(name string) bool {
		return magic.Find(name) != nil && name != "ansible_facts"
	})
	uses.asksControl = len(analysis.FileUses) > 0
	uses.isOpen = len(analysis.Includes) > 0
	for _, use := range analysis.Lookups {
		lookup := lookups.Find(use.Name)
		if lookup == nil {
			uses.isOpen = true
			uses.asksControl = true
			continue
		}
		switch lookup.Reads.Input {
		case lookups.OnlyTerms, lookups.Settings, lookups.Inventory:
		case lookups.Variables:
			uses.isOpen = uses.isOpen || !use.HasLiteralTerms()
		case lookups.VariableNames:
			uses.isOpen = true
		case lookups.Template:
			uses.isOpen = true
			uses.asksControl = true
		case lookups.Environment:
			uses.readsEnvironment = true
		default:
			uses.asksControl = true
		}
	}
	return uses
}
