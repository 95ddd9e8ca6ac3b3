package generated

import (
	"fmt"
	"slices"
)

// generator builds a project from its first task to its last. It follows which hosts
// have which variables, so that no task fails unless it is meant to.
type generator struct {
	dice
	knowledge
	project *Project
	// all holds the project's hosts, and failed those whose run has ended.
	all, failed hostSet
	groups      []group
	// tiers and zones each divide the hosts: by a variable of the inventory, and by a fact.
	tiers, zones []group
	// facts and groupNames stand for ansible_local and group_names.
	facts, groupNames      *known
	lastTask, lastVariable int
}

// group is a set of hosts with a name. It is made if group_by makes it.
type group struct {
	name  string
	hosts hostSet
	made  bool
}

// members returns an expression for the group's hosts. Ansible fills a made group in the order of its threads.
func (g group) members() string {
	if g.made {
		return fmt.Sprintf("(groups['%s'] | sort)", g.name)
	}
	return fmt.Sprintf("groups['%s']", g.name)
}

// place is where in a play the generator is.
type place struct {
	play *Play
	// inPlay holds the hosts that began the play, and hosts those that come to this place.
	inPlay, hosts hostSet
	// nested is set within a block, an included file or a role.
	nested bool
	// branched is set where the hosts of a batch take different ways.
	branched bool
}

// inStep reports whether every host of the play ends a task before any begins the next.
func (at place) inStep() bool { return !at.branched && at.play.Serial == 0 }

// Generate returns the project of a seed.
func Generate(seed uint64) *Project {
	g := &generator{dice: newDice(seed, projectStream), project: &Project{Seed: seed}}
	g.inventory()
	g.inventoryVariables()
	plays := pick(g.dice, 1, 2, 2, 2, 3)
	for i := range plays {
		g.play(i == 0, g.between(3, 5)/plays+g.below(2))
	}
	return g.project
}

func (g *generator) newName() string {
	g.lastVariable++
	return fmt.Sprint("v", g.lastVariable)
}

func (g *generator) newTask(action Action) *Task {
	g.lastTask++
	return &Task{ID: g.lastTask, Action: action}
}

func (g *generator) play(isFirst bool, steps int) {
	target := g.target(isFirst)
	play := &Play{Pattern: target.name, Sorted: target.made}
	g.project.Plays = append(g.project.Plays, play)
	hosts := target.hosts &^ g.failed
	at := place{play: play, inPlay: target.hosts, hosts: hosts}
	if hosts.size() > 1 && g.percent(22) {
		play.Serial = g.between(1, min(2, hosts.size()-1))
	}
	play.GatherFacts = g.percent(35) || isFirst && g.percent(60)
	if play.GatherFacts {
		g.facts.on |= hosts
		g.settleIfInStep(at)
	}
	variables, scoped := g.scopedVariables(at)
	play.Variables = variables
	play.Tasks = g.steps(at, steps)
	if g.failed&hosts != 0 {
		excuseHandlers(play)
	}
	g.forget(scoped)
	g.settle()
}

// target chooses the hosts of a play, of which some have not failed.
func (g *generator) target(isFirst bool) group {
	all := group{name: "all", hosts: g.all}
	if isFirst && g.percent(60) {
		return all
	}
	one := pick(g.dice, g.all.each()...)
	choices := append([]group{all, {name: one.name(), hosts: one}}, g.groups...)
	for _, candidate := range g.groups {
		if candidate.made {
			choices = append(choices, candidate, candidate)
		}
	}
	return pick(g.dice, slices.DeleteFunc(choices, func(c group) bool { return g.failed.covers(c.hosts) })...)
}

// excuseHandlers marks the handlers of a play in which a host fails. That host still owes them in later runs.
func excuseHandlers(play *Play) {
	for _, handler := range play.Handlers {
		handler.Action.(*Record).FirstRunOnly = true
	}
}

func (g *generator) settleIfInStep(at place) {
	if at.inStep() {
		g.settle()
	}
}

// define notes a variable that a task has just set.
func (g *generator) define(at place, v *known) *known {
	g.add(v)
	g.settleIfInStep(at)
	return v
}
