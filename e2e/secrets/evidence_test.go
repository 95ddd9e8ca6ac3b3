package secrets

import (
	"database/sql"
	"encoding/base64"
	"io"
	"io/fs"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"krikri/controller/fleet/store"
	"krikri/protocol/report"
	"krikri/protocol/wire"
)

// evidence holds texts to be searched for secrets, by the place that each comes from.
type evidence map[string]string

// showing returns the places that hold a secret, plain or in base64.
func (e evidence) showing(secret string) (places []string) {
	forms := []string{secret}
	for offset := range 3 {
		// The first and the last four letters also depend on what stands around the secret.
		encoded := base64.StdEncoding.EncodeToString([]byte("xx"[:offset] + secret))
		forms = append(forms, encoded[4:len(encoded)-4])
	}
	for place, text := range e {
		if slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(text, form) }) {
			places = append(places, place)
		}
	}
	slices.Sort(places)
	return places
}

// stored gathers all that the controller keeps and shows, and the files of some hosts' agents.
func (s *site) stored(hosts []string) evidence {
	e := evidence{}
	pages := []string{"/", "/hosts", "/releases", "/releases/1"}
	for _, host := range hosts {
		s.addFolder(e, s.State(host))
		e["recap "+host] = s.Controller("recap", host).Expect(0).String()
		pages = append(pages, "/hosts/"+host)
	}
	e["recap --json"] = s.Controller("recap", "--json").Expect(0).String()
	for _, run := range s.storedRuns() {
		e["a report of "+run.host] += run.events
		pages = append(pages, "/hosts/"+run.host+"/runs/"+run.id)
	}
	s.addPages(e, hosts[0], pages)
	s.addFolder(e, s.State("controller"))
	e["the server's log"] = s.Server.Output()
	return e
}

func (s *site) addFolder(e evidence, dir string) {
	s.check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			e[strings.TrimPrefix(path, s.Dir+"/")] = string(s.readFile(path))
		}
		return err
	}))
}

// storedRun is a run in the controller's store, with its report's body inflated.
type storedRun struct{ host, id, events string }

func (s *site) storedRuns() (runs []storedRun) {
	db, err := sql.Open("sqlite", "file:"+store.Path(s.State("controller"))+"?mode=ro&_pragma=busy_timeout(30000)")
	s.check(err)
	defer db.Close()
	rows, err := db.Query("SELECT host, run, body FROM run_bodies")
	s.check(err)
	defer rows.Close()
	for rows.Next() {
		var run storedRun
		var body []byte
		s.check(rows.Scan(&run.host, &run.id, &body))
		events, err := wire.Inflate(body, report.MaxEvents)
		s.check(err)
		run.events = string(events)
		runs = append(runs, run)
	}
	s.check(rows.Err())
	return runs
}

// addPages logs in to the web page and reads some paths. It trusts the controller as a host does.
func (s *site) addPages(e evidence, host string, paths []string) {
	jar, err := cookiejar.New(nil)
	s.check(err)
	browser := &http.Client{Jar: jar, Transport: &http.Transport{TLSClientConfig: s.identity(host).Pin.TLS()}}
	browser.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	defer browser.CloseIdleConnections()

	_, ticket, _ := strings.Cut(s.Controller("web").Expect(0).Stdout, "#")
	login, err := browser.PostForm(s.URL()+"/login", url.Values{"token": {strings.TrimSpace(ticket)}})
	s.check(err)
	login.Body.Close()
	for _, path := range paths {
		response, err := browser.Get(s.URL() + path)
		s.check(err)
		page, err := io.ReadAll(response.Body)
		response.Body.Close()
		s.check(err)
		if response.StatusCode != http.StatusOK {
			s.t.Fatalf("the page %s answers %s", path, response.Status)
		}
		e["the page "+path] = string(page)
	}
}
