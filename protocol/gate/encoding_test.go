package gate

import (
	"bytes"
	"reflect"
	"testing"

	"krikri/internal/diag"
)

type keys = map[int]any

// Agents and controllers of different versions meet, so the keys never change.
func TestEachQuestionHasItsKey(t *testing.T) {
	for _, c := range []struct {
		question Question
		want     keys
	}{
		{nil, keys{}},
		{&Begin{}, keys{8: true}},
		{&EnterPlay{}, keys{9: true}},
		{&EnterPlay{NeedsLease: true}, keys{9: true, 19: true}},
		{&RunTask{Task: 7}, keys{10: keys{4: 7}}},
		{&RankIncludes{Keys: []string{"k"}}, keys{11: keys{1: []string{"k"}}}},
		{&LeavePlay{Failed: true}, keys{12: keys{1: true}}},
		{&LeavePlay{}, keys{12: keys{}}},
		{&RunTask{}, keys{10: keys{}}},
		{&ReadPeer{Host: "db"}, keys{13: "db"}},
		{&Delegation{To: "lb"}, keys{14: keys{3: "lb"}}},
		{&Load{Vars: "v.yml"}, keys{15: keys{4: "v.yml"}}},
		{&InventoryChange{Host: "new"}, keys{16: keys{1: "new"}}},
		{&Prompt{Task: 3, Pause: &Pause{Text: "sure?"}}, keys{20: keys{1: 3, 2: keys{1: "sure?"}}}},
		{&Finish{}, keys{17: true}},
		{&Abort{Err: &diag.Error{Msg: "no"}}, keys{18: &diag.Error{Msg: "no"}}},
	} {
		request := &Request{Play: 2, News: News{Outcome: &Outcome{Fatal: true}}, Question: c.question}
		c.want[1] = 2
		c.want[6] = keys{1: true}
		want, _ := RequestFormat.Marshal(c.want)
		got, err := RequestFormat.Marshal(request)
		if err != nil || !bytes.Equal(got, want) {
			t.Errorf("%T is written as %x, want %x: %v", c.question, got, want, err)
		}
		parsed, err := ParseRequest(want)
		if err != nil || !reflect.DeepEqual(parsed, request) {
			t.Errorf("%T is read as %+v: %v", c.question, parsed, err)
		}
	}
}

func TestARequestAsksOneQuestion(t *testing.T) {
	data, _ := RequestFormat.Marshal(keys{8: true, 14: keys{3: "lb"}})
	if _, err := ParseRequest(data); err == nil || err.Error() != "it asks several questions at once" {
		t.Errorf("an agent's request gave %v", err)
	}
	var stored Request
	if err := RequestFormat.Unmarshal(data, &stored); err != nil || !Asks[*Begin](&stored) {
		t.Errorf("a stored request gave %+v, %v", stored, err)
	}
}
