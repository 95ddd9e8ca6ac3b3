// Package shares decides what each host receives of a compiled project. It goes by
// package needs, which says what each play can read.
//
// # Who gets what
//
// A host gets nothing unless it is in a play, within --limit, or may be delegated a
// task. A pool stands for all its members, and with no inventory all hosts are one pool.
//
//   - Every such host gets the fleet's bundle: the settings, the extra variables, the
//     names of all hosts, groups and project files, the files of --include, and those
//     inventory variables of every host that a play reads through hostvars, as peerPlan
//     has rendered them.
//   - Each host of a play gets the play's bundle: its tasks and variables, and the
//     files that it can name on all of its hosts. If add_host or group_by can change a
//     play's hosts, every host within --limit counts as one of them.
//   - Each host alone gets its share: its inventory variables, the files that a play
//     names only for it, and the variables of the groups that group_by can put it in.
//   - A delegate gets, for each requester, the inventory variables and files that the
//     delegated tasks name. If it is not in the play, it gets only an excerpt of that:
//     the delegated tasks, the ways to them, and what they read.
//   - Plays for localhost, and localhost's variables, go to the host that --localhost
//     names, or else to every host. Under play they go to a temporary agent, which
//     reads the project itself. So do the files that tasks on localhost name.
//   - A control machine gets every plain file of the project, in one bundle for all such
//     hosts. They, and hosts whose modules can see the project, also get its outline.
//
// Those documents are then cut to the secrets that each host can use, as secretPlan has them. One that
// not all readers of a bundle need goes into the shares of those that do, and so does a private file.
//
// A vaulted file is opened only for a host that names it in full, or that it is named after. Of a file of
// variables that only a wildcard matches, the secrets are withheld. A withheld value
// or file is an error where it is read, and never looks absent.
//
// The controller gets the plan of a standing release: which plays have gates, and
// which hosts may ask what there. There is none if no host ever has to ask.
package shares

import (
	"slices"
	"time"

	"krikri/controller/compile"
	"krikri/controller/project"
	"krikri/controller/publish/needs"
	"krikri/internal/ansible/hosts"
	"krikri/internal/value"
	"krikri/protocol/api"
	"krikri/protocol/play"
	"krikri/protocol/release"
)

// DefaultDeadline bounds a standing run unless the publisher says otherwise.
const DefaultDeadline = 6 * time.Hour

// Options holds the flags that shape a release.
type Options struct {
	// Localhost is "each", a host's name, or empty for the default.
	Localhost string
	Env       map[string]string
	Include   []string
	// Share holds globs of the secret variables that every host gets.
	Share           []string
	CreatePasswords bool
	// Vendored maps URLs to the files here that every host is to have in their place.
	Vendored map[string]string
	// Platforms, if set, returns by host the operator.PlatformFacts that it has reported.
	// They decide only what is worth a note.
	Platforms func() map[string]map[string]string
	// Name is the assignment's, if that is not the playbook's own.
	Name string
	// CopiesOf returns where a host keeps its copies of projects, or nil if it has not told.
	// Without it, hosts know the project by this machine's paths.
	CopiesOf func(host string) (*api.Copies, error)
	// CachedFacts, if set, returns the facts that a host starts with under play and exec.
	CachedFacts func(host string) *value.Dict
	// DryRun leaves missing passwords unmade.
	DryRun bool
	// Once and Every are set if the publisher has said how often the release is to run.
	Once, Every bool
	Deadline    time.Duration
	// Progress, if set, is told how many of the lookups' trials are done.
	Progress func(done, total int64)
}

// Builder makes the content of releases from one project.
type Builder struct {
	// Notes holds what Standing has found that the publisher should know.
	Notes Notebook
	// deadLines holds the places that are worth no note.
	deadLines deadLines

	project *project.Project
	options Options
	finder  *needs.Finder
	// pools keeps the answers of IsPool.
	pools    map[string]bool
	hasPools bool
	// versions keeps the answers of playNeedsVersion2.
	versions map[versionKey]bool

	// live is set if the hosts are led by a play command.
	live bool
	// noInventory is set if the release is for no host but localhost, so that all are one pool.
	noInventory bool
	// control is the host that stands for the control machine. It is empty if each
	// host does so for itself.
	control     string
	controlCopy controlCopy

	// plays is nil until the plays have been analysed. sharing and grants hold for them all.
	plays   []*plannedPlay
	sharing play.Sharing
	grants  play.Grants

	controlPlan controlPlan
	peerPlan    peerPlan
	secretPlan  secretPlan
	// claims is nil until CheckClaims is called.
	claims *claimChecker
	// sent holds, by host, the files that only a trial could name. sentByPath holds what
	// each such name comes to.
	sent       map[string]wanted
	sentByPath map[string][]needs.Found
}

// New returns a builder for a project whose playbook has been compiled.
func New(p *project.Project, options Options) *Builder {
	b := &Builder{project: p, options: options, pools: map[string]bool{}, versions: map[versionKey]bool{}}
	b.finder = needs.NewFinder(p, b.IsPool)
	b.finder.IsLocal = func(host string) bool { return hosts.IsLocalhost(host) || b.hasLocalConnection(host) }
	b.finder.IsOwnControlMachine = b.isOwnControlMachine
	return b
}

// IsPool reports whether an inventory host stands for many machines.
func (b *Builder) IsPool(host string) bool {
	if pool, known := b.pools[host]; known {
		return pool
	}
	// A fault in the host's variables is reported when its share is made.
	vars, _ := b.project.HostVars(host, b.project.Playbook.Plays[0])
	flagged, _ := value.ParseBool(get(vars, "krikri_pool"))
	b.pools[host] = flagged || host == release.Everyone
	return b.pools[host]
}

// Sharing says what hosts may read of each other.
func (b *Builder) Sharing() play.Sharing { return b.sharing }

// Grants says what one enrolled host may bring about on another in a play. What a
// host has set on itself may come from any play.
func (b *Builder) Grants(p *compile.Play) play.Grants {
	grants := b.plays[p.Index].Grants
	grants.Own = b.grants.Own
	return grants
}

// MayGive reports whether a task of a play can give a host facts, through delegate_facts.
func (b *Builder) MayGive(p *compile.Play, host string) bool {
	fits := func(pattern string) bool { return needs.Matches(b.graph().Canonical(pattern), host) }
	return slices.ContainsFunc(b.plays[p.Index].Tasks, func(task *needs.ReachedTask) bool {
		return task.May(play.DelegateFacts) && task.MayDelegateTo(fits)
	})
}

// Fatal reports whether one host's failure fails a play for the others.
func (b *Builder) Fatal(p *compile.Play) bool {
	root := needs.ReachedTask{Task: p.Root}
	if root.Keyword(play.AnyErrorsFatal) == nil {
		return b.project.Config.AnyErrorsFatal
	}
	return root.May(play.AnyErrorsFatal)
}

func (b *Builder) graph() *hosts.Graph { return b.project.Inventory.Graph() }

// localhost returns the inventory's name for the control machine.
func (b *Builder) localhost() string { return b.graph().Localhost(play.Localhost) }

// withoutLocalhost returns a copy of names without those that mean the control machine.
func withoutLocalhost(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), hosts.IsLocalhost)
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

func sortedSet(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// get returns a dict's value, or None.
func get(d *value.Dict, key string) value.Value {
	v, _ := d.Get(key)
	return v
}
