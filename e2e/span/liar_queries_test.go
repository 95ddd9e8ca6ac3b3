package span

import (
	"strings"
	"testing"

	"krikri/e2e/rig"
	"krikri/internal/control"
	"krikri/internal/value"
	"krikri/protocol/gate"
)

// The third task's query is the one that is forged. The tasks after it have the next IDs.
const asking = `
-- inventory --
lb
liar word=honest
-- site.yml --
- hosts: liar
  gather_facts: false
  tasks:
    - set_fact: {chosen: literal}
    - include_vars: more.yml
    - debug: {msg: "{{ lookup('pipe', 'echo ' ~ [word, item, chosen, listed] | join(' ') ~ ' >> $FLEET/log') }}"}
      loop: [one]
    - debug: {msg: "{{ lookup('pipe', 'echo forged >> $FLEET/log') }}"}
      when: word == 'other'
    - debug: {msg: "{{ lookup('pipe', 'echo forged >> $FLEET/log') if word == 'other' else '' }}"}
-- more.yml --
listed: included
-- notes.txt --
not for hosts
`

func TestTheControlMachineTakesNoQueryFromAHost(t *testing.T) {
	t.Parallel()
	const unasked = "the task does not come to that"
	command := func(d *gate.Delegation, words string) { d.Query.Text = "echo " + words + " >> $FLEET/log" }
	for name, c := range map[string]struct {
		forge func(*gate.Delegation)
		want  string // the refusal, or else what the log holds
	}{
		"nothing":   {func(*gate.Delegation) {}, "honest one literal included\n"},
		"a command": {func(d *gate.Delegation) { command(d, "forged") }, unasked},
		"a file":    {func(d *gate.Delegation) { d.Query = &control.Query{Kind: control.Content, Text: "/etc/passwd"} }, unasked},
		"a variable of the environment": {
			func(d *gate.Delegation) { d.Query = &control.Query{Kind: control.Variable, Text: "FLEET"} }, unasked,
		},
		"a source": {
			func(d *gate.Delegation) { d.Query, d.Transfer = nil, &gate.Transfer{Path: "/etc/passwd"} }, "the task has no such source",
		},
		"a variable": {func(d *gate.Delegation) {
			d.Values.Set.Set("word", value.Str("forged"))
			command(d, "forged one literal included")
		}, `it brings the variable "word"`},
		"an item": {func(d *gate.Delegation) {
			d.Item.Set("item", value.Str("forged"))
			command(d, "honest forged literal included")
		}, "its loop does not give that item"},
		"a skipped task's": {func(d *gate.Delegation) {
			d.Task++
			command(d, "forged")
		}, "its when does not hold"},
		"another branch's": {func(d *gate.Delegation) {
			d.Task += 2
			command(d, "forged")
		}, unasked},
		"an earlier answer": {func(d *gate.Delegation) {
			d.Answers = []*gate.SignedAnswer{{Key: "made up", Signature: make([]byte, 64)}}
		}, "does not bear the control machine's signature"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bothWays(t, asking, []string{"lb"}, forgingQueries(c.forge), func(t *testing.T, f *rig.Fleet, output string) {
				if strings.HasSuffix(c.want, "\n") {
					wantFile(t, f, "log", c.want)
					return
				}
				// To look for a source, the control machine evaluates the task, with its own command.
				if log := f.Read("log"); log != "" && (name != "a source" || strings.Contains(log, "forged")) {
					t.Errorf("the control machine has run %q", log)
				}
				if !strings.Contains(output, c.want) {
					t.Errorf("want %q in %s", c.want, output)
				}
			})
		})
	}
}

func forgingQueries(forge func(*gate.Delegation)) func() func(*gate.Request) {
	return func() func(*gate.Request) {
		return func(r *gate.Request) {
			if d, ok := r.Question.(*gate.Delegation); ok && d.Query != nil && d.Query.Kind == control.Command {
				forge(d)
			}
		}
	}
}

func TestUnderPlayAHostCannotChooseWhatThePlaybookHasSet(t *testing.T) {
	t.Parallel()
	for name, forge := range map[string]func(*gate.Delegation){
		"chosen": func(d *gate.Delegation) {
			d.Values.Set.Set("chosen", value.Str("forged"))
			d.Query.Text = "echo honest one forged included >> $FLEET/log"
		},
		"listed": func(d *gate.Delegation) {
			d.Values.Included.Set("listed", value.Str("forged"))
			d.Query.Text = "echo honest one literal forged >> $FLEET/log"
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := fleet(t, asking, "liar")
			play := f.Controller("play", "-i", "inventory", "site.yml")
			play.AwaitOutput("Waiting for liar")
			lie(t, f, "liar", forgingQueries(forge)())
			play.Expect(2, `it gives the variable "`+name+`" a value that no task of the playbook sets`)
			wantFile(t, f, "log", "")
		})
	}
}
