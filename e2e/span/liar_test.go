package span

import (
	"context"
	"io"
	"strings"
	"testing"

	"krikri/agent/cycle"
	"krikri/agent/job"
	"krikri/agent/plugins"
	"krikri/agent/runner"
	"krikri/e2e/rig"
	"krikri/internal/value"
	"krikri/protocol/gate"
)

// forger is a conversation in which each request may be altered.
type forger struct {
	job.Link
	forge func(*gate.Request)
}

func (f forger) Exchange(ctx context.Context, body []byte) ([]byte, error) {
	var request gate.Request
	if err := gate.RequestFormat.Unmarshal(body, &request); err != nil {
		return nil, err
	}
	f.forge(&request)
	body, err := gate.RequestFormat.Marshal(request)
	if err != nil {
		return nil, err
	}
	return f.Link.Exchange(ctx, body)
}

// lie runs an enrolled host's real agent once, with its requests forged, and returns its output.
func lie(t *testing.T, f *rig.Fleet, host string, forge func(*gate.Request)) string {
	t.Helper()
	pool := plugins.NewPool(plugins.Config{Command: []string{programs.Agent(), "plugin"}})
	defer pool.Close()
	var output strings.Builder
	agent := &cycle.Agent{Dir: f.State(host), Out: &output, Err: io.Discard, RunTimeout: rig.Patience}
	agent.Runner.Run = func(ctx context.Context, j job.Job) job.Outcome {
		j.Link = forger{j.Link, forge}
		return runner.RunWith(ctx, j, pool)
	}
	if _, err := agent.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	return output.String()
}

// bothWays runs site.yml under publish and under play, with the host "liar" forging
// its requests, and hands check all that was printed.
func bothWays(t *testing.T, project string, honest []string, forge func() func(*gate.Request), check func(t *testing.T, f *rig.Fleet, output string)) {
	t.Helper()
	t.Run("publish", func(t *testing.T) {
		f := fleet(t, project, append(honest, "liar")...)
		publish(f, "--localhost", honest[0]).Expect(0)
		runs := f.RunAll(honest...)
		outputs := []string{lie(t, f, "liar", forge())}
		for _, run := range runs {
			outputs = append(outputs, run.Wait().String())
		}
		check(t, f, strings.Join(outputs, ""))
	})
	t.Run("play", func(t *testing.T) {
		f := fleet(t, project, append(honest, "liar")...)
		watch(f, honest...)
		play := f.Controller("play", "-i", "inventory", "site.yml")
		play.AwaitOutput("Waiting for liar")
		lie(t, f, "liar", forge())
		check(t, f, play.Wait().String())
	})
}

func set(name, text string) *gate.Values {
	return &gate.Values{Set: value.NewDict().Set(name, value.Str(text))}
}

// The first task's delegation is the one that is forged. The tasks after it have the next IDs.
const delegating = `
-- inventory --
lb
liar word=honest
-- site.yml --
- hosts: liar
  gather_facts: false
  tasks:
    - {shell: "echo {{ word }} {{ item }} {{ play_hosts | join }} >> $FLEET/log", loop: [one], delegate_to: TARGET}
    - {shell: "echo forged >> $FLEET/log", delegate_to: TARGET, when: inventory_hostname == 'other'}
    - {shell: "echo forged >> $FLEET/log", delegate_to: TARGET, tags: never}
    - {shell: "test -z $FLEET || echo forged >> $FLEET/log", when: false}
    - {include_tasks: forged.yml, when: word == 'other'}
    - {shell: "test -z $FLEET || echo forged >> $FLEET/log"}
-- forged.yml --
- {shell: "echo forged >> $FLEET/log", delegate_to: TARGET}
`

func TestADelegateTakesNoCommandFromItsRequester(t *testing.T) {
	t.Parallel()
	const astray = "the release does not lead that host to it"
	for name, c := range map[string]struct {
		forge func(*gate.Delegation)
		want  string // the refusal, or else what the log holds
	}{
		"nothing":            {func(*gate.Delegation) {}, "honest one liar\n"},
		"a variable":         {func(d *gate.Delegation) { d.Values = set("word", "forged") }, `it brings the variable "word"`},
		"an earlier item's":  {func(d *gate.Delegation) { d.LoopValues = set("word", "forged") }, `it brings the variable "word"`},
		"a fact":             {func(d *gate.Delegation) { d.Values = &gate.Values{Facts: set("word", "forged").Set} }, "honest one liar\n"},
		"an inventory":       {func(d *gate.Delegation) { d.Inventory = set("word", "forged").Set }, "honest one liar\n"},
		"an item":            {func(d *gate.Delegation) { d.Item.Set("item", value.Str("forged")) }, "its loop does not give that item"},
		"beside the item":    {func(d *gate.Delegation) { d.Item.Set("word", value.Str("forged")) }, "honest one liar\n"},
		"the play's hosts":   {func(d *gate.Delegation) { d.View.Batch = append(d.View.Batch, "forged") }, "honest one liar\n"},
		"another's task":     {func(d *gate.Delegation) { d.Task++ }, "its when does not hold"},
		"an unselected task": {func(d *gate.Delegation) { d.Task += 2 }, astray},
		"a task of its own":  {func(d *gate.Delegation) { d.Task += 5 }, "refuses the task that liar delegated"},
		"no way":             {func(d *gate.Delegation) { d.Scopes = nil }, astray},
	} {
		for _, target := range []string{"lb", "localhost"} {
			t.Run(name+" to "+target, func(t *testing.T) {
				t.Parallel()
				forge := func() func(*gate.Request) {
					return func(r *gate.Request) {
						if d, ok := r.Question.(*gate.Delegation); ok {
							c.forge(d)
						}
					}
				}
				bothWays(t, strings.ReplaceAll(delegating, "TARGET", target), []string{"lb"}, forge, func(t *testing.T, f *rig.Fleet, output string) {
					if strings.HasSuffix(c.want, "\n") {
						wantFile(t, f, "log", c.want)
					} else if wantFile(t, f, "log", ""); !strings.Contains(output, c.want) {
						t.Errorf("want %q in %s", c.want, output)
					}
				})
			})
		}
	}
}

