package needs

import (
	"slices"

	"strings"

	"krikri/internal/control"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// A Trial evaluates a call for one host, as far as that can be done before a run. It runs
// the lookups themselves, so no rule about what they ask is written again here. Whoever
// gives it the engine hears the queries, through the link of that engine's machine.
type Trial struct {
	Engine  *jinja.Engine
	Machine *control.Machine
	// SetElsewhere reports whether a task of another play, or another host, can set a variable.
	SetElsewhere func(name string) bool
	// Selects reports whether the tags let a task run.
	Selects func(task *play.Task) bool
	// Assumed, if set, returns the value that a host is taken to have for a fact or a magic variable, or nil.
	Assumed func(host, name string) value.Value
	// HostsRunLookups is set if lookups in Python run on enrolled hosts, and not where the release is made.
	HostsRunLookups bool
	// At is told for which task the trial evaluates, and whether it is at the call itself
	// or at something that the call rests on.
	At func(task *play.Task, isAtCall bool)
}

// Tried is what a trial has found, besides the queries.
type Tried struct {
	// Paths holds the sources that exist, or the paths that are written. Missing is set if
	// a source does not exist.
	Paths   []string
	Missing bool
	// Complete is false if the call has too many combinations of values to try them all.
	Complete bool
	// Rounds is how often a run can make an action's call with the same values, or AnyRounds.
	Rounds int
}

// Hosts lists the hosts of the play that can come to a call.
func (a *Analysis) Hosts(c *ControlCall) []string {
	if c.only != nil {
		return c.only
	}
	return a.analyser.hosts
}

// Signature is the same for two hosts for which the trials of a call so far have read the same values.
func (a *Analysis) Signature(c *ControlCall, host string) string {
	return view{evaluator: a.analyser.evaluator, task: c.Task.Task, host: host, hostSpecific: c.hostSpecific}.signature()
}

// Try evaluates a call for a host.
func (a *Analysis) Try(c *ControlCall, host string, trial Trial) Tried {
	v := a.exactView(c.Task.Task, host, c.hostSpecific, trial)
	if c.InVariable() && !v.canWin(c.held) {
		return Tried{Complete: true}
	}
	// These are the calls that can change something, as the password lookup does, or bring the host a secret.
	if slices.Contains([]Purpose{ForAction, ForFiles, ForEnvironment, ForSource}, c.Purpose) && !a.mayReach(v, c) {
		return Tried{Complete: true}
	}
	conditions := v.conditions(c.phase)
	if loop := c.Task.Loop; loop != nil && c.Purpose == ForAction && !c.InVariable() && c.phase != beforeConditions {
		// A command is run anew for each item, whether or not it names the item.
		conditions = append(conditions, jinja.Reading(loop.Var()))
	}
	known := v.knowledge()
	known.AtUse = func(isAtUse bool) { trial.At(v.task, isAtUse) }
	read := map[string]bool{}
	known.Values = func(name string) []value.Value {
		read[name] = true
		return v.values(name)
	}
	if c.Purpose == ForAction {
		known.Worlds = jinja.MaxWorlds
	}
	outcomes, complete := trial.Engine.Outcomes(c.use, conditions, known)
	switch {
	case complete || c.Purpose == ForAction:
	case c.Purpose == ForWriting:
		outcomes, complete = []value.Value{value.Str(wildcard)}, true
	default:
		// To look at a file or a variable in vain costs less than to go through every way to it.
		known.Worlds = jinja.MaxWorlds
		outcomes, complete = trial.Engine.Outcomes(c.use, nil, known)
	}
	tried := Tried{Complete: complete}
	switch c.Purpose {
	case ForSource, ForVariables:
		v.findSources(c, outcomes, &tried)
	case ForWriting:
		tried.Paths = names(outcomes)
	case ForLooking:
		v.lookAt(names(outcomes))
	case ForAction:
		if len(outcomes) > 0 {
			tried.Rounds = v.rounds(c, read)
		}
	case ForEnvironment, ForFiles:
	}
	return tried
}

// SetValues returns the values that the play's tasks can give a variable on a host. bounded
// is false if the host's word is all there is, as for a result.
func (a *Analysis) SetValues(name, host string, trial Trial) (values []value.Value, bounded bool) {
	v := a.exactView(a.Play.Root, host, new([]string), trial)
	if v.variables.results[name] || !v.variables.settable[name] {
		return nil, false
	}
	for _, defined := range v.precedence.ofPlay[name] {
		switch {
		case defined.setter != nil:
			values = append(values, v.rendered(name, defined.candidate)...)
		case value.HasTemplate(defined.value):
			// An included template is rendered wherever it is read.
			return nil, false
		default:
			values = append(values, defined.value)
		}
	}
	return values, true
}

// lookAt asks what lies at each of some paths that is known, and outside the project.
func (v exactView) lookAt(paths []string) {
	for _, name := range paths {
		if IsPattern(name) || !isOutside(name) {
			continue
		}
		// Only the queries count.
		path, _ := v.trial.Machine.ExpandUser(name)
		_, _ = v.trial.Machine.Stat(path)
	}
}

// findSources looks for each file that some values of an argument name, as a run would.
func (v exactView) findSources(c *ControlCall, outcomes []value.Value, tried *Tried) {
	traits := c.Task.Traits()
	all := names(outcomes)
	for _, body := range outcomes {
		all = append(all, catalog.FormFiles(body)...)
	}
	search := control.Search{Machine: v.trial.Machine, Dirs: v.within.SearchPath(v.task), Playbook: v.within.Dir}
	for _, name := range all {
		if c.Name == "" && c.Purpose == ForSource {
			name = traits.SourceName(name)
		}
		if name == "" || (IsPattern(name) && !isOutside(name)) {
			continue
		}
		path, err := search.Find(c.subfolder, strings.TrimRight(name, "\n"))
		if err == nil {
			tried.Paths = append(tried.Paths, path)
		} else if isOutside(name) && control.IfWithheld(err) == nil {
			tried.Missing = true
		}
	}
}
