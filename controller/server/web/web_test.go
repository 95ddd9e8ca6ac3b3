package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"krikri/internal/diag"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

// textOf returns what a page says, without its markup.
func textOf(t *testing.T, page Page) string {
	t.Helper()
	w := httptest.NewRecorder()
	if err := Write(w, http.StatusOK, Visit{Operator: "ada"}, page); err != nil {
		t.Fatal(err)
	}
	return strings.Join(strings.Fields(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(w.Body.String(), " ")), " ")
}

func wantText(t *testing.T, page Page, texts ...string) {
	t.Helper()
	got := textOf(t, page)
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("the page lacks %q:\n%.3000s", text, got)
		}
	}
}

func TestALongRolloutShowsTheBatchesAroundTheCurrentOne(t *testing.T) {
	recap := operator.Recap{
		Releases: []operator.Release{{Number: 4, Assignment: "site", Mode: release.Enforce}},
		Stages:   []operator.Stage{{Number: 1, Phase: operator.Current}},
	}
	for n := 1; n <= 100; n++ {
		host := fmt.Sprint("web", n)
		phase := operator.Ahead
		state := operator.Pending
		if n < 40 {
			phase = operator.Past
			state = operator.Converged
		} else if n == 40 {
			phase = operator.Current
		}
		recap.Hosts = append(recap.Hosts, operator.Standing{Host: host, State: state})
		recap.Stages = append(recap.Stages, operator.Stage{Play: "Roll", Number: n, Phase: phase, Hosts: []string{host}, Totals: map[operator.State]int{state: 1}})
	}
	wantText(t, &Rollout{recap}, "Wave 1 under way Play · Roll 34 earlier Batch 35 over 1 converged web35",
		"Batch 40 under way 1 pending web40 Batch 41 to come", "web59 41 more to come")
}

func TestAFailureShowsWhereItsCauseStands(t *testing.T) {
	failure := operator.Failure{
		Task: "Write the site", Message: "Task failed.", Hosts: []string{"web1"},
		Fault: diag.Pos{File: "/srv/site/roles/nginx/templates/site.j2", Line: 4},
	}
	recap := operator.Recap{Releases: []operator.Release{{Number: 4, Assignment: "site", Mode: release.Enforce}}, Failures: []operator.Failure{failure}}
	wantText(t, &Rollout{recap}, "Task failed. in ", "nginx/templates/site.j2:4")
}

func TestTheListOfHostsComesInPages(t *testing.T) {
	page := &Hosts{}
	for n := range 250 {
		page.List.Hosts = append(page.List.Hosts, operator.Host{Name: fmt.Sprint("h", n)})
	}
	for number, want := range map[int]string{-1: "1–100 of 250 hosts Next", 2: "101–200 of 250 hosts Previous Next", 1 << 60: "201–250 of 250 hosts Previous Host"} {
		page.Number = number
		wantText(t, page, want)
	}
}

func TestALongRunKeepsItsFailure(t *testing.T) {
	run := &Run{}
	run.Run.Stats.Changed = 1
	for range maxQuiet + 7 {
		run.Steps = append(run.Steps, operator.Step{Task: "quiet", Status: "ok"})
	}
	run.Steps = append(run.Steps, operator.Step{Task: "last", Status: "failed", Output: "no space", Seconds: 2})
	wantText(t, run, "failed last 2s no space 7 more tasks changed nothing", "No diffs were kept")
}

func TestTheMapPartsHostsByFamilyWhereThatTellsSomething(t *testing.T) {
	for names, want := range map[string]string{
		"db-1.example db-2.example web01 web02": "db:db-1.example db-2.example;web:web01 web02;",
		"ant bee cat":                           ":ant bee cat;",
		"web1 web2":                             ":web1 web2;",
	} {
		var hosts []operator.Glance
		for name := range strings.FieldsSeq(names) {
			hosts = append(hosts, operator.Glance{Name: name, State: operator.Converged})
		}
		var got strings.Builder
		for _, b := range bandsOf(hosts) {
			fmt.Fprintf(&got, "%s:%s;", b.Label, b.Names())
		}
		if got.String() != want {
			t.Errorf("the bands are %q, want %q", got.String(), want)
		}
	}
}
