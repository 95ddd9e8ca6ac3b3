package executor

import (
	"maps"
	"slices"

	"krikri/agent/peers"
	"krikri/agent/vars"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// A sharedRenderer renders those shared variables that only their own host can: the included
// ones, and those that the release calls provisional. Peers get the results as data.
type sharedRenderer struct {
	hosts *hostVariables
	news  *peers.News
	// byIdentity is empty until a play has begun.
	byIdentity map[string]*renderedVariables
}

// renderedVariables is what has been rendered of one identity.
type renderedVariables struct {
	// reads holds, by variable, the names that it read when it was last rendered.
	reads map[string]map[string]bool
	// changed holds the names that have been set since.
	changed map[string]bool
	// generation and dir are those of the inventory with which they were rendered.
	generation int
	dir        string
}

// anyName stands among the names that a variable reads, if it has listed them all.
const anyName = ""

// noteChange notes a change to an identity's values.
func (r *sharedRenderer) noteChange(identity string, change *gate.Values) {
	state := r.byIdentity[identity]
	if state == nil {
		return
	}
	for _, variables := range []*value.Dict{change.Facts, change.Included, change.Set} {
		for name := range variables.Named() {
			state.changed[name] = true
		}
	}
	state.changed[anyName] = true
	if change.Facts.Len() > 0 || change.ClearFacts {
		state.changed["ansible_facts"] = true
	}
	if change.ClearFacts {
		clear(state.reads)
	}
}

// refresh renders the variables of an identity that may have changed, and tells the peers.
func (r *sharedRenderer) refresh(identity string) {
	if !r.hosts.release.Fleet.Sharing.Any() {
		return
	}
	generation, dir := r.hosts.view.Generation(), r.hosts.now.play.Dir
	state := r.byIdentity[identity]
	if state == nil || state.generation != generation || state.dir != dir {
		state = &renderedVariables{reads: map[string]map[string]bool{}, changed: map[string]bool{anyName: true}, generation: generation, dir: dir}
		r.byIdentity[identity] = state
	}
	if len(state.changed) == 0 {
		return
	}
	changed := slices.Collect(maps.Keys(state.changed))
	clear(state.changed)

	host := r.hosts.own(identity)
	rendered := value.NewDict()
	for _, name := range r.hosts.renderedForPeers(host) {
		reads, isKnown := state.reads[name]
		if isKnown && !slices.ContainsFunc(changed, func(each string) bool { return reads[each] }) {
			continue
		}
		scope := &noticedScope{Scope: r.hosts.of(host), reads: map[string]bool{}}
		if stored, isDefined := scope.Lookup(name); isDefined {
			rendered.Set(name, r.render(scope, stored, name, identity))
		}
		state.reads[name] = scope.reads
	}
	if rendered.Len() > 0 {
		r.news.NoteValues(identity, &gate.Values{Rendered: rendered})
	}
}

// render returns a variable as data. What a lookup gives may be private, so it must be asked for by name.
func (r *sharedRenderer) render(scope jinja.Scope, stored value.Value, name, identity string) value.Value {
	c := r.hosts.engine.Context(scope)
	rendered := c.AsData(stored, name, identity)
	if c.HasLookedUp() && !slices.Contains(r.hosts.release.Fleet.Sharing.Names, name) {
		return play.NotNamed(name)
	}
	return rendered
}

// renderedForPeers names the variables that a host renders for its peers.
func (h *hostVariables) renderedForPeers(host vars.Host) []string {
	names := slices.Clone(h.view.Provisional(host.Name))
	for name, v := range host.Values.Included.Named() {
		if h.release.Fleet.Sharing.Has(name) && !slices.Contains(names, name) && value.HasTemplate(v) {
			names = append(names, name)
		}
	}
	return names
}

// A noticedScope notes the names that are looked up in it.
type noticedScope struct {
	jinja.Scope
	reads map[string]bool
}

func (s *noticedScope) Lookup(name string) (value.Value, bool) {
	s.reads[name] = true
	return s.Scope.Lookup(name)
}

func (s *noticedScope) Names() []string {
	s.reads[anyName] = true
	return s.Scope.Names()
}
