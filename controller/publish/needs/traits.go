package needs

import (
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/jinja"
)

// noteTraits notes the facts that a template picks, the texts that it takes apart, and whether it varies.
func (in *inspection) noteTraits(analysis *jinja.Analysis) {
	task := in.task
	task.Varies = task.Varies || analysis.Varies
	for _, fact := range analysis.Facts {
		task.facts = appendNew(task.facts, fact)
	}
	in.takenApart = append(in.takenApart, analysis.TakenApart...)
}

// findTakenApart notes which of the texts that the task takes apart are paths of the project.
func (in *inspection) findTakenApart() {
	if !in.readsFolder() {
		return
	}
	task := in.task
	for _, text := range in.takenApart {
		for _, name := range in.allNames(task.Task, in.expression(text)) {
			if path, isInRelease := strings.CutPrefix(name, inRelease); isInRelease && !IsPattern(path) {
				task.TakenApart = appendNew(task.TakenApart, filepath.Clean(path))
			}
		}
	}
}

// noteChance notes whether a lookup draws its value by chance, and keeps it nowhere.
func (in *inspection) noteChance(call lookupCall) {
	isUnkept := func(term string) bool {
		return strings.HasPrefix(term, "/dev/null") && !strings.Contains(term, " seed=")
	}
	switch fqcn.Short(call.name) {
	case "random_choice":
		in.task.Varies = true
	case "password":
		if call.options["seed"] == nil && slices.ContainsFunc(in.allNames(in.task.Task, call.terms), isUnkept) {
			in.task.Varies = true
		}
	}
}
