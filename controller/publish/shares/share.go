package shares

import (
	"slices"

	"krikri/controller/publish"
	"krikri/controller/publish/needs"
	"krikri/internal/value"
	"krikri/protocol/play"
	"krikri/protocol/seal"
)

// A hostShare gathers what one host, or one pool, receives.
type hostShare struct {
	b        *Builder
	host     string
	document play.Share
	// bundles lists the bundles of plays that the host gets.
	bundles []bundleKey
	files   wanted
	// seesProject is set if the host's modules can come upon its copy of the project.
	seesProject bool
	receiver    *receiver
}

// shares returns what each of some hosts or pools receives. An entry is nil if that is nothing.
func (c *content) shares(hosts []string) ([]*publish.Share, error) {
	// What a bundle holds rests on all who get it, so they are found first.
	begun := make([]*hostShare, len(hosts))
	for i, host := range hosts {
		begun[i] = c.begin(host)
	}
	made := make([]*publish.Share, len(hosts))
	for i, s := range begun {
		if s == nil {
			continue
		}
		var err error
		if made[i], err = c.finish(s); err != nil {
			return nil, err
		}
	}
	return made, nil
}

// begin finds the plays and bundles that a host gets. It returns nil if there are none.
func (c *content) begin(host string) *hostShare {
	b := c.b
	s := &hostShare{b: b, host: host, files: wanted{}, receiver: b.newReceiver(host)}
	for _, planned := range b.plays {
		s.addPlay(planned)
	}
	if len(s.bundles) == 0 && !b.live {
		return nil
	}
	if b.isControlMachine(host) {
		s.bundles = slices.Insert(s.bundles, 0, bundleKey{kind: ofCheckout})
	}
	if b.isControlMachine(host) || s.seesProject {
		s.bundles = append(s.bundles, bundleKey{kind: ofOutline})
	}
	s.bundles = slices.Insert(s.bundles, 0, bundleKey{kind: ofFleet})
	for _, key := range s.bundles {
		c.receivers[key] = append(c.receivers[key], s.receiver)
	}
	return s
}

// finish makes a host's share, and those of its bundles that no other host has needed yet.
func (c *content) finish(s *hostShare) (*publish.Share, error) {
	b := c.b
	host := s.host
	share := &publish.Share{Host: host, Groups: b.graph().GroupNames(host), Pool: b.IsPool(host)}
	for _, key := range s.bundles {
		index, err := c.index(key)
		if err != nil {
			return nil, err
		}
		share.Bundles = append(share.Bundles, index)
	}
	if err := s.addIdentities(); err != nil {
		return nil, err
	}
	var err error
	if s.document.GroupVars, err = b.groupVars(host); err != nil {
		return nil, err
	}
	s.addSecrets(c)
	if b.isControlMachine(host) {
		s.files.add(matched(c.files.view.plain.Own[host]))
	}
	if host == b.control && !b.live {
		s.files.add(c.builtFiles())
	}
	s.files.add(b.sent[host])
	s.document.Control, share.UsesControl = b.controlFor(host)
	share.UsesControl = share.UsesControl || s.mayPrompt() || s.needsVersion2()
	share.UsesPeers = b.peerPlan.isUsed()
	share.Serves = !b.live && slices.ContainsFunc(b.plays, func(planned *plannedPlay) bool { return b.serves(planned, host) })
	share.Files, s.document.Opened = c.files.readFor(host, s.files)
	share.Files = b.controlCopy.place(share.Files)
	key := seal.NewKey()
	s.document.Key = key[:]

	share.Document, err = play.ShareFormat.Marshal(s.document)
	return share, err
}

// addSecrets cuts the host's own variables and files down to the secrets that it needs, and adds those that its bundles withhold.
func (s *hostShare) addSecrets(c *content) {
	r := s.receiver
	c.withholdInShare(&s.document, r)
	s.files.add(r.files)
	s.files = r.neededFiles(s.files)
	s.document.Secrets = r.secrets
	s.document.Env = r.env
	s.document.Needs = r.sortedReasons()
}

// actsAsLocalhost reports whether the host runs the plays for localhost.
func (s *hostShare) actsAsLocalhost() bool {
	return !s.b.live && (s.b.control == "" || s.b.control == s.host)
}

