package fleet

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"krikri/agent/job"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
)

// runScript is a runner whose plays are scripts: steps with semicolons between,
// each a task. A step that begins "@HOST " is for that host alone.
func runScript(ctx context.Context, j job.Job) job.Outcome {
	s := &script{Job: j, ctx: ctx, out: j.Stdout, outcome: job.Outcome{State: job.Completed}}
	if s.out == nil {
		s.out = io.Discard
	}
	steps, saved := strings.Split(string(bytes.Join(j.Bundles, []byte(";"))), ";"), filepath.Join(j.StateDir, "next")
	next := 0
	if data, err := os.ReadFile(saved); err == nil && j.Resumed && strings.HasPrefix(string(data), j.Run) {
		next = len(data) - len(j.Run)
		_ = os.Remove(saved)
	}
	for i := next; i < len(steps) && s.outcome.State == job.Completed; i++ {
		step := strings.TrimSpace(steps[i])
		if only, rest, _ := strings.Cut(step, " "); strings.HasPrefix(only, "@") {
			if step = rest; only[1:] != j.Host {
				continue
			}
		}
		verb, argument, _ := strings.Cut(step, " ")
		j.Events.Emit(event.Event{Task: &event.Task{Name: step, Origin: diag.Pos{File: "/project/site.yml", Line: i + 1}}})
		if verb == "reboot" || verb == "die" || step == "hang saved" {
			_ = os.WriteFile(saved, []byte(j.Run+strings.Repeat(".", i+1)), 0o600)
		}
		result := &event.Result{Fields: value.NewDict()}
		if err := s.step(verb, argument, result); err != nil {
			result.Status, s.outcome.State, s.outcome.ExitCode = event.Failed, job.Failed, 2
			result.Fields.Set("msg", value.Str(err.Error()))
			s.outcome.Stats.Failed++
			fmt.Fprintf(s.out, "failed: %v\n", err)
		} else {
			s.outcome.Stats.OK++
		}
		j.Events.Emit(event.Event{Result: result})
	}
	return s.outcome
}

// savedScript reads the file in which a script notes its run, and a dot for each step taken.
func savedScript(stateDir string) string {
	data, _ := os.ReadFile(filepath.Join(stateDir, "next"))
	return strings.TrimRight(string(data), ".")
}

type script struct {
	job.Job
	ctx     context.Context
	out     io.Writer
	outcome job.Outcome
}

func (s *script) step(verb, argument string, result *event.Result) error {
	switch verb {
	case "say":
		fmt.Fprintf(s.out, "<%s>\n", argument)
	case "tell":
		fmt.Fprintf(s.out, "<%s on %s: release %d, %s, pool=%s check=%t linked=%t>\n", s.Assignment, s.Host, s.Sequence, s.Share, s.Pool, s.Check, s.Link != nil)
	case "change":
		result.Status = event.Changed
		s.outcome.Stats.Changed++
	case "fail":
		return fmt.Errorf("%s", argument)
	case "leak":
		result.Secret = true
		return fmt.Errorf("%s", s.Share)
	case "cat":
		data, err := os.ReadFile(s.Root + argument)
		fmt.Fprintf(s.out, "<%s>\n", data)
		return err
	case "share":
		s.outcome.Shared = []byte(argument)
	case "ask", "aside":
		return s.ask(verb, argument)
	case "reboot":
		s.outcome.State = job.Suspended
		return s.Suspend()
	case "die": // in the midst of a change
		s.KeepEvents()
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	case "hang":
		fmt.Fprintln(s.out, "<hanging>")
		<-s.ctx.Done()
		s.outcome.State, s.outcome.Reason, s.outcome.ExitCode = job.Interrupted, context.Cause(s.ctx).Error(), 99
	case "echo":
		return s.echo()
	default:
		return fmt.Errorf("unknown step %q", verb)
	}
	return nil
}

// ask sends a request, with $PID, $PWD and the environment expanded, and shows the reply.
func (s *script) ask(verb, request string) error {
	link := s.Link
	if link == nil {
		s.outcome.State, s.outcome.Reason, s.outcome.ExitCode = job.Held, "no controller", 4
		return nil
	} else if verb == "aside" {
		link = link.Lane(1)
	}
	dir, _ := os.Getwd()
	request = strings.NewReplacer("$PID", fmt.Sprint(os.Getpid()), "$PWD", dir, "$ROOT", s.Root, "$SHARE", string(s.Share)).Replace(request)
	reply, err := link.Exchange(s.ctx, []byte(os.ExpandEnv(request)))
	if string(reply) == "halted" {
		s.outcome.State, s.outcome.Reason, s.outcome.ExitCode = job.Held, "halted", 4
	}
	fmt.Fprintf(s.out, "<%s>\n", reply)
	return err
}

// echo sends each reply back as the next request, until one is empty.
func (s *script) echo() (err error) {
	for body := []byte("hello"); len(body) > 0 && err == nil; {
		body, err = s.Link.Exchange(s.ctx, body)
	}
	return err
}
