package sdk

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"krikri/protocol/module"
	"krikri/protocol/plugin"
	"krikri/protocol/wire"
)

// jobVariable is set for a plugin's program when it is to run one job.
const jobVariable = "KRIKRI_JOB"

var jobFormat = wire.Format{Name: "module-job", Version: 1}

// job is what a job's process reads from its standard input.
type job struct {
	Call  module.Call   `cbor:"1,keyasint"`
	Limit time.Duration `cbor:"2,keyasint"`
	File  string        `cbor:"3,keyasint"`
}

type startJobParams struct {
	Module  string  `arg:"module,required"`
	Args    *Dict   `arg:"args,required"`
	Seconds float64 `arg:"seconds,required"`
	Dir     string  `arg:"dir,required,path"`
}

func startJobModule() *Module { return New(Spec{Name: module.StartJob, Check: true}, startJob) }

func startJob(t *Task, p *startJobParams) (*Result, error) {
	if t.runner.modules[p.Module] == nil {
		return nil, Failf("cannot run %q in the background: %v", p.Module, module.ErrUnknown)
	}
	// In check mode the job predicts too, and only its own record is written.
	if !t.Check {
		if err := t.WillChange(); err != nil {
			return nil, err
		}
	}
	dir, err := filepath.Abs(Pick(p.Dir != "", p.Dir, t.ExpandUser("~/.ansible_async")))
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return nil, Failf("could not create directory: %s - %s", dir, OSErrorText(err))
	}
	id := fmt.Sprintf("j%d.%d", 1e11+rand.Int64N(9e11), os.Getpid())
	j := job{Call: *t.call, Limit: time.Duration(p.Seconds * float64(time.Second)), File: filepath.Join(dir, id)}
	j.Call.Module, j.Call.Args, j.Call.NoInvocation = p.Module, p.Args, false
	state := DictOf("started", true, "finished", false, "ansible_job_id", id)
	if err := j.record(state); err != nil {
		return nil, err
	}
	if err := j.spawn(); err != nil {
		os.Remove(j.File)
		return nil, Failf("cannot start a process for the job: %v", err)
	}
	return Changed(true).Update(state).Set("results_file", j.File), nil
}

// spawn starts the job in a session of its own. Its arguments travel by pipe, where no other user sees them.
func (j *job) spawn() error {
	data, err := jobFormat.Marshal(j)
	if err != nil {
		return err
	}
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: os.Args, Env: append(os.Environ(), jobVariable+"=1"),
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	_, err = io.Copy(input, bytes.NewReader(data))
	input.Close()
	go cmd.Wait() //nolint:errcheck // it reports through its file
	return err
}

// record replaces the job's file, which has Ansible's format.
func (j *job) record(state *Dict) error {
	text, err := FormatJSON(state)
	if err != nil {
		return err
	}
	if err := os.WriteFile(j.File+".tmp", []byte(text), 0o600); err != nil {
		os.Remove(j.File + ".tmp")
		return err
	}
	return os.Rename(j.File+".tmp", j.File)
}

// runJob is the main function of a job's process.
func runJob(runner *Runner) (exitCode int) {
	var j job
	data, err := io.ReadAll(os.Stdin)
	if err != nil || jobFormat.Unmarshal(data, &j) != nil {
		return 1
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, j.Limit)
	defer cancel()
	outcome := make(chan *Dict, 1)
	go func() { outcome <- jobOutcome(runner.Run(ctx, &j.Call, jobHost{})) }()
	var state *Dict
	select {
	case state = <-outcome:
	case <-ctx.Done():
		select {
		case state = <-outcome:
		case <-plugin.AfterGrace():
			state = jobOutcome(nil, ctx.Err())
		}
	}
	state, err = j.sealed(state)
	return Pick(err == nil && j.record(state) == nil, 0, 1)
}

// sealed returns what stands for a result in the job's file.
func (j *job) sealed(state *Dict) (*Dict, error) {
	key := j.Call.JobKey
	if key == nil {
		return state, nil
	}
	text, err := FormatJSON(state)
	sealed := base64.StdEncoding.EncodeToString(key.Key.Seal([]byte(text)))
	return DictOf(module.JobSalt, key.Salt, module.JobSealed, sealed), err
}

// OpenJob returns the result that a job's file holds. If that is sealed and the agent has not
// given the key, it returns only what the agent needs to do so.
func (t *Task) OpenJob(state *Dict) (*Dict, error) {
	encoded, isSealed := state.Get(module.JobSealed)
	if !isSealed {
		return state, nil
	}
	if t.call.JobKey == nil {
		state.Delete(module.JobSealed)
		return state, nil
	}
	sealed, err := base64.StdEncoding.DecodeString(Text(encoded))
	if err == nil {
		sealed, err = t.call.JobKey.Key.Open(sealed)
	}
	if err != nil {
		return nil, errors.New("cannot open the job's result: it has used a secret, and only the agent that started it has the key")
	}
	parsed, err := ParseJSON(sealed)
	opened, _ := parsed.(*Dict)
	return opened, err
}

func jobOutcome(result *module.Result, err error) *Dict {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return DictOf("msg", "Timeout exceeded", "failed", true, "child_pid", os.Getpid())
	case err != nil:
		return DictOf("msg", "cannot finish the job: "+err.Error(), "failed", true)
	}
	state := DictOf("changed", result.Changed).Update(result.Fields)
	if result.Failed {
		state.Set("failed", Bool(true))
	}
	if result.Skipped {
		state.Set("skipped", Bool(true))
	}
	if result.Warnings != nil {
		state.Set("warnings", ValueOf(result.Warnings))
	}
	return state.Set("invocation", DictOf("module_args", result.Invocation))
}

// InBackground reports whether the task runs as a job, as the async keyword asks.
func (t *Task) InBackground() bool {
	_, isJob := t.host.(jobHost)
	return isJob
}

// jobHost stands in for the agent, which a job may outlive.
type jobHost struct{}

var errNoStreams = errors.New("cannot exchange files with the agent from a background job: remove async from the task")

func (jobHost) Open(string) (io.ReadCloser, error)    { return nil, errNoStreams }
func (jobHost) Create(string) (io.WriteCloser, error) { return nil, errNoStreams }
func (jobHost) WillChange() error                     { return nil }
func (jobHost) Transcript([]byte)                     {}