// isIn reports whether the host may run a play under its own name.
func (s *hostShare) isIn(planned *plannedPlay) bool {
	if planned.isCandidate[s.host] {
		return true
	}
	if !s.b.live {
		return false
	}
	// Under play, the host may have joined the inventory since the plays were analysed.
	now, _ := s.b.project.QuietHosts(planned.schedule.Patterns)
	return planned.Play.Gates.Dynamic || slices.Contains(now, s.host)
}

// addPlay adds what the host gets of a play, as its host, as localhost or as a delegate.
func (s *hostShare) addPlay(planned *plannedPlay) {
	index := planned.Play.Index
	asLocalhost := planned.local && s.actsAsLocalhost()
	if asLocalhost {
		s.document.Plays = append(s.document.Plays, play.PlayRef{Play: index, AsLocalhost: true})
		s.addOwn(planned, s.b.localhost())
	}
	asItself := s.isIn(planned)
	if asItself {
		s.document.Plays = append(s.document.Plays, play.PlayRef{Play: index})
		s.addOwn(planned, s.host)
	}
	if s.isActedOn(planned) {
		s.document.ActedOnIn = append(s.document.ActedOnIn, index)
	}
	isDelegate := s.b.serves(planned, s.host)
	if isDelegate {
		s.bundles = append(s.bundles, bundleKey{ofRequesters, planned})
	}
	switch {
	case asLocalhost || asItself:
		s.bundles = append(s.bundles, bundleKey{ofPlay, planned})
	case isDelegate:
		s.bundles = append(s.bundles, bundleKey{ofExcerpt, planned})
	default:
		return
	}
	s.seesProject = s.seesProject || planned.MentionsProject
	if planned.HasLocalTasks {
		s.addLocalFiles(planned, asLocalhost, asItself)
	}
}

// addLocalFiles adds what a play's tasks on a local connection name, if the host runs those itself.
func (s *hostShare) addLocalFiles(planned *plannedPlay, asLocalhost, asItself bool) {
	if s.host == s.b.control {
		s.bundles = append(s.bundles, bundleKey{ofAllLocalFiles, planned})
		return
	}
	if !s.actsAsLocalhost() && !s.b.hasLocalConnection(s.host) {
		return
	}
	s.seesProject = true
	if len(planned.Common.Local) > 0 {
		s.bundles = append(s.bundles, bundleKey{ofLocalFiles, planned})
	}
	if own := planned.Own[s.host]; asItself && own != nil {
		s.files.add(own.Local)
	}
	if own := planned.Own[s.b.localhost()]; asLocalhost && own != nil {
		s.files.add(own.Local)
	}
}

// addOwn adds what a play needs for one inventory name alone.
func (s *hostShare) addOwn(planned *plannedPlay, name string) {
	own := planned.Own[name]
	if own == nil {
		return
	}
	s.files.add(own.Files)
	for path, want := range own.Vars {
		if s.document.VarsFiles == nil {
			s.document.VarsFiles = map[string]*play.VarsFile{}
		}
		s.document.VarsFiles[path] = planned.asReceived(path, want)
	}
}

// addIdentities adds the host's inventory variables, and localhost's if it acts as that.
func (s *hostShare) addIdentities() error {
	own, err := s.b.inventory(s.host)
	if err != nil {
		return err
	}
	s.document.Identities = map[string]play.Inventory{s.host: own}
	if s.actsAsLocalhost() {
		s.document.Identities[play.Localhost], err = s.b.inventory(s.b.localhost())
	}
	if err == nil && s.groupsLocalhost() {
		s.document.LocalGroupVars, err = s.b.groupVars(s.b.localhost())
	}
	return err
}

// groupVars returns what a host would gain from each group that group_by can put it in, or nil.
func (b *Builder) groupVars(host string) (gains map[string]*value.Dict, err error) {
	inventory := b.project.Inventory
	for _, planned := range b.plays {
		if len(planned.newGroups) == 0 {
			continue
		}
		for _, group := range inventory.GroupsWithVars(planned.Play.Dirs, needs.KnownGroups(planned.newGroups)) {
			fits := func(pattern string) bool { return needs.Matches(pattern, group) }
			if !slices.ContainsFunc(planned.newGroups, fits) {
				continue
			}
			if gains == nil {
				gains = map[string]*value.Dict{}
			}
			if gains[group], err = inventory.Gain(host, group, planned.Play.Dirs); err != nil {
				return nil, err
			}
		}
	}
	return gains, nil
}
