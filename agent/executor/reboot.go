package executor

import (
	"context"
	"fmt"
	"strings"
	"time"

	"krikri/agent/actions"
	"krikri/internal/ansible/kv"
	"krikri/internal/py/shlex"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/module"
)

// The limits past which reboots count as a loop: within one run, and in runs that
// follow each other.
const (
	MaxReboots      = 20
	MaxRebootStreak = 3
)

// reboot is what the run remembers of a reboot that it has started.
type reboot struct {
	BootID  string    `cbor:"1,keyasint,omitempty"`
	Started time.Time `cbor:"2,keyasint,omitzero"`
}

type rebootOptions struct {
	before, after, timeout, connect int // seconds
	msg, command, test, bootID      string
	paths                           []string
}

func (a *attempt) rebootOptions(args *value.Dict) (o rebootOptions, err error) {
	if err := a.refuseOthers(args, "boot_time_command", "connect_timeout", "msg", "post_reboot_delay", "pre_reboot_delay",
		"reboot_command", "reboot_timeout", "search_paths", "test_command"); err != nil {
		return o, err
	}
	o = rebootOptions{timeout: 600, msg: "Reboot initiated by Ansible", test: "whoami", bootID: "cat /proc/sys/kernel/random/boot_id",
		paths: []string{"/sbin", "/bin", "/usr/sbin", "/usr/bin", "/usr/local/sbin"}}
	for name, into := range map[string]*int{"pre_reboot_delay": &o.before, "post_reboot_delay": &o.after, "reboot_timeout": &o.timeout, "connect_timeout": &o.connect} {
		if *into, err = intOption(args, name, *into); err != nil {
			return o, err
		}
	}
	for name, into := range map[string]*string{"msg": &o.msg, "reboot_command": &o.command, "test_command": &o.test, "boot_time_command": &o.bootID} {
		if v := get(args, name); !value.IsNone(v) {
			*into = value.Text(v)
		}
	}
	if paths := words(get(args, "search_paths")); paths != nil {
		o.paths = paths
	}
	return o, nil
}

func rebooted(done bool, since time.Time) *module.Result {
	return (&module.Result{Changed: done}).Set("elapsed", value.Int(time.Since(since).Seconds())).Set("rebooted", value.Bool(done))
}

func rebootFailed(r *module.Result, format string, args ...any) *module.Result {
	r.Failed = true
	return r.Set("msg", value.Str(fmt.Sprintf(format, args...)))
}

// reboot saves the run and takes the host down. The step is run again once the
// host is back, and then finds its record.
func (a *attempt) reboot(ctx context.Context, args *value.Dict) (*module.Result, error) {
	e := a.e
	o, err := a.rebootOptions(args)
	switch {
	case err != nil:
		return nil, err
	case a.Reboot != nil:
		return a.awaitBoot(ctx, o)
	case e.Temporary && a.link.local:
		return rebootFailed(rebooted(false, time.Now()), "Running %s with local connection would reboot the control node.", a.call.Written), nil
	case a.call.Check:
		return rebooted(true, time.Now()), nil
	case e.Journal == nil || e.play.current != a.step:
		return rebootFailed(rebooted(false, time.Now()), "cannot reboot a host for another: give it a play of its own"), a.reachable()
	case e.Reboots >= MaxReboots || e.RebootStreak >= MaxRebootStreak:
		e.Looped = true
		return rebootFailed(rebooted(false, time.Now()), "cannot reboot: this is a reboot loop, with %d reboots in this run and one in each of the %d runs before. "+
			"Give the task a condition that a reboot ends, or publish with --once.", e.Reboots, e.RebootStreak), nil
	}
	command, failure, err := a.shutdownCommand(ctx, o)
	if failure != nil || err != nil {
		return failure, err
	}
	id, output, err := a.shell(ctx, o.bootID, o.connect)
	if err != nil || id != 0 {
		return rebootFailed(rebooted(false, time.Now()), "%s: failed to get host boot time info, rc: %d, stdout: %s", a.call.Written, id, output), err
	}
	a.Reboot = &reboot{BootID: output, Started: time.Now()}
	e.Reboots++
	a.journaled = false
	if err := (&moduleHost{attempt: a}).WillChange(); err != nil {
		return nil, err
	}
	if err := e.Journal.Suspend(); err != nil {
		return nil, err
	}
	// A command that the shutdown itself kills has done its work.
	if rc, output, err := a.shell(ctx, command, 0); err == nil && rc > 0 && rc < 128 {
		a.Reboot = nil
		return rebootFailed(rebooted(false, time.Now()), "Reboot command failed. Error was: '%s'", output), nil
	}
	return a.awaitBoot(ctx, o)
}

