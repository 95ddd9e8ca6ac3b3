// Package web draws the controller's web page. The server hands it what to show, and
// it writes HTML by html/template, so that whatever a host said stays text.
//
// The pages work without their one script, which draws the map, keeps a page fresh and
// adds keys. They load nothing from elsewhere, and change nothing in the fleet.
package web

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strconv"
	"sync"
	"time"

	"krikri/controller/fleet/wording"
	"krikri/protocol/seal"
)

//go:embed templates assets
var files embed.FS

// policy lets a page load its own assets and nothing else, and no other page frame it.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Visit is who is looking, and when.
type Visit struct {
	Operator string // empty before a login
	Now      time.Time
}

// Page is the content of one page.
type Page interface{ frame() frame }

// frame is what the layout needs to know of a page.
type frame struct {
	template       string
	Title, Section string
	// Refresh is after how many seconds the page asks again, or 0 for never.
	Refresh int
}

// templates holds the layout together with each page, by the page's name.
var templates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("layout.html").Funcs(functions()).ParseFS(files, "templates/layout.html", "templates/parts.html"))
	pages := map[string]*template.Template{}
	for _, name := range []string{"fleet", "hosts", "host", "run", "releases", "rollout", "login", "problem"} {
		pages[name] = template.Must(template.Must(shared.Clone()).ParseFS(files, "templates/"+name+".html"))
	}
	return pages
})

// Write sends a page. It sends nothing if it returns an error of its template.
func Write(w http.ResponseWriter, status int, visit Visit, page Page) error {
	var body bytes.Buffer
	f := page.frame()
	// Each page gets its own copy, for "ago" to know its time.
	t, err := templates()[f.template].Clone()
	if err == nil {
		err = t.Funcs(template.FuncMap{"ago": func(at time.Time) string { return wording.Ago(at, visit.Now) }}).Execute(&body, struct {
			Visit
			Frame frame
			Page  Page
		}{visit, f, page})
	}
	if err != nil {
		return fmt.Errorf("cannot draw the page: %w", err)
	}
	header := w.Header()
	guard(header)
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Length", strconv.Itoa(body.Len()))
	header.Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, err = w.Write(body.Bytes())
	return err
}

func guard(header http.Header) {
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
}

// Asset sends a file that the pages load, and reports whether there is one of that name.
func Asset(w http.ResponseWriter, r *http.Request, name string) bool {
	data, err := fs.ReadFile(files, "assets/"+name)
	if err != nil {
		return false
	}
	header := w.Header()
	guard(header)
	header.Set("Content-Type", map[string]string{".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}[path.Ext(name)]+"; charset=utf-8")
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", strconv.Quote(seal.Sum(data).String()[:16]))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(data))
	return true
}

// Login is the form that asks for a token.
type Login struct {
	Next    string // where to go afterwards
	Refusal string
}

func (Login) frame() frame { return frame{template: "login", Title: "Log in"} }

// Problem is a page that cannot be shown.
type Problem struct{ Message string }

func (Problem) frame() frame { return frame{template: "problem", Title: "Cannot show this"} }
