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

	"krikri/controller/fleet/store"
	"krikri/protocol/api"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

// call is one request, with who made it. It reads the body within its limit, and
// gives up on a peer that neither sends nor takes a byte for api.Patience.
type call struct {
	*http.Request
	w        http.ResponseWriter
	control  *http.ResponseController
	limit    int64
	read     int64
	answered bool
	began    time.Time
	host     store.Host // for an agent
	operator string
	token    seal.Digest // of a remote operator
}

func newCall(w http.ResponseWriter, r *http.Request, limit int64) *call {
	return &call{Request: r, w: w, control: http.NewResponseController(w), limit: limit, began: time.Now()}
}

func (c *call) tooLarge() error {
	return api.Errorf(api.TooLarge, "cannot take a request of over %d bytes at %s", c.limit, c.URL.Path)
}

func (c *call) Read(p []byte) (int, error) {
	_ = c.control.SetReadDeadline(time.Now().Add(api.Patience))
	n, err := c.Body.Read(p)
	if err == io.EOF { //nolint:errorlint // a reader returns it bare
		_ = c.control.SetReadDeadline(time.Time{})
	}
	if c.read += int64(n); c.read > c.limit {
		return 0, c.tooLarge()
	}
	return n, err
}

func (c *call) Write(p []byte) (int, error) {
	c.answered = true
	_ = c.control.SetWriteDeadline(time.Now().Add(api.Patience))
	return c.w.Write(p)
}

// decode reads the body with unmarshal.
func (c *call) decode(unmarshal func([]byte) error) error {
	data, err := io.ReadAll(c)
	switch {
	case api.CodeOf(err) != "":
		return err
	case err != nil:
		return api.Errorf(api.Busy, "cannot read the request: %v", err)
	}
	if err := unmarshal(data); err != nil {
		if _, newer := errors.AsType[*wire.TooNewError](err); newer {
			return api.Errorf(api.Conflict, "the controller %v", err)
		}
		return api.Errorf(api.Invalid, "cannot read the request: %.500v", err)
	}
	return nil
}

func (c *call) readDocument(doc wire.Document) error {
	decode := wire.DecodeFlat
	if c.operator != "" {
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

const octets = "application/octet-stream"

func (c *call) sendDocument(doc wire.Document) error {
	data, err := wire.Encode(doc)
	if err != nil {
		return err
	}
	return c.send("application/cbor", data)
}

// sendJSON writes as it encodes, since the recap of a large fleet has megabytes.
func (c *call) sendJSON(v any) error {
	c.w.Header().Set("Content-Type", "application/json")
	out := bufio.NewWriterSize(c, 64<<10)
	if err := jsonv2.MarshalWrite(out, v, jsonv1.OmitEmptyWithLegacySemantics(true), jsontext.AllowInvalidUTF8(true), jsonv2.Deterministic(true)); err != nil {
		return err
	}
	return out.Flush()
}

// finish ends a call: with its error, or with 204 if it has sent nothing.
func (s *Server) finish(c *call, err error) {
	s.count(c, err)
	refusal, refused := errors.AsType[*api.Error](err)
	if err != nil && !refused && c.Context().Err() == nil {
		s.log.Error("cannot answer", "route", c.Pattern, "host", c.host.Name, "error", err)
	}
	switch {
	case c.answered && err != nil:
		// Dropping the connection is the only way left to say that the answer is cut short.
		panic(http.ErrAbortHandler)
	case c.answered:
		return
	case err == nil:
		c.w.WriteHeader(http.StatusNoContent)
		return
	case errors.Is(err, store.ErrFull) && c.operator != "":
		refusal = api.Errorf(api.Full, "%v", err)
	case errors.Is(err, store.ErrFull):
		refusal = api.Errorf(api.Full, "%v", store.ErrFull)
	case !refused && c.operator != "":
		refusal = api.Errorf(api.Internal, "%v", err)
	case !refused:
		refusal = api.Errorf(api.Internal, "the controller failed; its log says why")
	}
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