// The liar goes through an include whose file, condition or item is not its own.
func TestADelegateFollowsIncludesItself(t *testing.T) {
	t.Parallel()
	const project = `
-- inventory --
lb
liar word=honest
other word=forged
-- site.yml --
- hosts: liar,other
  gather_facts: false
  tasks:
    - {include_tasks: "{{ word }}.yml", loop: [one], when: inventory_hostname == 'liar'}
-- honest.yml --
- {shell: "echo {{ item }} >> $FLEET/log", delegate_to: lb}
-- forged.yml --
- {shell: "echo forged >> $FLEET/log", delegate_to: lb}
`
	for name, forge := range map[string]func(*gate.Delegation){
		"file": func(d *gate.Delegation) { d.Task++ },
		"item": func(d *gate.Delegation) { d.Scopes = []byte(strings.ReplaceAll(string(d.Scopes), "one", "two")) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bothWays(t, project, []string{"lb", "other"}, func() func(*gate.Request) {
				return func(r *gate.Request) {
					if d, ok := r.Question.(*gate.Delegation); ok {
						forge(d)
					}
				}
			}, func(t *testing.T, f *rig.Fleet, output string) {
				if wantFile(t, f, "log", ""); !strings.Contains(output, "the release does not lead that host to it") {
					t.Errorf("it was not refused: %s", output)
				}
			})
		})
	}
}

func TestAHostSetsOnOthersOnlyWhatThePlayLetsIt(t *testing.T) {
	t.Parallel()
	const project = `
-- inventory --
liar
victim word=honest
-- site.yml --
- hosts: all
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - {set_fact: {token: real}, run_once: true}
    - {set_fact: {gift: real}, delegate_to: victim, delegate_facts: true}
    - {add_host: {name: victim, note: real}}
    - {shell: "echo {{ word }} {{ token }} {{ note }} >> $FLEET/log", when: inventory_hostname == 'victim'}
`
	for name, forge := range map[string]func(*gate.Request){
		"by run_once": func(r *gate.Request) {
			if r.Outcome != nil && r.Outcome.ForAll != nil {
				r.Outcome.ForAll.Values.Apply(set("word", "forged"))
			}
		},
		"by delegate_facts": func(r *gate.Request) {
			if r.Outcome != nil && r.Outcome.For != nil {
				r.Outcome.For["victim"].Apply(set("word", "forged"))
			}
		},
		"by add_host": func(r *gate.Request) {
			if change, ok := r.Question.(*gate.InventoryChange); ok {
				change.Vars.Set("word", value.Str("forged"))
			}
		},
		"by running every task for all": func(r *gate.Request) {
			if task, ok := r.Question.(*gate.RunTask); ok {
				task.Once = true
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bothWays(t, project, []string{"victim"}, func() func(*gate.Request) { return forge }, func(t *testing.T, f *rig.Fleet, output string) {
				if got := f.Read("log"); got != "honest real real\n" {
					t.Errorf("the victim ran with %q:\n%s", got, output)
				}
			})
		})
	}
}

func TestUnderPlayAnEnrolledHostCannotReadOrSteerTheControlMachine(t *testing.T) {
	t.Parallel()
	const project = `
-- inventory --
liar
here ansible_connection=local word=honest
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {stat: {path: /}, delegate_to: localhost}
    - {set_fact: {token: real}, run_once: true}
    - {shell: "echo {{ word }} >> $FLEET/log", when: inventory_hostname == 'here'}
`
	for name, c := range map[string]struct {
		forge func(*gate.Request)
		want  string
	}{
		"a file": {func(r *gate.Request) {
			if d, ok := r.Question.(*gate.Delegation); ok {
				d.Transfer = &gate.Transfer{}
			}
		}, "it delegates what the play does not"},
		"the inventory": {func(r *gate.Request) {
			if gate.Asks[*gate.Delegation](r) {
				r.Question = &gate.InventoryChange{Host: "here", Vars: set("word", "forged").Set}
			}
		}, "it changes the inventory, which the play does not"},
		"a variable": {func(r *gate.Request) {
			if r.Outcome != nil && r.Outcome.ForAll != nil {
				r.Outcome.ForAll.Values, r.Outcome.For = set("word", "forged"), map[string]*gate.Values{"here": set("word", "forged")}
			}
		}, `Another host sent the variable "word"`},
		"the play's end": {func(r *gate.Request) {
			if r.Outcome != nil && r.Outcome.ForAll != nil {
				r.Outcome.ForAll.EndPlay = true
			}
		}, "changed: [here]"},
	} {
		t.Run(name, func(t *testing.T) {
			f := fleet(t, project, "liar")
			play := f.Controller("play", "-i", "inventory", "site.yml")
			play.AwaitOutput("Waiting for liar")
			lie(t, f, "liar", c.forge)
			if output := play.Wait().String(); !strings.Contains(output, c.want) {
				t.Errorf("want %q in %s", c.want, output)
			}
			wantFile(t, f, "log", "honest\n")
		})
	}
}
