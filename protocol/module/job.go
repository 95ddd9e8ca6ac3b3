package module

import (
	"time"

	"krikri/internal/value"
)

// StartJob is the module by which a plugin runs another call in the background.
const StartJob = "krikri.internal.start_job"

// JobCall returns the call that starts call as a job, which may run for limit
// and keeps its state in the folder dir.
func JobCall(call *Call, limit time.Duration, dir string) *Call {
	job := *call
	job.Module = StartJob
	job.Args = value.NewDict().
		Set("module", value.Str(call.Module)).
		Set("args", call.Args.Clone()).
		Set("seconds", value.Float(limit.Seconds())).
		Set("dir", value.Str(dir))
	return &job
}
