package urllib

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
)

// maxHead bounds all that a server may send before the body of its answer.
const maxHead = 8 << 20

// An answer is what a server has said to one request.
type answer struct {
	status int
	reason string
	header http.Header
	body   io.ReadCloser
}

// readAnswer reads an answer, past any interim ones.
//
// The http package refuses answers that Python takes, and that appliances do send: with a
// malformed header, or with a length or a transfer encoding that is repeated or makes no sense.
// No connection is used twice, so where a body ends cannot affect another answer.
func readAnswer(from io.Reader, method string) (*answer, error) {
	limited := &io.LimitedReader{R: from, N: maxHead}
	stream := bufio.NewReader(limited)
	for {
		a, err := readHead(stream)
		if err != nil && limited.N == 0 {
			return nil, errors.New("the headers of the answer are larger than 8 MiB")
		}
		if err != nil {
			return nil, err
		}
		if a.status >= http.StatusOK || a.status == http.StatusSwitchingProtocols {
			limited.N = math.MaxInt64
			a.body = io.NopCloser(a.bodyIn(stream, method))
			return a, nil
		}
	}
}

// readHead reads a status line and the headers.
func readHead(stream *bufio.Reader) (*answer, error) {
	line, err := stream.ReadString('\n')
	if line == "" {
		return nil, err
	}
	version, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
	code, reason, _ := strings.Cut(strings.TrimSpace(rest), " ")
	status, err := strconv.Atoi(code)
	if err != nil || status < 100 || status > 999 || !strings.HasPrefix(version, "HTTP/") {
		return nil, fmt.Errorf("the server does not speak HTTP: it said %.80q", line)
	}
	a := &answer{status: status, reason: strings.TrimSpace(reason), header: http.Header{}}
	fields, err := readFields(stream)
	for _, field := range fields {
		if name, text, found := strings.Cut(strings.Join(field, " "), ":"); found {
			a.header.Add(strings.TrimSpace(name), strings.TrimSpace(text))
		}
	}
	return a, err
}

// readFields returns the lines of each header. An indented line continues the one before it.
func readFields(stream *bufio.Reader) (fields [][]string, err error) {
	for {
		line, err := stream.ReadString('\n')
		if err != nil {
			return nil, err
		}
		if line == "\r\n" || line == "\n" {
			return fields, nil
		}
		last := len(fields) - 1
		if last >= 0 && (line[0] == ' ' || line[0] == '\t') {
			fields[last] = append(fields[last], strings.TrimSpace(line))
		} else {
			fields = append(fields, []string{strings.TrimSpace(line)})
		}
	}
}

// bodyIn returns the part of what follows the headers that is the body.
func (a *answer) bodyIn(rest io.Reader, method string) io.Reader {
	length, err := strconv.ParseInt(a.header.Get("Content-Length"), 10, 64)
	switch {
	case method == http.MethodHead, a.status < http.StatusOK, a.status == http.StatusNoContent, a.status == http.StatusNotModified:
		return http.NoBody
	case strings.HasSuffix(strings.ToLower(a.header.Get("Transfer-Encoding")), "chunked"):
		return httputil.NewChunkedReader(rest)
	case err == nil && length >= 0:
		return &sizedBody{io.LimitedReader{R: rest, N: length}}
	}
	return rest
}

// sizedBody fails if its connection ends before the announced length.
type sizedBody struct{ rest io.LimitedReader }

func (b *sizedBody) Read(p []byte) (int, error) {
	n, err := b.rest.Read(p)
	if errors.Is(err, io.EOF) && b.rest.N > 0 {
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

// body is a reader with the means to end its connection.
type body struct {
	io.Reader
	close func() error
}

func (b body) Close() error { return b.close() }
