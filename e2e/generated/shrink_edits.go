package generated

import (
	"regexp"
	"slices"
)

func (p *Project) playEdits() []edit { return removals(&p.Plays, 1) }

// taskEdits removes tasks, and puts the tasks of a block, a file or a role in its place.
func (p *Project) taskEdits() []edit {
	var edits []edit
	for _, list := range p.taskLists() {
		edits = append(edits, removals(list, 0)...)
		for i, task := range *list {
			for _, children := range task.children() {
				edits = append(edits, replace(list, slices.Concat((*list)[:i], *children, (*list)[i+1:])))
			}
		}
	}
	return edits
}

func (p *Project) lineEdits() []edit {
	var edits []edit
	for _, task := range p.tasks() {
		if record, ok := task.Action.(*Record); ok {
			edits = append(edits, removals(&record.Lines, 1)...)
		}
	}
	return edits
}

// unusedEdits removes, in one edit, all variables and facts that no text names.
func (p *Project) unusedEdits() []edit {
	c, err := Render(p)
	if err != nil {
		return nil
	}
	files := c.fingerprint()
	// A name is defined where a colon or an equals sign follows it.
	isUnused := func(name string) bool { return !regexp.MustCompile(`\b` + name + `\b[^:=]`).MatchString(files) }
	var edits []edit
	for _, list := range p.variableLists() {
		edits = append(edits, without(list, func(v Variable) bool { return isUnused(v.Name) }))
	}
	for _, host := range p.Hosts {
		edits = append(edits, without(&host.Facts, func(fact Fact) bool { return isUnused(fact.Name) }))
	}
	return []edit{together(edits...)}
}

func (p *Project) variableLists() []*[]Variable {
	lists := []*[]Variable{&p.Variables}
	for _, play := range p.Plays {
		lists = append(lists, &play.Variables)
	}
	for _, task := range p.tasks() {
		if role, ok := task.Action.(*IncludeRole); ok {
			lists = append(lists, &role.Defaults)
		}
	}
	return lists
}

// variableEdits removes variables, and makes their values plain.
func (p *Project) variableEdits() []edit {
	var edits []edit
	for _, list := range p.variableLists() {
		edits = append(edits, removals(list, 0)...)
		for i := range *list {
			v := &(*list)[i]
			if v.Value.Kind == Vaulted || v.Value.Kind == TemplateFile {
				edits = append(edits, replace(&v.Value.Kind, Text))
			}
		}
	}
	return edits
}

func (p *Project) keywordEdits() []edit {
	var edits []edit
	for _, play := range p.Plays {
		edits = slices.Concat(edits, reset(&play.Serial), reset(&play.GatherFacts))
	}
	for _, task := range p.tasks() {
		edits = append(edits, task.keywordEdits()...)
	}
	return edits
}

func (t *Task) keywordEdits() []edit {
	var edits []edit
	if t.DelegateTo != "" {
		edits = append(edits, together(replace(&t.DelegateTo, ""), replace(&t.DelegateFacts, false), replace(&t.Loop, "")))
	}
	// With delegate_facts, these keep two hosts from setting one delegate's variable.
	if !t.DelegateFacts {
		edits = slices.Concat(edits, reset(&t.When), reset(&t.RunOnce))
	}
	switch action := t.Action.(type) {
	case *Record:
		edits = append(edits, reset(&action.FromFile)...)
	case *SetFact:
		edits = append(edits, replace(&action.Template, "set-{{ inventory_hostname }}"))
	case *Echo:
		edits = append(edits, replace(&action.Template, "{{ inventory_hostname }}"))
	}
	return edits
}

// hostEdits removes a host with its variables.
func (p *Project) hostEdits() []edit {
	if len(p.Hosts) == 1 {
		return nil
	}
	var edits []edit
	for _, host := range slices.Backward(p.Hosts) {
		edits = append(edits, together(
			without(&p.Hosts, func(other *Host) bool { return other == host }),
			without(&p.Variables, func(v Variable) bool { return v.Owner == host.Name }),
		))
	}
	return edits
}
