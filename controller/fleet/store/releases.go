package store

import (
	"time"

	"krikri/controller/fleet/waves"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

// Release is one release, and the state of its admission.
type Release struct {
	Sequence              uint64
	Assignment            string
	Mode                  release.Mode
	Playbook, PublishedBy string
	Published             time.Time
	Restores              uint64
	Rollout               waves.Rollout
	Wake                  time.Time // when the rollout is next to be stepped
	Gated, SkipGates      bool
	Secret                []byte // wrapped to the controller's key
}

// Slot returns where the release stands on a host.
func (r *Release) Slot() release.Slot { return release.SlotOf(r.Assignment, r.Mode) }

const selectReleases = `SELECT sequence, assignment, mode, playbook, published_at, published_by, restores,
	once, every, not_before, not_after, expires_at, wait_for, waves, open_wave, opened_at, halted, wave_failed, wake_at,
	gated, skip_gates, secret FROM releases `

func releaseFields(r *Release) []any {
	rollout := &r.Rollout
	terms := &r.Rollout.Terms
	return args{
		&r.Sequence, &r.Assignment, &r.Mode, &r.Playbook, asTime(&r.Published), &r.PublishedBy, &r.Restores,
		&terms.Once, &terms.Every, asTime(&terms.NotBefore), asTime(&terms.NotAfter), asTime(&terms.Expires), &terms.WaitFor,
		&rollout.Waves, &rollout.Open, asTime(&rollout.OpenedAt), &rollout.Halted, &rollout.WaveFailed, asTime(&r.Wake),
		&r.Gated, &r.SkipGates, &r.Secret,
	}
}

// Get returns one release.
func (s Releases) Get(sequence uint64) (r Release, found bool) {
	found = sequence < 1<<63 && s.tx.row(selectReleases+`WHERE sequence = $1`, args{sequence}, releaseFields(&r)...)
	return r, found
}

// All returns every release, newest first.
func (s Releases) All() []Release {
	return list(s.tx, selectReleases+`ORDER BY sequence DESC`, nil, releaseFields)
}

// IsReplaced reports whether a release's slot has a newer one.
func (s Releases) IsReplaced(r *Release) bool {
	return len(column[uint64](s.tx, `SELECT sequence FROM releases WHERE slot = $1 AND sequence > $2 LIMIT 1`, r.Slot(), r.Sequence)) > 0
}

// Before returns the release that was the newest of its slot before this one.
func (s Releases) Before(r *Release) (former Release, found bool) {
	found = s.tx.row(selectReleases+`WHERE slot = $1 AND sequence < $2 ORDER BY sequence DESC LIMIT 1`, args{r.Slot(), r.Sequence}, releaseFields(&former)...)
	return former, found
}

// Add adds a release.
func (s Releases) Add(r Release) {
	rollout := r.Rollout
	terms := r.Rollout.Terms
	s.tx.exec(`INSERT INTO releases VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23)`,
		r.Sequence, r.Assignment, r.Mode, r.Slot(), r.Playbook, micros(r.Published), r.PublishedBy, r.Restores,
		terms.Once, terms.Every, micros(terms.NotBefore), micros(terms.NotAfter), micros(terms.Expires), terms.WaitFor,
		rollout.Waves, rollout.Open, micros(rollout.OpenedAt), rollout.Halted, rollout.WaveFailed, micros(r.Wake),
		r.Gated, r.SkipGates, r.Secret)
}

// AddSource records which playbook a release is.
func (s Releases) AddSource(sequence uint64, source *operator.Source) {
	s.tx.exec(`INSERT INTO sources VALUES ($1, $2)`, sequence, s.tx.toJSON(source))
}

// Source returns which playbook a release is, or nil if its publisher has not told.
func (s Releases) Source(sequence uint64) (source *operator.Source) {
	s.tx.row(`SELECT source FROM sources WHERE sequence = $1`, args{sequence}, asJSON(&source))
	return source
}

// SaveRollout stores a release's Rollout and Wake.
func (s Releases) SaveRollout(r Release) {
	s.tx.exec(`UPDATE releases SET open_wave = $2, opened_at = $3, halted = $4, wave_failed = $5, wake_at = $6 WHERE sequence = $1`,
		r.Sequence, r.Rollout.Open, micros(r.Rollout.OpenedAt), r.Rollout.Halted, r.Rollout.WaveFailed, micros(r.Wake))
}

// Due returns the releases whose rollout or gates have asked to be woken by now.
func (s Releases) Due(now time.Time) []uint64 {
	return column[uint64](s.tx, `SELECT sequence FROM releases WHERE wake_at BETWEEN 1 AND $1
		UNION SELECT sequence FROM gates WHERE wake_at BETWEEN 1 AND $1`, micros(now))
}

// Manifest is the part of a release that is for one host or pool.
type Manifest struct {
	Sequence uint64
	Target   string
	Groups   []string
	Signed   release.Signed
}

const selectManifests = `SELECT sequence, target, group_names, document, signature FROM manifests `

func manifestFields(m *Manifest) []any {
	return args{&m.Sequence, &m.Target, asJSON(&m.Groups), &m.Signed.Document, &m.Signed.Signature}
}

// Get returns one manifest.
func (s Manifests) Get(sequence uint64, target string) (m Manifest, found bool) {
	found = s.tx.row(selectManifests+`WHERE sequence = $1 AND target = $2`, args{sequence, target}, manifestFields(&m)...)
	return m, found
}

// Of returns a release's manifests, in inventory order.
func (s Manifests) Of(sequence uint64) []Manifest {
	return list(s.tx, selectManifests+`WHERE sequence = $1 ORDER BY position`, args{sequence}, manifestFields)
}

// Add adds a release's manifests, which are in inventory order.
func (s Manifests) Add(manifests []Manifest) {
	rows := make([]args, len(manifests))
	for position, m := range manifests {
		rows[position] = args{m.Sequence, m.Target, position, s.tx.toJSON(m.Groups), m.Signed.Signature, m.Signed.Document}
	}
	s.tx.insert("manifests", rows, "")
}

// Resign replaces a manifest's signature.
func (s Manifests) Resign(m Manifest) {
	s.tx.exec(`UPDATE manifests SET signature = $3 WHERE sequence = $1 AND target = $2`, m.Sequence, m.Target, m.Signed.Signature)
}
