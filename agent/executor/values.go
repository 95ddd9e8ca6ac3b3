package executor

import (
	"krikri/agent/job"
	"krikri/agent/peers"
	"krikri/agent/vars"
	"krikri/internal/value"
	"krikri/protocol/gate"
)

// valueStore holds what tasks have learnt and set on the agent's identities.
type valueStore struct {
	host        string
	mergeHashes bool
	news        *peers.News
	shared      *sharedRenderer
	byIdentity  map[string]*gate.Values

	// unsaved holds the changes since the run was last saved. It stays empty unless isSaved is set.
	isSaved bool
	unsaved vars.Changes
	// generation counts the changes to facts, each of which drops ownFacts.
	generation int
	ownFacts   *value.Dict
}

func newValueStore(release *job.Release, news *peers.News, isSaved bool) *valueStore {
	return &valueStore{
		host:        release.Host,
		mergeHashes: release.Fleet.Settings.MergeHashes,
		news:        news,
		byIdentity:  map[string]*gate.Values{},
		isSaved:     isSaved,
	}
}

// of returns an identity's values.
func (s *valueStore) of(identity string) *gate.Values {
	if s.byIdentity[identity] == nil {
		s.byIdentity[identity] = &gate.Values{}
	}
	return s.byIdentity[identity]
}

// startFrom gives the host the facts that the operator's cache has of it. The peers know of
// them, and a run that is restored gets them from its release again.
func (s *valueStore) startFrom(cached *value.Dict) {
	if cached.Len() > 0 {
		s.keep(s.host, &gate.Values{Facts: value.DictAsData(cached)})
		s.unsaved = nil
	}
}

// store makes a change to an identity's values, and notes it for the journal and the peers.
func (s *valueStore) store(identity string, change *gate.Values) {
	s.news.NoteValues(identity, s.keep(identity, change))
}

// keep is store that tells no peer. It returns the change as it has been made.
func (s *valueStore) keep(identity string, change *gate.Values) *gate.Values {
	values := s.of(identity)
	if s.mergeHashes {
		merged := *change
		merged.Included = mergedInto(values.Included, change.Included)
		merged.Set = mergedInto(values.Set, change.Set)
		change = &merged
	}
	values.Apply(change)
	if change.Facts.Len() > 0 || change.ClearFacts {
		s.generation++
		s.ownFacts = nil
	}
	if s.isSaved {
		s.unsaved.Add(identity, change)
	}
	s.shared.noteChange(identity, change)
	return change
}

// mergedInto returns change, with each variable merged into its old value.
func mergedInto(old, change *value.Dict) *value.Dict {
	out := change.Clone()
	for name, v := range change.Named() {
		if under, ok := old.Get(name); ok {
			out.Set(name, value.Merge(under, v))
		}
	}
	return out
}

// namespacedFacts returns a host's facts as ansible_facts shows them.
func (s *valueStore) namespacedFacts(host vars.Host) *value.Dict {
	if host.Values != s.byIdentity[s.host] {
		return vars.Namespaced(host.Values.Facts)
	}
	if s.ownFacts == nil {
		s.ownFacts = vars.Namespaced(host.Values.Facts)
	}
	return s.ownFacts
}

// save returns all values if whole is set, and otherwise the changes since it was last called.
func (s *valueStore) save(whole bool) map[string]*gate.Values {
	changes := s.unsaved
	s.unsaved = nil
	if whole {
		return s.byIdentity
	}
	return changes
}

// restore applies what save has returned.
func (s *valueStore) restore(saved map[string]*gate.Values) {
	for identity, change := range saved {
		s.of(identity).Apply(change)
		s.news.NoteRestored(identity, change)
	}
}
