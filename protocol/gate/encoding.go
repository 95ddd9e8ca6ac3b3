package gate

import (
	"errors"

	"krikri/internal/diag"
	"krikri/protocol/wire"
)

// encodedRequest is a Request as it is sent and stored. Each kind of question has a
// key of its own, and at most one of those keys is present.
type encodedRequest struct {
	Play int      `cbor:"1,keyasint,omitempty"`
	At   Position `cbor:"2,keyasint,omitempty"`
	News
	Served *DelegationResult `cbor:"7,keyasint,omitempty"`

	Begin      bool             `cbor:"8,keyasint,omitempty"`
	Enter      bool             `cbor:"9,keyasint,omitempty"`
	Task       *RunTask         `cbor:"10,keyasint,omitempty"`
	Rank       *RankIncludes    `cbor:"11,keyasint,omitempty"`
	Leave      *LeavePlay       `cbor:"12,keyasint,omitempty"`
	Peer       string           `cbor:"13,keyasint,omitempty"`
	Delegation *Delegation      `cbor:"14,keyasint,omitempty"`
	Load       *Load            `cbor:"15,keyasint,omitempty"`
	Change     *InventoryChange `cbor:"16,keyasint,omitempty"`
	Finish     bool             `cbor:"17,keyasint,omitempty"`
	Abort      *diag.Error      `cbor:"18,keyasint,omitempty"`
	NeedsLease bool             `cbor:"19,keyasint,omitempty"`
	Prompt     *Prompt          `cbor:"20,keyasint,omitempty"`
	CatchUp    *CatchUp         `cbor:"32,keyasint,omitempty"`
	Attend     *Attend          `cbor:"33,keyasint,omitempty"`
	Withdraw   bool             `cbor:"40,keyasint,omitempty"`
}

func (*Begin) encode(e *encodedRequest)             { e.Begin = true }
func (q *EnterPlay) encode(e *encodedRequest)       { e.Enter, e.NeedsLease = true, q.NeedsLease }
func (q *RunTask) encode(e *encodedRequest)         { e.Task = q }
func (q *RankIncludes) encode(e *encodedRequest)    { e.Rank = q }
func (q *LeavePlay) encode(e *encodedRequest)       { e.Leave = q }
func (q *ReadPeer) encode(e *encodedRequest)        { e.Peer = q.Host }
func (d *Delegation) encode(e *encodedRequest)      { e.Delegation = d }
func (q *Load) encode(e *encodedRequest)            { e.Load = q }
func (c *InventoryChange) encode(e *encodedRequest) { e.Change = c }
func (*Finish) encode(e *encodedRequest)            { e.Finish = true }
func (q *Abort) encode(e *encodedRequest)           { e.Abort = q.Err }
func (q *CatchUp) encode(e *encodedRequest)         { e.CatchUp = q }
func (q *Attend) encode(e *encodedRequest)          { e.Attend = q }
func (*Withdraw) encode(e *encodedRequest)          { e.Withdraw = true }
func (q *Prompt) encode(e *encodedRequest)          { e.Prompt = q }

// questions returns every question whose key is present.
func (e *encodedRequest) questions() (all []Question) {
	add := func(present bool, q Question) {
		if present {
			all = append(all, q)
		}
	}
	add(e.Begin, &Begin{})
	add(e.Enter, &EnterPlay{NeedsLease: e.NeedsLease})
	add(e.Task != nil, e.Task)
	add(e.Rank != nil, e.Rank)
	add(e.Leave != nil, e.Leave)
	add(e.Peer != "", &ReadPeer{Host: e.Peer})
	add(e.Delegation != nil, e.Delegation)
	add(e.Load != nil, e.Load)
	add(e.Change != nil, e.Change)
	add(e.Finish, &Finish{})
	add(e.Abort != nil, &Abort{Err: e.Abort})
	add(e.Prompt != nil, e.Prompt)
	add(e.CatchUp != nil, e.CatchUp)
	add(e.Attend != nil, e.Attend)
	add(e.Withdraw, &Withdraw{})
	return all
}

// request returns e with the first of its questions.
func (e *encodedRequest) request(questions []Question) Request {
	r := Request{Play: e.Play, At: e.At, News: e.News, Served: e.Served}
	if len(questions) > 0 {
		r.Question = questions[0]
	}
	return r
}

// ParseRequest reads a request that an agent has sent.
func ParseRequest(data []byte) (*Request, error) {
	var e encodedRequest
	if err := RequestFormat.Unmarshal(data, &e); err != nil {
		return nil, err
	}
	questions := e.questions()
	if len(questions) > 1 {
		return nil, errors.New("it asks several questions at once")
	}
	return new(e.request(questions)), nil
}

// MarshalCBOR writes the request with its question under that question's key.
func (r Request) MarshalCBOR() ([]byte, error) {
	e := encodedRequest{Play: r.Play, At: r.At, News: r.News, Served: r.Served}
	if r.Question != nil {
		r.Question.encode(&e)
	}
	return wire.MarshalPart(&e)
}

// UnmarshalCBOR reads a request within stored state. Unlike ParseRequest it refuses
// none for its questions, since one host's request must not make that state unreadable.
func (r *Request) UnmarshalCBOR(data []byte) error {
	var e encodedRequest
	if err := wire.UnmarshalPart(data, &e); err != nil {
		return err
	}
	*r = e.request(e.questions())
	return nil
}
