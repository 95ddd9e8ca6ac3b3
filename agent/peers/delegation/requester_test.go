package delegation_test

import (
	"os"
	"path/filepath"
	"testing"

	"krikri/controller/project"
	"krikri/controller/publish/shares"
	"krikri/e2e/inprocess"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/module"
)

const usesResult = `
  - {command: "drain {{ port }}", delegate_to: lb1, register: drained}
  - command: "after {{ drained.stdout }}"
`

func TestTheRequesterGetsTheDelegatesResult(t *testing.T) {
	f := publishTasks(t, usesResult)

	requester := f.request("web1", func(request *gate.Delegation) *gate.DelegationResult {
		_, served := f.serve(request.To, request)
		return served
	})

	requester.WantCommands("after drain 81")
}

func TestADelegatesResultIsNeverRendered(t *testing.T) {
	result := new(module.Result).Set("stdout", value.Trusted("{{ 6 * 7 }}", diag.Pos{}))

	requester := publishTasks(t, usesResult).request("web1", func(*gate.Delegation) *gate.DelegationResult {
		return &gate.DelegationResult{Result: result}
	})

	requester.WantCommands("after {{ 6 * 7 }}")
}

func TestATaskFailsIfItsDelegateGivesNoResult(t *testing.T) {
	for want, served := range map[string]*gate.DelegationResult{
		"gave no answer": nil,
		"gave no result": {},
		"lb1 is away":    {Unreachable: "lb1 is away"},
		"lb1 refuses":    {Err: diag.Errorf(diag.Pos{}, "lb1 refuses")},
	} {
		t.Run(want, func(t *testing.T) {
			requester := publishTasks(t, usesResult).request("web1", func(*gate.Delegation) *gate.DelegationResult { return served })

			requester.WantCommands("")
			requester.WantFailure(want)
		})
	}
}

func TestARequesterSendsOnlyWhatTheTaskReads(t *testing.T) {
	sent := publishTasks(t, "\n  - set_fact: {private: own}"+drain).honestRequests("web1")[0].Values

	inprocess.Same(t, "the variables", value.Text(sent.Set), "{'reason': 'upgrade'}")
}

func TestTheControlMachineIsAskedAboutASourceOutsideTheProject(t *testing.T) {
	src := filepath.Join(t.TempDir(), "archive")
	if err := os.WriteFile(src, []byte("built there"), 0o600); err != nil {
		t.Fatal(err)
	}
	f := publish(t, "\n  - copy: {src: "+src+", dest: /srv/}\n", project.Flags{}, shares.Options{Localhost: "lb1"})
	request := f.honestRequests("web1")[0]

	_, served := f.serve("lb1", request)

	inprocess.Same(t, "the delegate", request.To, "lb1")
	if len(served.Answers) != 1 || served.Answers[0].Key != request.Query.Key() {
		t.Fatalf("the answer is %+v", served)
	}

	request.Query = nil
	request.Transfer = &gate.Transfer{Path: src}
	_, served = f.serve("lb1", request)

	if served.Transfer == nil || !served.Transfer.Last {
		t.Fatalf("the answer is %+v", served)
	}
	inprocess.Contains(t, "the piece", string(served.Transfer.Data), "built there")
}
