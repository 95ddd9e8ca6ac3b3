package executor

import (
	"context"

	"krikri/agent/job"
	"krikri/agent/peers"
	"krikri/agent/peers/delegation"
	"krikri/agent/secrets"
	"krikri/internal/control"
	"krikri/internal/masking"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/play"
	"krikri/protocol/seal"
)

// run holds the parts that all plays of a run share.
type run struct {
	release  *job.Release
	settings *play.Settings
	fleet    *peers.Fleet
	modules  Modules
	backlog  Backlog
	// journal is nil if the run need not outlive its process.
	journal      *journal
	rebootStreak int
	limits       Limits

	now       *current
	progress  *progress
	out       *output
	values    *valueStore
	templates *templates
	hosts     *hostVariables
	varsFiles *varsFiles
	tasks     taskIndex
	python    *pythonFinder

	onceChanges *onceChanges
	// These are those of Config.
	failedTasks *FailedTasks
	known       *masking.Known
	secretFiles *secrets.Files
	jobKey      seal.Key
}

func newRun(config Config, fleet *peers.Fleet, state State) *run {
	release := config.Release
	r := &run{
		release:      release,
		settings:     &release.Fleet.Settings,
		fleet:        fleet,
		modules:      config.Modules,
		backlog:      config.Backlog,
		rebootStreak: config.RebootStreak,
		limits:       config.Limits,
		failedTasks:  config.FailedTasks,
		known:        config.Known,
		secretFiles:  config.SecretFiles,
		jobKey:       config.JobKey,
		now:          &current{identity: release.Host, ctx: context.Background(), whole: context.Background()},
		progress:     &progress{Stats: map[string]*event.Stats{}},
		tasks:        taskIndex{},
		python:       newPythonFinder(&release.Fleet.Settings),
	}
	r.onceChanges = newOnceChanges(config)
	if config.Journal != nil {
		r.journal = &journal{Journal: config.Journal, state: state}
	}
	r.out = &output{events: config.Events, now: r.now, warned: map[string]bool{}}
	r.values = newValueStore(release, fleet.News, r.journal != nil)
	r.templates = newTemplates(release, fleet, r.now, r.out, config.PasswordDir)
	r.templates.helper.Shelf = config.Shelf
	r.hosts = &hostVariables{release: release, view: fleet.View, peers: fleet.Hosts, now: r.now, values: r.values, engine: r.templates.engine}
	r.hosts.trace = config.Trace
	r.hosts.once = r.onceChanges
	r.hosts.shownPaths = control.ShownPaths{Machine: fleet.Control}
	r.values.shared = &sharedRenderer{hosts: r.hosts, news: fleet.News, byIdentity: map[string]*renderedVariables{}}
	r.values.startFrom(release.Share.CachedFacts)
	r.varsFiles = &varsFiles{release: release, project: fleet.Project, control: fleet.Control, now: r.now, out: r.out}
	return r
}

// stats returns the recap of the identity that the agent now acts as.
func (r *run) stats() *event.Stats {
	all := r.progress.Stats
	if all[r.now.identity] == nil {
		all[r.now.identity] = &event.Stats{}
	}
	return all[r.now.identity]
}

// current says what the run is at. The parts that outlast a play read it here.
type current struct {
	// play is nil between plays.
	play *play.Play
	// identity is the inventory host that the agent acts as: its own, or localhost.
	identity string
	// ctx is the context of the current step. A template has none of its own.
	ctx context.Context
	// whole is the context of the whole run, which outlasts its deadline.
	whole context.Context
	// stopped is an error that came up where it could not end the run, as within a
	// template. The current task ends the run with it.
	stopped error
	// asker is what is being evaluated, for a query to name. It is nil between plays.
	asker delegation.Asker
	// actor is the host whose task is being served, or nil.
	actor *delegation.Actor
	// quiet is set while another host's task is explored.
	quiet bool
}

// stop has the current task end the run with err, unless it has an error to end with already.
func (c *current) stop(err error) {
	if c.stopped == nil {
		c.stopped = err
	}
}

// takeStopped returns the error that the current task must end with, and forgets it.
func (c *current) takeStopped() error {
	err := c.stopped
	c.stopped = nil
	return err
}

// progress is the state that outlasts a play. It is saved as it is.
type progress struct {
	// Stats holds the recap, by identity.
	Stats       map[string]*event.Stats `cbor:"4,keyasint,omitempty"`
	Failed      bool                    `cbor:"5,keyasint,omitempty"`
	Unreachable bool                    `cbor:"6,keyasint,omitempty"`
	Totals      []gate.Total            `cbor:"8,keyasint,omitempty"`
	Reboots     int                     `cbor:"10,keyasint,omitempty"`
	// RebootLoop is set once a reboot has been refused as a loop.
	RebootLoop bool `cbor:"12,keyasint,omitempty"`
	// Cutoff names the limit that has cut the run off, if one has.
	Cutoff string `cbor:"13,keyasint,omitempty"`
	// FailedWith says which failure of another host has failed this one, if any has.
	FailedWith string `cbor:"14,keyasint,omitempty"`
}

func (p *progress) clearErrors() {
	p.Failed = false
	p.Unreachable = false
}

// journal is a Journal together with the state that it is to keep.
type journal struct {
	Journal
	state State
}

func (j *journal) save() error { return j.Save(j.state) }

func (j *journal) note() error { return j.Note(j.state) }

// taskIndex finds tasks by their play's index and their ID. A play is indexed on first use.
type taskIndex map[int]map[int]*play.Task

// find returns nil if the play has no such task.
func (x taskIndex) find(p *play.Play, id int) *play.Task {
	byID := x[p.Index]
	if byID == nil {
		byID = map[int]*play.Task{}
		p.Walk(func(task *play.Task) { byID[task.ID] = task })
		x[p.Index] = byID
	}
	return byID[id]
}

// addUnits gives a play what has been compiled since it was sent.
func (x taskIndex) addUnits(p *play.Play, units play.Units) {
	p.Units.Add(units)
	if byID := x[p.Index]; byID != nil {
		units.Walk(func(task *play.Task) { byID[task.ID] = task })
	}
}

// get returns an entry of a dict, or None.
func get(d *value.Dict, key string) value.Value {
	v, _ := d.Get(key)
	return v
}
