package executor

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"krikri/internal/ansible/kv"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// MaxIncludeDepth bounds how deep dynamic includes nest.
const MaxIncludeDepth = 2500

// An inclusion is a task file or role that an include is to bring in.
type inclusion struct {
	Task int           `cbor:"1,keyasint,omitempty"` // the include's ID
	Name string        `cbor:"2,keyasint,omitempty"` // as the task gave it
	Unit string        `cbor:"3,keyasint,omitempty"`
	Use  *play.RoleUse `cbor:"4,keyasint,omitempty"`
	Item *value.Dict   `cbor:"5,keyasint,omitempty"`
	// Rank orders it among what all hosts brought in with the same task.
	Rank int            `cbor:"6,keyasint,omitempty"`
	Told event.Included `cbor:"7,keyasint,omitzero"`
}

// inclusion renders what an include names. Loading it waits for the task's end.
func (a *attempt) inclusion() (*result, error) {
	args, err := a.args()
	if err != nil {
		return nil, err
	}
	in := inclusion{Task: a.task.ID, Item: a.item, Told: event.Included{Secret: a.secret()}}
	r := newResult().set("changed", value.Bool(false))
	if a.task.Kind == play.IncludeRole {
		in.Name, in.Use = value.Text(get(args, "name")), new(a.task.Role.With(args, true))
	} else {
		in.Name = strings.TrimSpace(value.Text(get(args, kv.Raw)))
		args.Delete(kv.Raw)
		r.set("include", value.Str(in.Name))
	}
	r.set("include_args", value.DictAsData(args)).Inclusions = []inclusion{in}
	return r, nil
}

// include loads what an include named, and makes it the next to run.
func (e *Executor) include(ctx context.Context, a *attempt, r *result) error {
	p, queue := e.play, slices.Clone(r.Inclusions)
	if a.scope.includes >= MaxIncludeDepth {
		return abort(e.tooDeep(a))
	}
	rank := &gate.RankIncludes{}
	for i := range queue {
		in := &queue[i]
		if err := e.loadInclusion(a.task, in); err != nil {
			return e.includeFailed(a, in, err)
		}
		key := sha256.Sum256(fmt.Append(nil, in.Unit, in.Use != nil, in.Told.Name, value.Repr(in.Item.Clone())))
		if in.Use != nil {
			key = sha256.Sum256(fmt.Append(key[:], in.Use.From))
		}
		in.Rank, rank.Keys, rank.Told = i, append(rank.Keys, fmt.Sprintf("%.12x", key)), append(rank.Told, new(in.Told))
	}
	if p.Lockstep {
		if !e.Live {
			rank.Told = nil
		}
		reply, err := e.ask(ctx, &gate.Request{Question: rank})
		if err != nil {
			return err
		}
		for i := range min(len(queue), len(reply.Ranks)) {
			queue[i].Rank = reply.Ranks[i]
		}
		slices.SortStableFunc(queue, func(a, b inclusion) int { return cmp.Compare(a.Rank, b.Rank) })
	}
	e.stats().OK += len(queue)
	from := p.position()
	for _, in := range queue {
		e.emit(event.Event{Included: new(in.Told)})
		s, order := e.scopeOf(a.scope, in), append(slices.Clip(from), in.Rank)
		if in.Use != nil {
			e.adoptRole(s, order, true)
		} else {
			e.adoptRoles(p.Units.TaskFiles[in.Unit].Tasks, s, order, nil)
		}
	}
	p.push(frame{kind: inIncludes, scope: a.scope, queue: queue})
	return nil
}

func (e *Executor) tooDeep(a *attempt) *diag.Error {
	var chain []string
	for s := a.scope; s != nil && len(chain) < 10; s = s.parent {
		if s.task.Include != nil {
			chain = append(chain, s.task.Origin.String())
		}
	}
	slices.Reverse(chain)
	return diag.Errorf(a.task.Origin, "cannot nest includes more than %d deep; the last were:\n  %s", MaxIncludeDepth, strings.Join(chain, "\n  -> ")).
		WithHelp("Give the include that repeats a condition that ends it.")
}

