package web

import (
	"mime"
	"net/http"
	"path"

	"krikri/internal/py/urllib"
	"krikri/modules/sdk"
)

// vendored answers a GET or HEAD from the release's copy of a URL.
func vendored(t *sdk.Task, r urllib.Request, urlPath string) (*urllib.Response, error) {
	response := &urllib.Response{Status: http.StatusOK, Msg: "OK (unknown bytes)", URL: r.URL, Header: http.Header{}, Body: http.NoBody}
	if kind := mime.TypeByExtension(path.Ext(urlPath)); kind != "" {
		response.Header.Set("Content-Type", kind)
	}
	var err error
	if r.Method == http.MethodGet {
		response.Body, err = t.Receive(r.URL)
	}
	return response, err
}
