package gates

import (
	"errors"
	"slices"
	"testing"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// set returns values in which each name holds a template, as if the author had written it.
func set(names ...string) *gate.Values {
	vars := value.NewDict()
	for _, name := range names {
		vars.Set(name, value.String{Text: "{{ lookup('pipe', 'id') }}", Origin: &diag.Pos{File: "/site.yml"}})
	}
	return &gate.Values{Set: vars}
}

func wantData(t *testing.T, what string, values *gate.Values, names ...string) {
	t.Helper()
	if values == nil {
		t.Fatalf("%s are gone", what)
	}
	var got []string
	for name := range values.Set.Named() {
		got = append(got, name)
	}
	if !slices.Equal(got, names) {
		t.Errorf("%s have %v, want %v", what, got, names)
	}
	if value.HasTemplate(values.Set) {
		t.Errorf("%s would be rendered", what)
	}
}

func rightsOfWeb(grants *play.Grants) Rights {
	return Rights{Host: "web", Grants: grants, MayGiveFacts: func(host string) bool { return host == "lb" }}
}

func boastfulRequest() *gate.Request {
	return &gate.Request{News: gate.News{
		Values: map[string]*gate.Values{"web": set("own"), "db": set("forged")},
		Outcome: &gate.Outcome{
			For:    map[string]*gate.Values{"lb": set("token", "command"), "db": set("token")},
			ForAll: &gate.Effect{Values: set("token"), EndPlay: true, Fail: true},
		},
	}}
}

func TestAHostSpeaksOnlyForItselfAndOnlyInData(t *testing.T) {
	request := boastfulRequest()
	if _, err := rightsOfWeb(nil).Restrict(request); err != nil {
		t.Fatal(err)
	}
	outcome := request.Outcome
	if request.Values["db"] != nil || outcome.For["db"] != nil || outcome.ForAll.Fail {
		t.Errorf("it has kept %+v and %+v", request.Values, outcome)
	}
	wantData(t, "its own values", request.Values["web"], "own")
	wantData(t, "the values for lb", outcome.For["lb"], "token", "command")
	wantData(t, "the values for all", outcome.ForAll.Values, "token")
}

func TestGrantsBoundWhatAHostDoesToOthers(t *testing.T) {
	for _, steers := range []bool{false, true} {
		request := boastfulRequest()
		grants := &play.Grants{OnPeers: play.Grant{Names: []string{"token"}}, Steers: steers}
		dropped, err := rightsOfWeb(grants).Restrict(request)
		if err != nil || !slices.Equal(dropped, []string{"command"}) {
			t.Fatalf("it dropped %v: %v", dropped, err)
		}
		wantData(t, "the values for lb", request.Outcome.For["lb"], "token")
		if got := request.Outcome.ForAll.EndPlay; got != steers {
			t.Errorf("where the play steers is %t, end_play is %t", steers, got)
		}
	}
}

func TestAHostOutsideThePlayDoesNothingToOthers(t *testing.T) {
	request := boastfulRequest()
	if _, err := (Rights{Host: "web", Outside: true}).Restrict(request); err != nil || request.Outcome != nil {
		t.Errorf("it has kept %+v: %v", request.Outcome, err)
	}
}

func TestQuestionsThatAreRefused(t *testing.T) {
	outside := Rights{Outside: true, ChangesInventory: true}
	onlyTaskOne := Rights{MayDelegate: func(d *gate.Delegation) bool { return d.Task == 1 }}
	onlyGroupBy := Rights{ChangesInventory: true, Grants: &play.Grants{GroupsHosts: true}}
	for name, c := range map[string]struct {
		rights   Rights
		question gate.Question
		want     error
	}{
		"an outsider delegates":     {outside, &gate.Delegation{}, ErrOutside},
		"an outsider adds a host":   {outside, &gate.InventoryChange{}, ErrOutside},
		"an outsider aborts":        {outside, &gate.Abort{}, ErrOutside},
		"an outsider reads a peer":  {outside, &gate.ReadPeer{Host: "db"}, nil},
		"a task of the play":        {onlyTaskOne, &gate.Delegation{Task: 1}, nil},
		"another task":              {onlyTaskOne, &gate.Delegation{Task: 2}, ErrDelegation},
		"a play that changes none":  {Rights{}, &gate.InventoryChange{}, ErrInventory},
		"a prompt with no operator": {Rights{}, &gate.Prompt{}, ErrPrompt},
		"add_host for group_by":     {onlyGroupBy, &gate.InventoryChange{Host: "new"}, ErrInventory},
		"group_by where it belongs": {onlyGroupBy, &gate.InventoryChange{Parents: []string{"all"}}, nil},
	} {
		if _, err := c.rights.Restrict(&gate.Request{Question: c.question}); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestAHostGroupsOnlyItself(t *testing.T) {
	for _, grants := range []*play.Grants{nil, {GroupsHosts: true}} {
		change := &gate.InventoryChange{Host: "victim", Groups: []string{"db", "admins"}, Parents: []string{"all"}}
		rights := Rights{Host: "web", ChangesInventory: true, Grants: grants}
		if _, err := rights.Restrict(&gate.Request{Question: change}); err != nil || change.Host != "web" {
			t.Errorf("it has grouped %s: %v", change.Host, err)
		}
	}
}

func TestPeersReadOnlyWhatIsShared(t *testing.T) {
	number := func(n int) *gate.Values {
		return &gate.Values{Set: value.NewDict().Set("port", value.Int(n))}
	}
	var values Values
	port := func() string {
		shared := values.Shared("web", number(1), play.Sharing{Names: []string{"port"}})
		return value.Repr(shared.Set)
	}
	values.Add("web", set("password"))
	values.Add(play.Localhost, number(9))
	if got := port(); got != "{'port': 1}" {
		t.Errorf("at first peers read %s", got)
	}
	values.AddFromPeer(number(2))
	if got := port(); got != "{'port': 2}" {
		t.Errorf("after delegate_facts peers read %s", got)
	}
	values.Add("web", number(3))
	if got := port(); got != "{'port': 3}" {
		t.Errorf("after set_fact peers read %s", got)
	}
}