// includeFailed fails the host for what could not be included, whatever
// ignore_errors says. A malformed file ends the whole run.
func (e *Executor) includeFailed(a *attempt, in *inclusion, err error) error {
	if stopped := e.stopped; stopped != nil {
		e.stopped = nil
		return stopped
	}
	if diag.Is(err, diag.Parse) {
		return abort(err)
	}
	r := newResult().set("changed", value.Bool(false)).set("failed", value.Bool(true)).set("reason", value.Str(err.Error()))
	if r.Secret = in.Told.Secret; in.Use == nil {
		r.set("include", value.Str(in.Name))
	}
	e.notice(event.Error, diag.From(err), r.Secret)
	shown := a.show(r)
	shown.Rescued = e.fail(a, r)
	e.stats().Failed++
	e.emit(event.Event{Result: shown})
	return nil
}

// scopeOf returns the scope of what an include brings in.
func (e *Executor) scopeOf(parent *scope, in inclusion) *scope {
	task := e.task(e.play.Play, in.Task)
	if apply := task.Include.Apply; apply != nil {
		parent = e.newScope(parent, apply, nil, nil)
	}
	return e.newScope(parent, task, in.Use, in.Item)
}

func (e *Executor) openInclusion(parent *scope, in inclusion) {
	if in.Use != nil {
		e.play.push(frame{kind: inRole, scope: e.scopeOf(parent, in)})
	} else {
		e.play.push(frame{kind: inFile, scope: e.scopeOf(parent, in), unit: in.Unit})
	}
}

func (e *Executor) loadInclusion(task *play.Task, in *inclusion) error {
	if in.Use != nil {
		return e.loadRole(task, in)
	}
	return e.loadTasks(task, in)
}

func (e *Executor) loadTasks(task *play.Task, in *inclusion) error {
	candidates := play.Candidates(e.localDirs(task.Include.Search), expandHome(in.Name))
	if e.Temporary {
		loaded, err := e.load(&gate.Load{Task: task.ID, Name: in.Name})
		if err != nil {
			return err
		}
		in.Unit = loaded.Key
	} else if i := slices.IndexFunc(candidates, e.Files.Exists); i >= 0 {
		published := e.Files.Published(candidates[i])
		if in.Unit = task.Include.Choices[published]; in.Unit == "" {
			return diag.Errorf(task.Origin, "cannot include %q: the release does not hold it as tasks for this include", published).
				WithHelp("Tasks are compiled when they are published. Keep the file in the project, and write more of its name literally.")
		}
	}
	file := e.play.Units.TaskFiles[in.Unit]
	if file == nil {
		path := e.Files.Published(candidates[len(candidates)-1])
		return diag.Wrap(play.NoFile(path), diag.Pos{}, "Could not find or access '%s' on the Ansible Controller.", path)
	}
	if in.Told.Name = file.Path; file.Err != nil {
		return file.Err
	}
	return nil
}

func (e *Executor) loadRole(task *play.Task, in *inclusion) error {
	in.Unit, in.Told.Name = task.Include.Choices[e.Files.Published(in.Name)], in.Name
	if e.Temporary {
		loaded, err := e.load(&gate.Load{Task: task.ID, Name: in.Name, From: in.Use.From})
		if err != nil {
			return err
		}
		in.Unit = loaded.Key
	}
	if in.Use.Role = in.Unit; in.Unit == "" {
		return play.NoRole(in.Name, task.Include.Search, value.OriginOf(get(task.Args, "name")))
	}
	return e.roleFault(in.Use)
}

// roleFault returns the first fault in the files that a use of a role loads.
func (e *Executor) roleFault(use *play.RoleUse) error {
	units := &e.play.Units
	role := units.Roles[use.Role]
	if role.Err != nil {
		return role.Err
	}
	for _, part := range play.Parts() {
		key := role.Parts[use.From.Key(part)]
		switch tasks, vars := units.TaskFiles[key], units.VarsFiles[key]; {
		case key == "" && use.From[part] != "":
			return play.NoPart(use.From, part)
		case tasks != nil && tasks.Err != nil:
			return tasks.Err
		case vars != nil && vars.Err != nil:
			return vars.Err
		}
	}
	return nil
}

// load asks the compiler for what a task names.
func (e *Executor) load(load *gate.Load) (*gate.Loaded, error) {
	reply, err := e.askAside(&gate.Request{Question: load})
	if err != nil {
		return nil, err
	}
	if reply.Loaded == nil {
		return nil, errors.New("cannot load from the project: the controller did not answer")
	}
	e.addUnits(e.play.Play, reply.Loaded.Units)
	if reply.Loaded.Err != nil {
		return nil, reply.Loaded.Err
	}
	return reply.Loaded, nil
}
