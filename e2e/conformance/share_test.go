package conformance

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"krikri/agent/cache"
	"krikri/e2e/rig"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/api"
	"krikri/protocol/play"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

// share is what publish has given a host.
type share struct {
	host    string
	own     play.Share
	fleet   *play.Fleet
	plays   []*play.Play
	clients []*play.Requesters // the hosts that may delegate to it
	// files holds paths within the project, be they sent as they are, decrypted or compiled.
	files map[string]bool
}

// installed returns the release that a host's agent has installed, or nil.
func (f *fleet) installed(host string) (*cache.Release, error) {
	folders, _ := filepath.Glob(filepath.Join(f.rig.State(host), "assignments/*"))
	if len(folders) == 0 {
		return nil, nil
	}
	data, err := os.ReadFile(filepath.Join(f.rig.State(host), "identity"))
	if err != nil {
		return nil, err
	}
	var identity api.Identity
	if err := wire.Decode(data, &identity); err != nil {
		return nil, err
	}
	return cache.Slot{Dir: folders[0], Key: seal.Key(identity.SealKey).Derive("agent state", "")}.Load()
}

// share opens what a host has been given, which may be nothing.
func (f *fleet) share(host string) *share {
	f.t.Helper()
	s := &share{host: host, fleet: &play.Fleet{}, files: map[string]bool{}}
	release, err := f.installed(host)
	if err == nil && release != nil {
		err = s.open(release)
	}
	if err != nil {
		f.t.Fatalf("cannot open the share of %s: %v", host, err)
	}
	if release != nil {
		for _, path := range s.paths(release) {
			s.files[f.within(path)] = true
		}
	}
	return s
}

func (s *share) open(release *cache.Release) error {
	for _, document := range release.Bundles {
		var bundle play.Bundle
		if err := play.BundleFormat.Unmarshal(document, &bundle); err != nil {
			return err
		}
		switch {
		case bundle.Fleet != nil:
			s.fleet = bundle.Fleet
		case bundle.Play != nil:
			s.plays = append(s.plays, bundle.Play)
		case bundle.Requesters != nil:
			s.clients = append(s.clients, bundle.Requesters)
		}
	}
	return play.ShareFormat.Unmarshal(release.Share, &s.own)
}

// paths returns the publisher's path of each file whose content the host has.
func (s *share) paths(release *cache.Release) []string {
	paths := slices.Collect(maps.Keys(s.own.VarsFiles))
	paths = slices.AppendSeq(paths, maps.Keys(s.own.Opened))
	paths = slices.AppendSeq(paths, maps.Keys(s.fleet.Opened))
	for _, file := range release.Files {
		if file.Content != nil {
			paths = append(paths, file.Path)
		}
	}
	for _, p := range s.plays {
		paths = slices.AppendSeq(paths, maps.Keys(p.Opened))
		paths = slices.AppendSeq(paths, maps.Keys(p.Units.VarsFiles))
		for _, file := range p.Units.TaskFiles {
			paths = append(paths, file.Path)
		}
	}
	return paths
}

// has reports whether the host can come by a variable. mayAddHosts is set if
// add_host can have put the variable into the inventory.
func (s *share) has(v variable, mayAddHosts bool) bool {
	switch v.source {
	case "extra-vars":
		return defines(s.fleet.Extra, v.name)
	case "inventory":
		return s.hasInInventory(v) || (mayAddHosts && defines(s.plays, v.name))
	case "project":
		return defines(s.plays, v.name) || defines(s.own.VarsFiles, v.name)
	}
	// The run itself makes the others, but a peer tells only what the release says.
	sharing := s.fleet.Sharing
	return s.actsAs(v.owner) || s.serves(v.owner) || sharing.Computed || slices.Contains(sharing.Names, v.name)
}

func (s *share) hasInInventory(v variable) bool {
	places := []any{s.own.Identities[v.owner], s.fleet.Peers[v.owner]}
	if v.owner == s.host {
		places = append(places, s.own.GroupVars)
	}
	for _, clients := range s.clients {
		places = append(places, clients.Hosts[v.owner])
	}
	return defines(places, v.name)
}

func (s *share) actsAs(host string) bool {
	_, found := s.own.Identities[host]
	return found
}

func (s *share) serves(host string) bool {
	return slices.ContainsFunc(s.clients, func(clients *play.Requesters) bool {
		_, found := clients.Hosts[host]
		return found
	})
}

