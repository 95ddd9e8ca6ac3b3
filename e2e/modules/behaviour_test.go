package modules

import (
	"os"
	"strings"
	"testing"
	"time"

	"krikri/modules/sdk"
	"krikri/modules/sdk/sdktest"
	"krikri/protocol/module"
)

func TestUnchangedCopyIsOneCallAndSendsNothing(t *testing.T) {
	h, agent := newHarness(t, newPool(t))
	h.Write("files/tree/a", strings.Repeat("a", 1<<20))
	h.Write("files/tree/sub/b", "b")
	task := args{"src": "tree", "dest": "out"}
	h.Run("copy", task).WantChanged(true)
	agent.calls, agent.opened = 0, 0
	if h.Run("copy", task).WantChanged(false); agent.calls != 1 || agent.opened != 0 {
		t.Errorf("took %d calls and %d files", agent.calls, agent.opened)
	}
}

func TestRawAndScriptOverARemoteConnection(t *testing.T) {
	h, _ := newHarness(t, newPool(t))
	h.Address = "web1.invalid"
	const line = "test -t 0 && echo out; echo err >&2"
	h.Write("s", "#!/bin/sh\n"+line)
	for name, task := range map[string]args{"raw": {"_raw_params": line}, "script": {"cmd": "s"}} {
		r := h.Run(name, task).Want("stdout", "out\r\nerr\r\n").Want("stderr", "Shared connection to web1.invalid closed.\r\n")
		if r.Transcript != "out\r\nerr\r\n" {
			t.Errorf("%s: the transcript is %q", name, r.Transcript)
		}
	}
	h.Write("plain", "")
	for executable, rc := range map[string]int{h.Path("none"): 127, h.Path("plain"): 126} {
		h.Run("raw", args{"_raw_params": "true", "executable": executable}).WantFailure("non-zero return code").Want("rc", rc).Want("cmd", nil)
	}
}

func TestJobs(t *testing.T) {
	pool := newPool(t)
	h, _ := newHarness(t, pool)
	start := func(line string, limit time.Duration) args {
		call := &module.Call{Module: "ansible.builtin.shell", Args: sdk.DictOf("cmd", line), Dir: h.Dir}
		r, err := pool.StartJob(t.Context(), "", call, limit, h.Path("jobs"))
		if err != nil || r.Failed {
			t.Fatal(err, r)
		}
		id, _ := r.Fields.Get("ansible_job_id")
		return args{"jid": id, "_async_dir": h.Path("jobs")}
	}
	await := func(job args) *sdktest.Result {
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
			if r := h.Run("async_status", job); r.Text("finished") == "True" {
				return r
			}
		}
		t.Fatal("the job never finished")
		return nil
	}
	job := start("until test -e go; do sleep 0.01; done; echo late", time.Minute)
	h.Run("async_status", job).Want("finished", false)
	pool.Reset()
	h.Write("go", "")
	await(job).WantChanged(true).Want("stdout", "late")
	job["mode"] = "cleanup"
	if _, err := os.Stat(h.Run("async_status", job).Text("erased")); !os.IsNotExist(err) {
		t.Errorf("the job's file is still there: %v", err)
	}
	await(start("sleep 600", 50*time.Millisecond)).WantFailure("Timeout exceeded")
}

func BenchmarkUnchangedCopy(b *testing.B) {
	h, agent := newHarness(b, newPool(b))
	h.Write("files/a", "a\n")
	task := args{"src": "a", "dest": "b", "mode": "0644", "owner": os.Getuid()}
	h.Run("copy", task).WantChanged(true)
	call := &module.Call{Module: "ansible.builtin.copy", Args: sdk.ValueOf(task).(*sdk.Dict), Dir: h.Dir}
	for b.Loop() {
		if r, err := agent.Run(b.Context(), call, agent.host); err != nil || r.Changed || r.Failed {
			b.Fatal(r, err)
		}
	}
}
