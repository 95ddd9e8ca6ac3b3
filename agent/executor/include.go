package executor

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"krikri/agent/peers"
	"krikri/internal/ansible/kv"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/play"
)

// maxIncludeDepth bounds how deep dynamic includes nest.
const maxIncludeDepth = 2500

// An inclusion is a task file or role that an include is to bring in.
type inclusion struct {
	// Task is the include's ID, and Name is the file or role as it has rendered it.
	Task int    `cbor:"1,keyasint,omitempty"`
	Name string `cbor:"2,keyasint,omitempty"`
	// Unit is the key of the file or role, once it is loaded.
	Unit string `cbor:"3,keyasint,omitempty"`
	// Role is nil for a task file. Item holds the loop variables, if there are any.
	Role *play.RoleUse `cbor:"4,keyasint,omitempty"`
	Item *value.Dict   `cbor:"5,keyasint,omitempty"`
	// Rank places it among what all hosts brought in with the same task.
	Rank  int            `cbor:"6,keyasint,omitempty"`
	Shown event.Included `cbor:"7,keyasint,omitzero"`
}

// renderInclude returns the result of an include, with the one inclusion that it names.
// Loading that waits for the task's end.
func renderInclude(eval *evaluation) (*result, error) {
	args, err := eval.args()
	if err != nil {
		return nil, err
	}
	in := inclusion{Task: eval.task.ID, Item: eval.item, Shown: event.Included{Secret: eval.secret()}}
	r := newResult().setFlag("changed", false)
	if eval.task.Kind == play.IncludeRole {
		if err := checkRoleFlags(eval.task, args); err != nil {
			return nil, err
		}
		in.Name = value.Text(get(args, "name"))
		in.Role = new(eval.task.Role.With(args, true))
	} else {
		in.Name = strings.TrimSpace(value.Text(get(args, kv.Raw)))
		args.Delete(kv.Raw)
		r.setText("include", in.Name)
	}
	r.set("include_args", value.DictAsData(args))
	r.Inclusions = []inclusion{in}
	return r, nil
}

// include loads what an include has named, and makes it the next to run.
func (s *stepRun) include(ctx context.Context, named []inclusion) error {
	if s.step.scope.includeDepth >= maxIncludeDepth {
		return abort(tooDeep(s.step))
	}
	inclusions := slices.Clone(named)
	loader := newIncludeLoader(s.run)
	for i := range inclusions {
		if err := loader.load(s.step.task, &inclusions[i]); err != nil {
			return s.failInclude(&inclusions[i], err)
		}
	}
	if err := s.rank(ctx, inclusions); err != nil {
		return err
	}
	s.run.stats().OK += len(inclusions)

	p := s.play
	position := p.position()
	for _, in := range inclusions {
		s.run.out.emit(event.Event{Included: new(in.Shown)})
		inner := p.scopeOf(s.step.scope, in)
		from := append(slices.Clip(position), in.Rank)
		if in.Role != nil {
			p.adoptRole(inner, from, true)
		} else {
			p.adoptRoles(p.compiled.List(play.Parent{Unit: in.Unit}, play.InFile), inner, from, everyRole)
		}
	}
	p.stack.push(frame{kind: inIncludes, scope: s.step.scope, inclusions: inclusions})
	return nil
}

// rank sorts inclusions so that hosts which have included the same thing run it together.
func (s *stepRun) rank(ctx context.Context, inclusions []inclusion) error {
	includes := make([]peers.Include, len(inclusions))
	for i, in := range inclusions {
		includes[i] = peers.Include{Unit: in.Unit, Role: in.Role, Item: in.Item, Shown: in.Shown}
	}
	var ranks []int
	_, err := s.run.briefly(ctx, func(ctx context.Context) (err error) {
		if !s.play.isOutOfStep {
			ranks, err = s.run.fleet.Gates.RankIncludes(ctx, s.play.entry, includes)
		}
		return err
	})
	if err != nil {
		return err
	}
	for i := range inclusions {
		inclusions[i].Rank = i
		if i < len(ranks) {
			inclusions[i].Rank = ranks[i]
		}
	}
	slices.SortStableFunc(inclusions, func(a, b inclusion) int { return cmp.Compare(a.Rank, b.Rank) })
	return nil
}

func tooDeep(include *step) *diag.Error {
	var last []string
	for s := include.scope; s != nil && len(last) < 10; s = s.parent {
		if s.task.Include != nil {
			last = append(last, s.task.Origin.String())
		}
	}
	slices.Reverse(last)
	return diag.Errorf(include.task.Origin, "cannot nest includes more than %d deep; the last were:\n  %s", maxIncludeDepth, strings.Join(last, "\n  -> ")).
		WithHelp("Give the include that repeats a condition that ends it.")
}

// failInclude fails the host for what could not be included, whatever
// ignore_errors says. A malformed file ends the whole run.
func (s *stepRun) failInclude(in *inclusion, cause error) error {
	if stopped := s.run.now.takeStopped(); stopped != nil {
		return stopped
	}
	if diag.Is(cause, diag.Parse) {
		return abort(cause)
	}
	r := newResult().setFlag("changed", false).setFlag("failed", true).setText("reason", cause.Error())
	r.Secret = in.Shown.Secret
	if in.Role == nil {
		r.setText("include", in.Name)
	}
	s.run.out.notice(event.Error, diag.From(cause), r.Secret)
	shown := s.attempt.display().show(r)
	shown.Rescued = s.fail(r)
	s.run.stats().Failed++
	s.run.out.emit(event.Event{Result: shown})
	return nil
}
