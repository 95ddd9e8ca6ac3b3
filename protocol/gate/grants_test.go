package gate

import (
	"fmt"
	"testing"

	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/play"
)

func dict(names ...string) *value.Dict {
	d := value.NewDict()
	for _, name := range names {
		d.Set(name, value.String{Text: "{{ 1 }}", Origin: &diag.Pos{File: "/site.yml"}})
	}
	return d
}

func TestOnlyWhatIsGrantedIsKept(t *testing.T) {
	sent := &Values{Set: dict("token", "port_http", "command"), Included: dict("other"),
		Facts: dict("ansible_hostname", "ansible_user", "user", "services", "custom"), ClearFacts: true}
	for _, c := range []struct {
		grant play.Grant
		want  string
	}{
		{play.Grant{}, "[] [] false [token port_http command other]"},
		{play.Grant{Names: []string{"services", "token"}, Patterns: []string{"port_*"}, Facts: true},
			"['token', 'port_http'] ['ansible_hostname', 'services', 'ansible_custom'] true [command other]"},
	} {
		kept, refused := sent.Within(c.grant)
		names := func(d *value.Dict) string { return value.Repr(value.NewList(d.Keys()...)) }
		if got := fmt.Sprint(names(kept.Set), " ", names(kept.Facts), " ", kept.ClearFacts, " ", refused); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

// Nothing that a host sends is a template, or a variable outside the grant, once it is taken in.
func FuzzRequest(f *testing.F) {
	graph := hosts.New()
	graph.AddHost("a", "web")
	values := &Values{Set: dict("token", "command"), Facts: dict("ansible_hostname")}
	news := News{
		Values:  map[string]*Values{"a": values},
		Outcome: &Outcome{For: map[string]*Values{"b": values}, Totals: []Total{{Data: dict("n")}}},
	}
	for _, question := range []Question{
		&InventoryChange{Host: "a", Groups: []string{"db"}, Vars: dict("command")},
		&Delegation{Values: values, View: &View{Graph: graph}},
	} {
		seed, err := RequestFormat.Marshal(Request{At: Position{0, 3}, News: news, Question: question})
		if err != nil {
			f.Fatal(err)
		}
		f.Add(seed)
	}
	grant := play.Grant{Names: []string{"token"}, Facts: true}
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := ParseRequest(data)
		if err != nil {
			return
		}
		for _, sent := range r.Values {
			kept, _ := sent.Within(grant)
			if kept.Set.Has("command") || value.HasTemplate(value.NewList(kept.Set.Clone(), kept.Facts.Clone(), kept.Included.Clone())) {
				t.Fatalf("kept %s", value.Repr(kept.Set))
			}
		}
		if sent, ok := r.Question.(*InventoryChange); ok {
			change, _ := sent.Within(play.Grants{Added: grant})
			change.ApplyTo(graph.Clone())
			if change.Vars.Has("command") {
				t.Fatal("a change kept a variable")
			}
		}
		if r.Outcome != nil {
			for _, total := range r.Outcome.Totals {
				Totals{}.Add("a", total)
			}
		}
		if d, ok := r.Question.(*Delegation); ok && d.View != nil && d.View.Graph != nil {
			d.View.Graph.Groups()
		}
	})
}
