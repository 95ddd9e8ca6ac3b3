package store

import (
	"time"
)

// Plan returns a release's sealed plan of gates, or nil.
func (s Gates) Plan(sequence uint64) (sealed []byte) {
	s.tx.row(`SELECT sealed FROM plans WHERE sequence = $1`, args{sequence}, &sealed)
	return sealed
}

// AddPlan stores a release's sealed plan of gates.
func (s Gates) AddPlan(sequence uint64, sealed []byte) {
	s.tx.exec(`INSERT INTO plans VALUES ($1, $2)`, sequence, sealed)
}

// GateProgress tells how far the stored state of a release's gates has come. A copy in
// memory from before Floor cannot be brought up to date.
type GateProgress struct {
	Revision, Floor int64
	Wake            time.Time // when they are next to be stepped
}

// Progress returns the zero value for gates that have never been stepped.
func (s Gates) Progress(sequence uint64) (g GateProgress) {
	s.tx.row(`SELECT revision, floor, wake_at FROM gates WHERE sequence = $1`, args{sequence}, &g.Revision, &g.Floor, asTime(&g.Wake))
	return g
}

// Parts returns, by host, the sealed parts of the state that have changed since a revision.
func (s Gates) Parts(sequence uint64, since int64) map[string][]byte {
	parts := map[string][]byte{}
	var host string
	var sealed []byte
	s.tx.rows(`SELECT host, sealed FROM gate_parts WHERE sequence = $1 AND revision > $2`, args{sequence, since},
		args{&host, &sealed}, func() { parts[host] = sealed })
	return parts
}

// Put stores a step of a release's gates, with the sealed parts that it changed.
func (s Gates) Put(sequence uint64, g GateProgress, parts map[string][]byte) {
	s.tx.exec(`INSERT INTO gates VALUES ($1, $2, $3, $4) ON CONFLICT (sequence) DO UPDATE SET wake_at = $2, revision = $3`,
		sequence, micros(g.Wake), g.Revision, g.Floor)
	var rows []args
	for host, sealed := range parts {
		rows = append(rows, args{sequence, host, g.Revision, sealed})
	}
	s.tx.insert("gate_parts", rows, `ON CONFLICT (sequence, host) DO UPDATE SET revision = excluded.revision, sealed = excluded.sealed`)
}

// GateRequest is a host's latest request to the gates of a release. It is kept in the
// table lanes, whose column lane is always 0.
type GateRequest struct {
	Run    string
	Number int64
	Reply  []byte // sealed; nil while the request waits
}

// LastRequest returns a host's latest request. Its Run is empty if there has been none.
func (s Gates) LastRequest(sequence uint64, host string) (request GateRequest) {
	s.tx.row(`SELECT run, number, reply FROM lanes WHERE sequence = $1 AND host = $2 AND lane = 0`,
		args{sequence, host}, &request.Run, &request.Number, &request.Reply)
	return request
}

// AddRequest records that a new request of a host waits, in the place of its last.
func (s Gates) AddRequest(sequence uint64, host, run string, number int64) {
	s.tx.exec(`INSERT INTO lanes VALUES ($1, $2, 0, $3, $4, NULL)
		ON CONFLICT (sequence, host, lane) DO UPDATE SET run = $3, number = $4, reply = NULL`, sequence, host, run, number)
}

// Answer stores the sealed reply to a host's request, if one waits.
func (s Gates) Answer(sequence uint64, host string, sealed []byte) {
	s.tx.exec(`UPDATE lanes SET reply = $3 WHERE sequence = $1 AND host = $2 AND lane = 0 AND reply IS NULL`, sequence, host, sealed)
}
