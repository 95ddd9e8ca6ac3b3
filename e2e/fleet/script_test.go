package fleet

import (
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
	"krikri/protocol/play"
	"krikri/protocol/wire"
)

// encoded is for documents that cannot fail to encode.
func encoded(format wire.Format, document any) []byte {
	data, err := format.Marshal(document)
	if err != nil {
		panic(err)
	}
	return data
}

// scriptDocument is a compiled play with these tasks, which carries a script for runScript.
func scriptDocument(script string, tasks ...*play.Task) []byte {
	p := &play.Play{Root: &play.Task{Body: tasks}, Sources: map[string]string{"script": script}}
	return encoded(play.BundleFormat, play.Bundle{Play: p})
}

// shareDocument is a host's own document, which carries a text for a script to show.
func shareDocument(text string) []byte {
	return encoded(play.ShareFormat, play.Share{Plays: []play.PlayRef{{}}, Opened: map[string]string{"text": text}})
}

// scriptIn is the inverse of scriptDocument. In the first stored sample a document is its bare script.
func scriptIn(document []byte) string {
	var bundle play.Bundle
	if play.BundleFormat.Unmarshal(document, &bundle) != nil {
		return string(document)
	}
	return bundle.Play.Sources["script"]
}

// ownText is the inverse of shareDocument.
func (s *script) ownText() string {
	var share play.Share
	if err := play.ShareFormat.Unmarshal(s.Share, &share); err != nil {
		return err.Error()
	}
	return share.Opened["text"]
}

// runScript is a runner whose plays are scripts: steps with semicolons between,
// each a task. A step that begins "@HOST " is for that host alone.
func runScript(ctx context.Context, j job.Job) job.Outcome {
	ctx, cancel := context.WithTimeoutCause(ctx, j.Timeout, fmt.Errorf("the script took longer than %s", j.Timeout))
	defer cancel()
	s := &script{Job: j, ctx: ctx, out: j.Stdout, outcome: job.Outcome{State: job.Completed}}
	if s.out == nil {
		s.out = io.Discard
	}
	var steps []string
	for _, document := range j.Bundles {
		steps = append(steps, strings.Split(scriptIn(document), ";")...)
	}
	saved := filepath.Join(j.StateDir, "next")
	next := 0
	if data, err := os.ReadFile(saved); err == nil && j.Resumed && strings.HasPrefix(string(data), j.Run) {
		next = len(data) - len(j.Run)
		_ = os.Remove(saved)
	}
	for i := next; i < len(steps) && s.outcome.State == job.Completed; i++ {
		step := strings.TrimSpace(steps[i])
		if only, rest, _ := strings.Cut(step, " "); strings.HasPrefix(only, "@") {
			if only[1:] != j.Host {
				continue
			}
			step = rest
		}
		verb, argument, _ := strings.Cut(step, " ")
		j.Events.Emit(event.Event{Task: &event.Task{Name: step, Origin: diag.Pos{File: "/project/site.yml", Line: i + 1}}})
		if verb == "reboot" || verb == "die" || step == "hang saved" {
			_ = os.WriteFile(saved, []byte(j.Run+strings.Repeat(".", i+1)), 0o600)
		}
		result := &event.Result{Fields: value.NewDict()}
		if err := s.step(verb, argument, result); err != nil {
			s.end(job.Failed, "", 2)
			result.Status = event.Failed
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

// end stops the script after the current step.
func (s *script) end(state job.State, reason string, exitCode int) {
	s.outcome.State = state
	s.outcome.Reason = reason
	s.outcome.ExitCode = exitCode
}

func (s *script) step(verb, argument string, result *event.Result) error {
	switch verb {
	case "say":
		fmt.Fprintf(s.out, "<%s>\n", argument)
	case "tell":
		fmt.Fprintf(s.out, "<%s on %s: release %d, %s, pool=%s check=%t linked=%t>\n", s.Assignment, s.Host, s.Sequence, s.ownText(), s.Pool, s.Check, s.Link != nil)
	case "change":
		result.Status = event.Changed
		s.outcome.Stats.Changed++
	case "fail":
		return fmt.Errorf("%s", argument)
	case "leak":
		result.Secret = true
		return fmt.Errorf("%s", s.ownText())
	case "cat":
		data, err := os.ReadFile(s.Root + argument)
		fmt.Fprintf(s.out, "<%s>\n", data)
		return err
	case "share":
		s.share(argument)
	case "ask":
		return s.ask(argument)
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
		s.end(job.Interrupted, context.Cause(s.ctx).Error(), 99)
	case "echo":
		return s.echo()
	default:
		return s.gateStep(verb, argument)
	}
	return nil
}

// ask sends text to a live session, with $PID, $PWD and the environment expanded, and shows the reply.
func (s *script) ask(request string) error {
	dir, _ := os.Getwd()
	request = strings.NewReplacer("$PID", fmt.Sprint(os.Getpid()), "$PWD", dir, "$ROOT", s.Root, "$SHARE", s.ownText()).Replace(request)
	reply, err := s.Link.Exchange(s.ctx, []byte(os.ExpandEnv(request)))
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
