package actions

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/ansible/kv"
	"krikri/internal/py/shlex"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/module"
)

// Past these limits, reboots count as a loop. One is for a single run, and the other
// for runs that follow each other.
const (
	maxReboots      = 20
	maxRebootStreak = 3
)

// Reboot is what a run saves of a reboot that it has started.
type Reboot struct {
	BootID  string    `cbor:"1,keyasint,omitempty"`
	Started time.Time `cbor:"2,keyasint,omitzero"`
}

// Reboots is a run's record of reboots, as one task sees it.
type Reboots interface {
	// Started returns the reboot that the task has started, or nil.
	Started() *Reboot
	// IsControlNode reports whether the reboot would take the operator's machine down.
	IsControlNode() bool
	// CheckResumable returns ErrNotResumable, or an *UnreachableError, if the task
	// could not go on after a reboot.
	CheckResumable() error
	// Earlier counts the reboots of this run, and the runs in a row before it that rebooted.
	Earlier() (inRun, streak int)
	// NoteLoop records that a reboot was refused as a loop.
	NoteLoop()
	// Start saves the run with the reboot, and announces that the host goes down.
	Start(reboot *Reboot) error
	// End forgets the task's reboot.
	End()
}

// ErrNotResumable is the refusal of a reboot after which the run could not go on.
var ErrNotResumable = errors.New("cannot reboot a host for another: give it a play of its own")

// rebootOptions has its times in seconds.
type rebootOptions struct {
	PreDelay       int      `option:"pre_reboot_delay"`
	PostDelay      int      `option:"post_reboot_delay"`
	Timeout        int      `option:"reboot_timeout" default:"600"`
	ConnectTimeout int      `option:"connect_timeout"`
	Msg            string   `option:"msg" default:"Reboot initiated by Ansible"`
	Command        string   `option:"reboot_command"`
	TestCommand    string   `option:"test_command" default:"whoami"`
	BootIDCommand  string   `option:"boot_time_command" default:"cat /proc/sys/kernel/random/boot_id"`
	SearchPaths    []string `option:"search_paths" default:"/sbin /bin /usr/sbin /usr/bin /usr/local/sbin"`
}

// reboot saves the run and takes the host down. The task runs again once the host is
// back, and then finds that it has started its reboot.
func reboot(ctx context.Context, t *Task, o *rebootOptions) (*module.Result, error) {
	r := &rebooter{task: t, options: o, record: t.Run.Reboots()}
	if r.record.Started() != nil {
		return r.awaitBoot(ctx)
	}
	if r.record.IsControlNode() {
		return notRebooted("Running %s with local connection would reboot the control node.", t.Written), nil
	}
	if t.Check {
		return rebootResult(true, time.Now()), nil
	}
	err := r.record.CheckResumable()
	if errors.Is(err, ErrNotResumable) {
		return notRebooted("%v", err), nil
	}
	if err != nil {
		return nil, err
	}
	inRun, streak := r.record.Earlier()
	if inRun >= maxReboots || streak >= maxRebootStreak {
		r.record.NoteLoop()
		return notRebooted("cannot reboot: this is a reboot loop, with %d reboots in this run and one in each of the %d runs before. "+
			"Give the task a condition that a reboot ends, or publish with --once.", inRun, streak), nil
	}
	return r.shutDown(ctx)
}

func rebootResult(rebooted bool, since time.Time) *module.Result {
	r := &module.Result{Changed: rebooted}
	r.Set("elapsed", value.Int(time.Since(since).Seconds()))
	return r.Set("rebooted", value.Bool(rebooted))
}

// notRebooted returns the failure of a task that has not taken the host down.
func notRebooted(format string, args ...any) *module.Result {
	r := rebootResult(false, time.Now())
	r.Failed = true
	return r.Set("msg", value.Str(fmt.Sprintf(format, args...)))
}

// A rebooter runs the commands of one reboot task.
type rebooter struct {
	task    *Task
	options *rebootOptions
	record  Reboots
}

// shutDown starts the reboot, and waits to be stopped by it.
func (r *rebooter) shutDown(ctx context.Context) (*module.Result, error) {
	command, failure, err := r.shutdownCommand(ctx)
	if failure != nil || err != nil {
		return failure, err
	}
	rc, bootID, err := r.shell(ctx, r.options.BootIDCommand, r.options.ConnectTimeout)
	if err != nil {
		return nil, err
	}
	if rc != 0 {
		return notRebooted("%s: failed to get host boot time info, rc: %d, stdout: %s", r.task.Written, rc, bootID), nil
	}
	if err := r.record.Start(&Reboot{BootID: bootID, Started: time.Now()}); err != nil {
		return nil, err
	}
	// A command that the shutdown itself kills has done its work.
	rc, output, err := r.shell(ctx, command, 0)
	if err == nil && rc > 0 && rc < 128 {
		r.record.End()
		return notRebooted("Reboot command failed. Error was: '%s'", output), nil
	}
	return r.awaitBoot(ctx)
}

