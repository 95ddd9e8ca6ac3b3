// Package web makes the requests of modules that take a URL. Package urllib speaks HTTP;
// this adds files, FTP, Kerberos, the release's own copies, and Python's words for failures.
package web

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"

	"krikri/internal/py/urllib"
	"krikri/modules/sdk"
)

// Do sends a request. An error is the task's own fault; the server's or the network's is in the Response.
func Do(t *sdk.Task, r urllib.Request) (*urllib.Response, error) {
	target, err := urllib.Parse(r.URL)
	if err != nil || target.Scheme == "" {
		return nil, sdk.Failf("unknown url type: %s", sdk.Repr(r.URL)).With("url", r.URL).With("status", -1)
	}
	if strings.HasPrefix(target.Scheme, "http") && strings.Contains(urllib.PathAndQuery(target), " ") {
		return nil, sdk.Failf("An unknown error occurred: URL can't contain control characters. %s (found at least ' ')", sdk.Repr(urllib.PathAndQuery(target))).
			With("url", r.URL).With("status", -1)
	}
	if t.Vendored(r.URL) && (r.Method == http.MethodGet || r.Method == http.MethodHead) {
		return vendored(t, r, target.Path)
	}
	r.TakeLogin(target)
	var response *urllib.Response
	switch target.Scheme {
	case "file":
		response, err = openFile(target)
	case "ftp":
		response, err = openFTP(t, target, r)
	case "http", "https":
		exchange, invalid := urllib.Prepare(t, environment(t), r)
		if invalid != nil {
			return nil, sdk.Failf("%v", invalid)
		}
		response, err = exchange.Send(target)
	default:
		err = fmt.Errorf("unknown url type: %s", target.Scheme)
	}
	if err != nil {
		return &urllib.Response{Status: -1, Msg: Describe(err), URL: r.URL, Body: http.NoBody}, t.Err()
	}
	if response.URL == "" {
		response.URL = r.URL
	}
	if response.OK() {
		response.Msg = fmt.Sprintf("OK (%s bytes)", cmp.Or(response.Header.Get("Content-Length"), "unknown"))
	}
	return response, nil
}

// environment returns the task's surroundings, as a request sees them.
func environment(t *sdk.Task) urllib.Environment {
	return urllib.Environment{
		LookupEnv:  t.LookupEnv,
		ExpandUser: t.ExpandUser,
		ReadFile:   sdk.ReadFile,
		Negotiate: func(challenges []string, r urllib.Request, target *url.URL) (string, error) {
			return negotiate(t, challenges, r, target)
		},
	}
}

// Download copies what a URL holds, and fails unless all of it arrives.
func Download(t *sdk.Task, r urllib.Request, to io.Writer) error {
	response, err := Do(t, r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if !response.OK() {
		return errors.New(response.Msg)
	}
	_, err = io.Copy(to, response.Body)
	return err
}

// Describe words a failure of the network as urllib does.
func Describe(err error) string {
	reason := sdk.OSErrorText(err)
	op, _ := errors.AsType[*net.OpError](err)
	var errno syscall.Errno
	var timeout interface{ Timeout() bool }
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		reason = sdk.Pick(dns.IsNotFound, "[Errno -2] Name or service not known", "[Errno -3] Temporary failure in name resolution")
	} else if op != nil && errors.As(err, &errno) {
		reason = sdk.OSError(errno)
	} else if errors.As(err, &timeout) && timeout.Timeout() {
		reason = "timed out"
	} else if errors.Is(err, io.EOF) {
		return "Connection failure: Remote end closed connection without response"
	} else if strings.Contains(reason, "x509: ") {
		reason = "[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed: " + reason[strings.Index(reason, "x509: ")+len("x509: "):]
	}
	if op != nil && op.Op == "read" {
		return "Connection failure: " + reason
	}
	return "Request failed: <urlopen error " + reason + ">"
}
