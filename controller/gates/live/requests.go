package live

import (
	"errors"
	"path/filepath"
	"slices"

	"krikri/controller/compile"
	"krikri/controller/gates"
	"krikri/controller/gates/relay"
	"krikri/internal/diag"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

func (r *run) receive(in relay.Request) {
	h := r.host(in.Host)
	if in.Gone != nil {
		r.depart(h, in.Gone.Error())
		return
	}
	request := &gate.Request{}
	if err := gate.RequestFormat.Unmarshal(in.Body, request); err != nil {
		r.depart(h, protocolError(h, err).Error())
		return
	}
	h.came, r.reminded = true, false
	if !h.temporary {
		if err := r.restrain(h, request); err != nil {
			r.send(in.Reply, &gate.Reply{Verdict: gate.Hold, Reason: err.Error()})
			r.depart(h, protocolError(h, err).Error())
			return
		}
	}
	r.takeNews(h, request)
	if reply := r.answerAtOnce(h, request); reply != nil {
		r.send(in.Reply, reply)
		return
	}
	h.reply = in.Reply
	if request.Served != nil {
		r.returnJob(h.line.Served(request.Served), h, request.Served)
		r.deliver(h)
		return
	}
	h.line.Open = true
	switch {
	case h.dismissed:
		r.answer(h, &gate.Reply{Verdict: gate.EndRun})
	case request.Enter:
		h.idle = true
		r.admit(h)
	case request.Delegate != nil:
		r.delegate(h, request.Delegate)
	case request.Abort != nil:
		r.failure = request.Abort
	case h.member != nil && h.member.Phase != gates.Left:
		r.progress(h, request)
	default:
		r.answer(h, &gate.Reply{Verdict: gate.EndRun})
	}
	r.deliver(h)
}

func (r *run) takeNews(h *host, request *gate.Request) {
	r.show(h, request.Events)
	if request.Stats != nil {
		h.stats = *request.Stats
	}
	h.values.Apply(request.Values[h.name])
	report := request.Outcome
	if report == nil {
		return
	}
	for _, total := range report.Totals {
		r.totals.Add(h.name, total)
	}
	for name, values := range report.For {
		to := r.host(name)
		to.values.Apply(values)
		to.orders = append(to.orders, &gate.Effect{Values: values})
	}
	if m := h.member; m != nil {
		// Only the host that runs a task for all speaks for all.
		if !m.Task.Once {
			report.ForAll = nil
		} else if report.ForAll != nil {
			r.spread(report.ForAll)
		}
		m.Take(&gate.Request{Outcome: report})
	}
	request.Outcome = nil
}

// spread applies an order for all to the hosts that the batch does not reach, and
// to what peers read.
func (r *run) spread(order *gate.Effect) {
	for _, name := range r.view.Batch {
		r.host(name).values.Apply(order.Values)
	}
	for _, name := range r.view.All {
		if order.ClearErrors {
			r.host(name).failed, r.host(name).unreachable = false, false
		}
	}
}

// answerAtOnce answers the requests that need not wait, or returns nil.
func (r *run) answerAtOnce(h *host, request *gate.Request) *gate.Reply {
	reply := &gate.Reply{}
	switch {
	case request.Peer != "":
		reply.Peers = gate.Peers{request.Peer: r.peer(h, request.Peer)}
	case request.Load != nil:
		reply.Loaded = r.load(h, request.Play, request.Load)
	case request.Change != nil:
		reply.Changed = r.change(h, *request.Change)
		r.inform(h, reply)
	case request.Served != nil || request.Enter || request.Step != nil || request.Rank != nil || request.Leave != nil ||
		request.Delegate != nil || request.Abort != nil:
		return nil
	}
	return reply
}

func (r *run) progress(h *host, request *gate.Request) {
	h.member.Take(request)
	switch {
	case request.Rank != nil:
		r.noteIncludes(h, request.Rank)
	case request.Step != nil && r.batch.Free && request.Step.Once:
		r.Console.Warn(diag.Errorf(diag.Pos{}, "Using run_once with the free strategy is not currently supported. "+
			"This task will still be executed for every host in the inventory list."))
	case request.Step != nil && request.At.Compare(gate.End()) == 0 && (h.member.Failed || request.Step.Ended):
		r.leaveView(h)
	case request.Leave != nil:
		if request.Leave.Failed || request.Leave.Unreachable {
			r.leaveView(h)
		}
		r.answer(h, &gate.Reply{})
	}
}

// settle passes on whatever the batch can decide now.
func (r *run) settle() {
	for r.batch != nil && r.failure == nil {
		r.advanceOutput()
		progress := r.batch.Settle()
		if progress.Round != nil {
			r.beginRound(progress.Round)
		}
		if progress.Ranked {
			r.showIncludes(progress.Answers)
		}
		for _, answer := range progress.Answers {
			h := r.host(answer.Host)
			if answer.Reply.Verdict == gate.EndRun {
				h.member.Phase = gates.Left
			}
			answer.Reply.Alone = len(r.batch.Members) == 1
			r.answer(h, answer.Reply)
		}
		if len(progress.Answers) == 0 {
			return
		}
	}
}

func (r *run) depart(h *host, reason string) {
	if h.gone != "" {
		return
	}
	h.gone, h.line.Open = reason, false
	for _, job := range h.line.Delegations {
		r.returnJob(job, h, &gate.DelegationResult{Unreachable: reason})
	}
	if h.line.Delegations = nil; h.member != nil {
		r.lose(h)
	}
}

func (r *run) peer(asker *host, name string) *gate.Peer {
	peer := &gate.Peer{Values: &r.host(name).values, Temporary: r.standsIn(name)}
	if !asker.temporary {
		peer.Values = peer.Values.Shared(r.Builder.Sharing())
		return peer
	}
	var err error
	if peer.Inventory, err = r.inventoryOf(name); err != nil {
		r.failure = err
	}
	return peer
}

func (r *run) change(h *host, change gate.InventoryChange) (changed bool) {
	known := r.Inventory.Graph().Has(change.Host)
	switch {
	case change.Refresh:
		r.failure = errors.Join(r.failure, r.Inventory.Refresh())
	case change.Parents != nil && len(change.Groups) == 1:
		change.Host = h.name
		changed = r.Inventory.AddToGroup(h.name, change.Groups[0], change.Parents)
	default:
		if changed = r.Inventory.AddHost(change.Host, change.Groups, change.Vars); !known {
			r.view.All = append(slices.Clip(r.view.All), change.Host)
			r.viewVersion++
		}
	}
	if r.inventoryVersion++; !change.Refresh {
		r.changes = append(r.changes, change)
	}
	return changed
}

// load compiles what a temporary agent's task names. The agent shares this
// machine and its user, so it learns nothing that it could not read itself.
func (r *run) load(h *host, index int, load *gate.Load) *gate.Loaded {
	if !h.temporary || index < 0 || index >= len(r.Playbook.Plays) {
		return &gate.Loaded{Err: diag.Errorf(diag.Pos{}, "only a temporary agent may read from the project")}
	}
	p, loaded := r.Playbook.Plays[index], &gate.Loaded{}
	switch task := p.Task(load.Task); {
	case load.Vaulted != "":
		text, _, err := r.Loader.Read(load.Vaulted)
		return &gate.Loaded{Text: text, Err: diag.From(err)}
	case load.Vars != "":
		p.LoadVars(filepath.Clean(load.Vars))
	case task != nil && task.Kind == play.IncludeTasks:
		loaded.Key = p.FindTasks(task, load.Name)
	case task != nil && task.Kind == play.IncludeRole:
		loaded.Key = p.LoadRole(task, load.Name, load.From)
	}
	loaded.Units = r.unitsFor(h, p)
	return loaded
}

func (r *run) unitsFor(h *host, p *compile.Play) (units play.Units) {
	units, h.marks[p.Index] = p.Since(h.marks[p.Index])
	return units
}

func (r *run) delegate(from *host, job *gate.Delegation) {
	to := r.host(r.Inventory.Graph().Localhost(job.To))
	if job.To != play.Localhost {
		to = r.host(job.To)
	}
	r.delegations++
	job.ID, job.From, job.Inventory, job.Units = r.delegations, from.name, nil, nil
	if job.Grant = nil; !from.temporary {
		job.Grant = new(r.Builder.Grants(r.play).Own)
	}
	err := r.invite([]string{to.name})
	if err == nil && to.temporary {
		job.Units = new(r.unitsFor(to, r.play))
		job.Inventory, err = r.inventoryOf(from.name)
	}
	switch {
	case err != nil:
		r.failure = err
	case to.gone != "":
		r.returnJob(job, to, &gate.DelegationResult{Unreachable: to.gone})
	default:
		to.line.Delegations = append(to.line.Delegations, job)
		r.deliver(to)
	}
}

func (r *run) returnJob(job *gate.Delegation, by *host, served *gate.DelegationResult) {
	if job != nil && !by.dismissed {
		r.answer(r.host(job.From), &gate.Reply{Served: served})
	}
}
