package server

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"krikri/controller/fleet/access"
	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/wire"
)

const (
	octets    = "application/octet-stream"
	plainText = "text/plain; charset=utf-8"
	// writeBuffer is how much of a streamed answer is gathered for one write.
	writeBuffer = 64 << 10
)

// call is one request, with who made it. It reads the body within its limit, and
// gives up on a caller that neither sends nor takes a byte for api.Patience.
type call struct {
	*http.Request
	w        http.ResponseWriter
	control  *http.ResponseController
	limit    int64
	read     int64
	answered bool
	began    time.Time
	// At most one of host and operator is set, once the caller has been identified.
	host     store.Host
	operator access.Operator
}

func newCall(w http.ResponseWriter, r *http.Request, limit int64) *call {
	return &call{Request: r, w: w, control: http.NewResponseController(w), limit: limit, began: time.Now()}
}

func (c *call) byOperator() bool { return c.operator.Name != "" }

func (c *call) tooLarge() error {
	return api.Errorf(api.TooLarge, "cannot take a request of over %d bytes at %s", c.limit, c.URL.Path)
}

func (c *call) Read(p []byte) (int, error) {
	_ = c.control.SetReadDeadline(time.Now().Add(api.Patience))
	n, err := c.Body.Read(p)
	if err == io.EOF { //nolint:errorlint // a reader returns it bare
		_ = c.control.SetReadDeadline(time.Time{})
	}
	c.read += int64(n)
	if c.read > c.limit {
		return 0, c.tooLarge()
	}
	return n, err
}

func (c *call) Write(p []byte) (int, error) {
	c.answered = true
	_ = c.control.SetWriteDeadline(time.Now().Add(api.Patience))
	return c.w.Write(p)
}

func (c *call) readAll() ([]byte, error) {
	data, err := io.ReadAll(c)
	if err != nil && api.CodeOf(err) == "" {
		return nil, api.Errorf(api.Busy, "cannot read the request: %v", err)
	}
	return data, err
}

// decode reads the body with unmarshal.
func (c *call) decode(unmarshal func([]byte) error) error {
	data, err := c.readAll()
	if err != nil {
		return err
	}
	err = unmarshal(data)
	if _, newer := errors.AsType[*wire.TooNewError](err); newer {
		return api.Errorf(api.Conflict, "the controller %v", err)
	}
	if err != nil {
		return api.Errorf(api.Invalid, "cannot read the request: %.500v", err)
	}
	return nil
}

// readDocument holds anyone but an operator to the tight limits of wire.DecodeFlat.
func (c *call) readDocument(doc wire.Document) error {
	decode := wire.DecodeFlat
	if c.byOperator() {
		decode = wire.Decode
	}
	return c.decode(func(data []byte) error { return decode(data, doc) })
}

func (c *call) readJSON(into any) error {
	return c.decode(func(data []byte) error { return json.Unmarshal(data, into) })
}

func (c *call) send(contentType string, data []byte) error {
	c.w.Header().Set("Content-Type", contentType)
	c.w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	_, err := c.Write(data)
	return err
}

// answerDocument sends what a rule has returned as CBOR, unless that came with an error.
func (c *call) answerDocument(doc wire.Document, err error) error {
	if err != nil {
		return err
	}
	data, err := wire.Encode(doc)
	if err != nil {
		return err
	}
	return c.send("application/cbor", data)
}

// answerJSON is answerDocument for JSON. It writes as it encodes, since the recap of a
// large fleet has megabytes.
func (c *call) answerJSON(answer any, err error) error {
	if err != nil {
		return err
	}
	c.w.Header().Set("Content-Type", "application/json")
	out := bufio.NewWriterSize(c, writeBuffer)
	err = jsonv2.MarshalWrite(out, answer, jsonv1.OmitEmptyWithLegacySemantics(true), jsontext.AllowInvalidUTF8(true), jsonv2.Deterministic(true))
	if err != nil {
		return err
	}
	return out.Flush()
}

// callWithJSON serves an operator's route whose request and answer are those of a rule, in JSON.
func callWithJSON[Request, Answer any](c *call, rule func(access.Operator, Request) (Answer, error)) error {
	var request Request
	if err := c.readJSON(&request); err != nil {
		return err
	}
	return c.answerJSON(rule(c.operator, request))
}

// refuse answers with an error.
func (c *call) refuse(err error) {
	refusal := c.refusalFor(err)
	if refusal.Code == api.Busy {
		c.w.Header().Set("Retry-After", strconv.Itoa(max(1, int(refusal.RetryAfter.Seconds()))))
	}
	// What is left of the body is discarded, and must not be waited for.
	if c.read < c.ContentLength || c.ContentLength < 0 {
		_ = c.control.SetReadDeadline(time.Now().Add(time.Second))
	}
	c.w.Header().Set("Content-Type", "application/json")
	c.w.WriteHeader(refusal.Code.Status())
	_ = json.NewEncoder(c).Encode(refusal)
}

// refusalFor returns what the caller is told of an error. Only an operator learns the
// details of the controller's own failures.
func (c *call) refusalFor(err error) *api.Error {
	refusal, refused := errors.AsType[*api.Error](err)
	switch {
	case errors.Is(err, store.ErrFull) && c.byOperator():
		return api.Errorf(api.Full, "%v", err)
	case errors.Is(err, store.ErrFull):
		return api.Errorf(api.Full, "%v", store.ErrFull)
	case refused:
		return refusal
	case c.byOperator():
		return api.Errorf(api.Internal, "%v", err)
	}
	return api.Errorf(api.Internal, "the controller failed; its log says why")
}

// response is a call as an http.ResponseWriter, for a library to answer it.
type response struct{ call *call }

func (r response) Header() http.Header         { return r.call.w.Header() }
func (r response) Write(p []byte) (int, error) { return r.call.Write(p) }

func (r response) WriteHeader(status int) {
	r.call.answered = true
	r.call.w.WriteHeader(status)
}
