package peers

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// Play is a play as the host runs it.
type Play struct {
	Index int
	// Identity is the inventory host that the agent acts as: its own, or localhost.
	Identity string
	// Lockstep is set if every task of the play is a gate.
	Lockstep bool
}

// Task is what decides whether a host must wait before a task.
type Task struct {
	ID int
	// RunOnce is the keyword's value. RunOnceIsTemplate is set if another host may get another.
	RunOnce, RunOnceIsTemplate bool
	// OnceByNature is set if one host runs the task for all whatever run_once says, as
	// with pause. EachHost is set if every host gets a banner of its own.
	OnceByNature, EachHost bool
	AddsHost               bool
	// IsHandler is set for a handler, and for all that a handler includes.
	IsHandler bool
	Throttle  int
	// KnownChange is the latest change that the host knows a run_once task to have made, or nil.
	KnownChange *gate.OnceChange
	// MayPrompt is set if the task may ask the operator, who must then know that the host is in it.
	MayPrompt bool
	// Steers is set for a meta task that ends the play for all hosts, or clears their errors.
	Steers bool
	// IsInside is set if the task needs no machine, as set_fact does.
	IsInside bool
	// Ties is that of the compiled task. FollowsTies is set if the host has passed a place with
	// ties since its last task, or is at one.
	Ties        play.Ties
	FollowsTies bool
	// Target is asked only if the rest makes the task a gate.
	Target Target
}

// Target renders a task's delegate_to. It gives "" if there is none, or on an error.
type Target interface{ DelegateTo() string }

// Verdict is what a host is to do with its next task.
type Verdict uint8

// The verdicts.
const (
	// Go lets the host run the task, or leave the play if it has no task left.
	Go Verdict = iota
	// Skip leaves the task to another host, which has run it for all.
	Skip
	// SkipAndFail is Skip for a task that failed on that host, and so fails this one.
	SkipAndFail
	// Fail fails the host where its last task ended, because another host has failed.
	Fail
	// EndPlay ends the play for the host, which has not failed.
	EndPlay
)

// Permit answers Gates.AwaitTask.
type Permit struct {
	Verdict Verdict
	// Awaited is set if other hosts wait for Gates.EndTask.
	Awaited bool
	// Change is the latest change that the gates know a run_once task to have made, or nil.
	Change *gate.OnceChange
}

// Include is a task file or a role that an include has brought in.
type Include struct {
	Unit string
	// Role is nil for a task file. Item holds the loop variables, if there are any.
	Role *play.RoleUse
	Item *value.Dict
	// Shown is what the console prints of it.
	Shown event.Included
}

// key is the same on all hosts that have included the same thing.
func (in Include) key() string {
	key := sha256.Sum256(fmt.Append(nil, in.Unit, in.Role != nil, in.Shown.Name, value.Repr(in.Item.Clone())))
	if in.Role != nil {
		key = sha256.Sum256(fmt.Append(key[:], in.Role.From))
	}
	return fmt.Sprintf("%.12x", key)
}

func rankQuestion(includes []Include) *gate.RankIncludes {
	question := &gate.RankIncludes{}
	for _, in := range includes {
		question.Keys = append(question.Keys, in.key())
	}
	return question
}

// taskGates asks the questions within a play, which are the same in live and standing runs.
type taskGates struct {
	conversation *conversation
	news         *News
	// aloneSince is when a gate of this play last said that the batch has no other host.
	aloneSince time.Time
}

func (g *taskGates) enterPlay() { g.aloneSince = time.Time{} }

func (g *taskGates) awaitTask(ctx context.Context, task Task) (Permit, error) {
	once := task.RunOnce || task.OnceByNature
	isOrdinary := !once && !task.EachHost && !task.MayPrompt && !g.news.hasOutcome()
	if isOrdinary && time.Since(g.aloneSince) < gate.Leeway {
		return Permit{}, nil
	}
	return g.await(ctx, &gate.RunTask{
		Task:      task.ID,
		Once:      once,
		ByNature:  once && !task.RunOnce,
		IsHandler: once && task.IsHandler,
		Known:     task.KnownChange,
		MayFollow: task.RunOnceIsTemplate,
		Each:      task.EachHost,
		Throttle:  task.Throttle,
	})
}

func (g *taskGates) await(ctx context.Context, question *gate.RunTask) (Permit, error) {
	reply, err := g.conversation.ask(ctx, question)
	g.aloneSince = time.Time{}
	if err != nil {
		return Permit{}, err
	}
	if reply.Alone && reply.Verdict == gate.Go {
		g.aloneSince = time.Now()
	}
	permit := Permit{Verdict: verdictOf(reply)}
	for _, effect := range reply.Effects {
		permit.Change = cmp.Or(effect.Change, permit.Change)
	}
	return permit, nil
}

func verdictOf(reply *gate.Reply) Verdict {
	switch reply.Verdict {
	case gate.Fail:
		return Fail
	case gate.EndPlay:
		return EndPlay
	case gate.Skip:
		if slices.ContainsFunc(reply.Effects, func(effect *gate.Effect) bool { return effect.EndBatch || effect.EndPlay }) {
			return EndPlay
		}
		if slices.ContainsFunc(reply.Effects, func(effect *gate.Effect) bool { return effect.Fail }) {
			return SkipAndFail
		}
		return Skip
	}
	return Go
}

func (g *taskGates) rank(ctx context.Context, question *gate.RankIncludes) ([]int, error) {
	reply, err := g.conversation.ask(ctx, question)
	if err != nil {
		return nil, err
	}
	return reply.Ranks, nil
}
