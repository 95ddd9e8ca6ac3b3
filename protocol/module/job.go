package module

import (
	"time"

	"krikri/internal/value"
	"krikri/protocol/seal"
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

// A JobKey seals the result of one background job.
type JobKey struct {
	Key seal.Key `cbor:"1,keyasint"`
	// Salt is what the agent derives the key from. It is kept beside the result.
	Salt string `cbor:"2,keyasint,omitempty"`
}

// The file of a job whose result is sealed has these keys alone. Without the key, async_status
// gives the first as a field.
const (
	JobSalt   = "_krikri_salt"
	JobSealed = "_krikri_sealed"
)