// shutdownCommand finds the program that reboots, in the search paths.
func (a *attempt) shutdownCommand(ctx context.Context, o rebootOptions) (string, *module.Result, error) {
	program, args, _ := strings.Cut(o.command, " ")
	if program == "" {
		program, args = "shutdown", fmt.Sprintf("-r %d %s", max(0, o.before)/60, shlex.Quote(o.msg))
	}
	if strings.HasPrefix(program, "/") {
		return program + " " + args, nil, nil
	}
	rc, path, err := a.shell(ctx, "PATH="+shlex.Quote(strings.Join(o.paths, ":"))+" command -v "+shlex.Quote(program), 0)
	if err != nil || rc != 0 {
		return "", rebootFailed(rebooted(false, time.Now()), "Unable to find command \"%s\" in search paths: %s", program, value.Repr(value.Strings(o.paths))), err
	}
	return path + " " + args, nil, nil
}

// awaitBoot waits for the host to be up with a new boot id. Before the reboot it
// waits to be stopped by it.
func (a *attempt) awaitBoot(ctx context.Context, o rebootOptions) (*module.Result, error) {
	record, limit := a.Reboot, time.Duration(o.timeout)*time.Second
	settled := record.Started.Add(time.Duration(max(0, o.after)) * time.Second)
	deadline := settled.Add(limit + time.Duration(max(0, o.before))*time.Second)
	until := func(deadline time.Time, command string, good func(output string) bool) (bool, error) {
		for {
			if rc, output, err := a.shell(ctx, command, o.connect); err == nil && rc == 0 && good(output) {
				return true, nil
			}
			if time.Now().After(deadline) {
				return false, nil
			}
			if err := sleep(ctx, time.Second); err != nil {
				return false, err
			}
		}
	}
	back, err := until(deadline, o.bootID, func(id string) bool { return id != record.BootID })
	if err != nil {
		return nil, err
	}
	r := rebooted(true, record.Started)
	if r.Changed = false; !back {
		a.Reboot = nil
		return r.Set("unreachable", value.Bool(true)).Set("msg", value.Str(fmt.Sprintf("Timed out waiting for last boot time check (timeout=%d)", o.timeout))), nil
	}
	if err := sleep(ctx, time.Until(settled)); err != nil {
		return nil, err
	}
	well, err := until(time.Now().Add(limit), o.test, func(string) bool { return true })
	if err != nil {
		return nil, err
	}
	if a.Reboot = nil; !well {
		return rebootFailed(r, "Timed out waiting for post-reboot test command (timeout=%d)", o.timeout), nil
	}
	return rebooted(true, record.Started), nil
}

// shell runs a command as the task's user, for at most limit seconds if that is
// not zero. The output is standard error's if there is no other.
func (a *attempt) shell(ctx context.Context, command string, limit int) (rc int, output string, err error) {
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(limit)*time.Second)
		defer cancel()
	}
	call := &module.Call{Module: catalog.Builtin + "command", Written: "ansible.legacy.command", Env: a.call.Env,
		Args: value.NewDict().Set(kv.Raw, value.Str(command)).Set("_uses_shell", value.Bool(true))}
	answer, err := a.Module(ctx, call, actions.Streams{})
	if err != nil {
		return 0, "", err
	}
	code, isInt := get(answer.Fields, "rc").(value.Int)
	if output = value.Text(get(answer.Fields, "stdout")); output == "" {
		output = value.Text(get(answer.Fields, "stderr"))
	}
	if !isInt {
		code = 1
	}
	return int(code), output, nil
}
