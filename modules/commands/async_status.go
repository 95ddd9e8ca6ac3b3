package commands

import (
	"os"
	"path/filepath"

	"krikri/internal/value"
	"krikri/modules/sdk"
)

type asyncStatusParams struct {
	JID  string `arg:"jid,required" doc:"The job's ansible_job_id."`
	Mode string `arg:"mode" default:"status" choices:"status,cleanup" doc:"Whether to report on the job or to remove its file."`
	Dir  string `arg:"_async_dir,path,hidden" default:"~/.ansible_async"`
}

func asyncStatusModule() *sdk.Module {
	return sdk.New(sdk.Spec{Name: "ansible.builtin.async_status", Doc: "Reports on a task that `async` started.", Check: true}, asyncStatus)
}

func asyncStatus(t *sdk.Task, p *asyncStatusParams) (*sdk.Result, error) {
	path := filepath.Join(p.Dir, p.JID)
	r := sdk.Changed(false).Update(sdk.DictOf("started", true, "finished", true, "stdout", "", "stderr", "", "ansible_job_id", p.JID))
	content, err := sdk.ReadFile(path)
	if err != nil || filepath.Base(path) != p.JID {
		return nil, r.Set("results_file", path).Failf("could not find job")
	}
	if p.Mode == "cleanup" {
		return r.Set("started", false).Set("finished", false).Set("erased", path), t.Change(func() error { return os.Remove(path) })
	}
	r.Set("results_file", path)
	parsed, _ := sdk.ParseJSON(content)
	state, ok := parsed.(*sdk.Dict)
	if !ok {
		return nil, r.Failf("Could not parse job output: %s", content)
	}
	if state, err = t.OpenJob(state); err != nil {
		return nil, r.Failf("%v", err)
	}
	take := func(key string) sdk.Value {
		v, _ := state.Get(key)
		state.Delete(key)
		return v
	}
	r.Changed, r.Skipped = value.Truth(take("changed")), value.Truth(take("skipped"))
	if warnings, ok := take("warnings").(*sdk.List); ok {
		for _, warning := range warnings.Items() {
			t.Warnf("%s", sdk.Text(warning))
		}
	}
	state.Delete("invocation")
	failed := value.Truth(take("failed"))
	if r.Update(state); failed {
		return nil, r.Failf("%s", sdk.Text(take("msg")))
	}
	return r, nil
}
