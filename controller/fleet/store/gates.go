package store

import (
	"time"

	"krikri/protocol/release"
)

// FactsSlot is where Shared keeps the facts that a host last sent.
const FactsSlot release.Slot = ""

// Shared returns a host's sealed values for its peers, or nil.
func (t *Tx) Shared(host string, slot release.Slot) (sealed []byte) {
	t.row(`SELECT sealed FROM shared WHERE host = $1 AND slot = $2`, args{host, slot}, &sealed)
	return sealed
}

// PutShared replaces a host's sealed values.
func (t *Tx) PutShared(host string, slot release.Slot, sealed []byte) {
	t.exec(`INSERT INTO shared VALUES ($1, $2, $3) ON CONFLICT (host, slot) DO UPDATE SET sealed = $3`, host, slot, sealed)
}

// Plan returns a release's sealed plan of gates, or nil.
func (t *Tx) Plan(sequence uint64) (sealed []byte) {
	t.row(`SELECT sealed FROM plans WHERE sequence = $1`, args{sequence}, &sealed)
	return sealed
}

// AddPlan stores a release's sealed plan of gates.
func (t *Tx) AddPlan(sequence uint64, sealed []byte) {
	t.exec(`INSERT INTO plans VALUES ($1, $2)`, sequence, sealed)
}

// Gates tells how far the stored state of a release's gates has come. A copy in
// memory from before Floor cannot be brought up to date.
type Gates struct {
	Revision, Floor int64
	Wake            time.Time // when they are next to be stepped
}

// Gates returns the zero value for gates that have never been stepped.
func (t *Tx) Gates(sequence uint64) (g Gates) {
	t.row(`SELECT revision, floor, wake_at FROM gates WHERE sequence = $1`, args{sequence}, &g.Revision, &g.Floor, asTime(&g.Wake))
	return g
}

// GateParts returns, by host, the sealed parts of the state that have changed since a revision.
func (t *Tx) GateParts(sequence uint64, since int64) map[string][]byte {
	parts := map[string][]byte{}
	var host string
	var sealed []byte
	t.rows(`SELECT host, sealed FROM gate_parts WHERE sequence = $1 AND revision > $2`, args{sequence, since},
		args{&host, &sealed}, func() { parts[host] = sealed })
	return parts
}

// PutGates stores a step of a release's gates, with the sealed parts that it changed.
func (t *Tx) PutGates(sequence uint64, g Gates, parts map[string][]byte) {
	t.exec(`INSERT INTO gates VALUES ($1, $2, $3, $4) ON CONFLICT (sequence) DO UPDATE SET wake_at = $2, revision = $3`,
		sequence, micros(g.Wake), g.Revision, g.Floor)
	var rows []args
	for host, sealed := range parts {
		rows = append(rows, args{sequence, host, g.Revision, sealed})
	}
	t.insert("gate_parts", rows, `ON CONFLICT (sequence, host) DO UPDATE SET revision = excluded.revision, sealed = excluded.sealed`)
}

// Lane is the latest request on one lane of a host's Link.
type Lane struct {
	Sequence uint64
	Host     string
	Lane     int
	Run      string
	Number   int64
	Reply    []byte // sealed; nil while the request waits
}

// Lane returns one lane. Its Run is empty if it has never been used.
func (t *Tx) Lane(sequence uint64, host string, lane int) Lane {
	l := Lane{Sequence: sequence, Host: host, Lane: lane}
	t.row(`SELECT run, number, reply FROM lanes WHERE sequence = $1 AND host = $2 AND lane = $3`,
		args{sequence, host, lane}, &l.Run, &l.Number, &l.Reply)
	return l
}

// Await records that a new request waits on a lane.
func (t *Tx) Await(l Lane) {
	t.exec(`INSERT INTO lanes VALUES ($1, $2, $3, $4, $5, NULL)
		ON CONFLICT (sequence, host, lane) DO UPDATE SET run = $4, number = $5, reply = NULL`, l.Sequence, l.Host, l.Lane, l.Run, l.Number)
}

// Answer stores the sealed reply to a lane's request, if one waits.
func (t *Tx) Answer(sequence uint64, host string, lane int, sealed []byte) {
	t.exec(`UPDATE lanes SET reply = $4 WHERE sequence = $1 AND host = $2 AND lane = $3 AND reply IS NULL`, sequence, host, lane, sealed)
}