// defines reports whether a document holds a set of variables in which name has a
// value that can be read. It does not look into the values.
func defines(document any, name string) bool {
	if dict, ok := document.(*value.Dict); ok {
		stored, found := dict.Get(name)
		// A variable that is undefined once it is rendered has been given.
		failure, fails := stored.(value.Unavailable)
		return found && (!fails || failure.Err.Kind == diag.Undefined)
	}
	var members []reflect.Value
	switch v := reflect.Indirect(reflect.ValueOf(document)); v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			members = append(members, field)
		}
	case reflect.Slice, reflect.Map:
		for _, member := range v.Seq2() {
			members = append(members, member)
		}
	}
	return slices.ContainsFunc(members, func(member reflect.Value) bool {
		return member.CanInterface() && defines(member.Interface(), name)
	})
}

// lacks lists the files and variables of r that the host has not been given.
func (c recorded) lacks(f *fleet, s *share, r *reads) []string {
	addsHosts := strings.Contains(c.inputs["site.yml"], "add_host")
	var missing []string
	for _, file := range r.files {
		if !s.files[file] && !slices.Contains(f.expected.NotNeeded, file) {
			missing = append(missing, "the file "+file)
		}
	}
	for _, v := range r.variables {
		// Local play looks up how to reach a delegate, which an agent never has to do.
		reachesDelegate := v.name == "ansible_connection" && slices.Contains(c.want.delegates(), v.owner)
		if !reachesDelegate && !s.has(v, addsHosts) && !slices.Contains(f.expected.NotNeeded, v.name) {
			missing = append(missing, fmt.Sprintf("the %s variable %s of %s", v.source, v.name, v.owner))
		}
	}
	return missing
}

// givesAllOf wants each host to have been given what local play read for it.
// What was read for localhost must be with one of the hosts.
func (c recorded) givesAllOf(f *fleet, byHost map[string]*reads) error {
	var faults []error
	for _, host := range slices.Sorted(maps.Keys(byHost)) {
		candidates := []string{host}
		if host == "localhost" {
			candidates = f.hosts
		}
		var missing []string
		for _, candidate := range candidates {
			missing = c.lacks(f, f.share(candidate), byHost[host])
			if missing == nil {
				break
			}
		}
		if missing != nil {
			faults = append(faults, fmt.Errorf("%s is not given %s", host, strings.Join(missing, ", ")))
		}
	}
	return errors.Join(faults...)
}

// A project is read in full, and then published with tasks and variables taken out.
func TestWhatIsReadAndNotGivenIsFound(t *testing.T) {
	rig.NeedMounts(t)
	t.Parallel()
	const play = "- hosts: h1\n  gather_facts: false\n"
	full := recorded{want: answer{RC: "0\n"}, inputs: map[string]string{
		"inventory": "h1 ansible_connection=local own=1\nh2 ansible_connection=local rack=2\n",
		"args":      "-e extra=3",
		"more.yml":  "- debug: msg={{ own }}{{ hostvars.h2.rack }}{{ extra }}{{ inside }}{{ lookup('file', 'note') }}\n",
		"note":      "text\n",
		"unread":    "text\n",
		"site.yml":  play + "  vars: {inside: 4}\n  tasks: [include_tasks: more.yml]\n",
	}}
	cut := recorded{inputs: maps.Clone(full.inputs)}
	cut.inputs["inventory"] = "h1 ansible_connection=local\nh2 ansible_connection=local rack=2\n"
	cut.inputs["args"] = ""
	cut.inputs["site.yml"] = play + "  tasks: [debug: msg=less]\n"

	read := full.reads(t, thisMachine(t))
	check := func(c recorded) error {
		f := newFleet(t, c, thisMachine)
		f.rig.Controller(c.args(t, "publish")...).Expect(0)
		if _, err := f.runTogether(f.hosts, nil); err != nil {
			t.Fatal(err)
		}
		return c.givesAllOf(f, read)
	}
	if err := check(full); err != nil {
		t.Errorf("the whole project: %v", err)
	}
	want := "h1 is not given the file note, the file more.yml, the extra-vars variable extra of h1, " +
		"the project variable inside of h1, the inventory variable own of h1, the inventory variable rack of h2"
	if err := check(cut); err == nil || err.Error() != want {
		t.Errorf("want %q, got %v", want, err)
	}
}
