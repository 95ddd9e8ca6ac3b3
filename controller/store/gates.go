package store

import (
	"time"

	"krikri/protocol/release"
)

// FactsSlot is where Shared keeps the facts that a host sent when it enrolled.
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

// Gates returns the sealed state of a release's gates, or nil.
func (t *Tx) Gates(sequence uint64) (sealed []byte) {
	t.row(`SELECT state FROM gates WHERE sequence = $1`, args{sequence}, &sealed)
	return sealed
}

// PutGates stores the state of a release's gates, and when they are to be woken.
func (t *Tx) PutGates(sequence uint64, sealed []byte, wake time.Time) {
	t.exec(`INSERT INTO gates VALUES ($1, $2, $3) ON CONFLICT (sequence) DO UPDATE SET wake_at = $2, state = $3`, sequence, micros(wake), sealed)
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