// shutdownCommand returns the command that reboots, with its program found in the search paths.
func (r *rebooter) shutdownCommand(ctx context.Context) (command string, failure *module.Result, err error) {
	o := r.options
	program, args, _ := strings.Cut(o.Command, " ")
	if program == "" {
		program = "shutdown"
		args = fmt.Sprintf("-r %d %s", max(0, o.PreDelay)/60, shlex.Quote(o.Msg))
	}
	if strings.HasPrefix(program, "/") {
		return program + " " + args, nil, nil
	}
	search := "PATH=" + shlex.Quote(strings.Join(o.SearchPaths, ":")) + " command -v " + shlex.Quote(program)
	rc, path, err := r.shell(ctx, search, 0)
	if err != nil {
		return "", nil, err
	}
	if rc != 0 {
		return "", notRebooted(`Unable to find command "%s" in search paths: %s`, program, value.Repr(value.Strings(o.SearchPaths))), nil
	}
	return path + " " + args, nil, nil
}

// awaitBoot waits until the host is up with a new boot id, and its test command passes.
func (r *rebooter) awaitBoot(ctx context.Context) (*module.Result, error) {
	o := r.options
	started := r.record.Started()
	timeout := time.Duration(o.Timeout) * time.Second
	settled := started.Started.Add(time.Duration(max(0, o.PostDelay)) * time.Second)
	deadline := settled.Add(timeout + time.Duration(max(0, o.PreDelay))*time.Second)

	isBack, err := r.repeat(ctx, deadline, o.BootIDCommand, func(id string) bool { return id != started.BootID })
	if err != nil {
		return nil, err
	}
	late := rebootResult(true, started.Started)
	late.Changed = false
	if !isBack {
		r.record.End()
		late.Set("unreachable", value.Bool(true))
		return late.Set("msg", value.Str(fmt.Sprintf("Timed out waiting for last boot time check (timeout=%d)", o.Timeout))), nil
	}
	if err := Sleep(ctx, time.Until(settled)); err != nil {
		return nil, err
	}
	isWell, err := r.repeat(ctx, time.Now().Add(timeout), o.TestCommand, func(string) bool { return true })
	if err != nil {
		return nil, err
	}
	r.record.End()
	if !isWell {
		late.Failed = true
		return late.Set("msg", value.Str(fmt.Sprintf("Timed out waiting for post-reboot test command (timeout=%d)", o.Timeout))), nil
	}
	return rebootResult(true, started.Started), nil
}

// repeat runs a command every second, until it passes with a good output. It reports
// whether that happened before the deadline.
func (r *rebooter) repeat(ctx context.Context, deadline time.Time, command string, isGood func(output string) bool) (bool, error) {
	for {
		rc, output, err := r.shell(ctx, command, r.options.ConnectTimeout)
		if err == nil && rc == 0 && isGood(output) {
			return true, nil
		}
		if time.Now().After(deadline) {
			return false, nil
		}
		if err := Sleep(ctx, time.Second); err != nil {
			return false, err
		}
	}
}

// shell runs a command as the task's user, for at most limit seconds if that is
// not zero. The output is standard error's if there is no other.
func (r *rebooter) shell(ctx context.Context, command string, limit int) (rc int, output string, err error) {
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(limit)*time.Second)
		defer cancel()
	}
	call := &module.Call{
		Module:  catalog.Builtin + "command",
		Written: fqcn.Legacy + "command",
		Env:     r.task.Env,
		Args:    value.NewDict().Set(kv.Raw, value.Str(command)).Set("_uses_shell", value.Bool(true)),
	}
	answer, err := r.task.Run.Module(ctx, call, Streams{})
	if err != nil {
		return 0, "", err
	}
	output = value.Text(get(answer.Fields, "stdout"))
	if output == "" {
		output = value.Text(get(answer.Fields, "stderr"))
	}
	code, isInt := get(answer.Fields, "rc").(value.Int)
	if !isInt {
		code = 1
	}
	return int(code), output, nil
}
