package server

import (
	"errors"
	"fmt"
	"io"
	"net/http"
)

// InProcess returns a transport that calls the server's local handler directly.
func (s *Server) InProcess() http.RoundTripper { return inProcess{s.handler(true)} }

type inProcess struct{ handler http.Handler }

func (t inProcess) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	if request.Body == nil {
		request.Body = http.NoBody
	}
	body, pipe := io.Pipe()
	w := &pipedResponse{PipeWriter: pipe, header: http.Header{}, status: make(chan int, 1)}
	go func() {
		defer func() {
			var err error
			if cause := recover(); cause != nil {
				err = fmt.Errorf("the answer was cut short: %v", cause)
			}
			request.Body.Close()
			w.WriteHeader(http.StatusInternalServerError)
			pipe.CloseWithError(err)
		}()
		t.handler.ServeHTTP(w, request)
	}()
	status := <-w.status
	if err := request.Context().Err(); err != nil && status >= http.StatusBadRequest {
		return nil, errors.Join(err, body.Close())
	}
	return &http.Response{StatusCode: status, Status: http.StatusText(status), Header: w.header, Body: body}, nil
}

// pipedResponse streams a handler's answer to the caller of RoundTrip.
type pipedResponse struct {
	*io.PipeWriter
	header  http.Header
	status  chan int
	started bool
}

func (w *pipedResponse) Header() http.Header { return w.header }

func (w *pipedResponse) WriteHeader(status int) {
	if !w.started {
		w.started = true
		w.status <- status
	}
}

func (w *pipedResponse) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.PipeWriter.Write(p)
}
