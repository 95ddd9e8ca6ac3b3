package peers

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"krikri/agent/actions"
	"krikri/agent/job"
	"krikri/agent/peers/delegation"
	"krikri/agent/vars"
	"krikri/internal/ansible/python"
	"krikri/internal/project"
	"krikri/protocol/gate"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// Temporary returns the fleet of an agent that play or exec has started on the operator's
// machine. It lets the release's files open vaulted files through the operator's process.
func Temporary(release *job.Release, run Run, operator *Operator) *Fleet {
	f := newFleet(release, run, temporaryTrust{grants: &release.Fleet.Grants}, controlMachine{})
	conversation := f.followOperator(run, operator)
	folder := &projectFolder{
		files:        release.Files,
		operator:     operator,
		conversation: conversation,
		executor:     run,
		findSite:     sync.OnceValue(python.FindSite),
	}
	release.Files.Unseal = folder.unseal
	f.link.isOperator = true
	f.Project = folder
	f.Machine = operatorsMachine{conversation: conversation, view: f.View}
	return f
}

var errNotLoaded = errors.New("cannot load from the project: the controller did not answer")

// projectFolder is the operator's own project. The operator's process compiles a file of
// it when a task names that file.
type projectFolder struct {
	files        *project.Tree
	operator     *Operator
	conversation *conversation
	executor     delegation.Executor
	findSite     func() string
}

func (f *projectFolder) TaskFile(p *play.Play, include *play.Task, name string, _ []string) (string, error) {
	return f.load(p, &gate.Load{Task: include.ID, Name: name})
}

func (f *projectFolder) Role(p *play.Play, include *play.Task, name string, from play.From) (string, error) {
	return f.load(p, &gate.Load{Task: include.ID, Name: name, From: from})
}

func (f *projectFolder) CompileVars(p *play.Play, path string) error {
	_, err := f.load(p, &gate.Load{Vars: path})
	return err
}

// PythonSite returns the folder on this machine, since the play records none.
func (f *projectFolder) PythonSite(string) string { return f.findSite() }

// load adds what the compiler answers to a play, and returns the key of the unit that was asked for.
func (f *projectFolder) load(p *play.Play, question *gate.Load) (string, error) {
	reply, err := f.conversation.askFromTemplate(question)
	if err != nil {
		return "", err
	}
	if reply.Loaded == nil {
		return "", errNotLoaded
	}
	f.executor.AddUnits(p, reply.Loaded.Units)
	if reply.Loaded.Err != nil {
		return "", reply.Loaded.Err
	}
	return reply.Loaded.Key, nil
}

// unseal returns the path of a vaulted file's plain text, which stays in memory.
func (f *projectFolder) unseal(path string) (string, error) {
	reply, err := f.operator.send(f.operator.ctx, &gate.Request{Question: &gate.Load{Vaulted: path}})
	switch {
	case err != nil:
		return "", err
	case reply.Loaded == nil:
		return "", errNotLoaded
	case reply.Loaded.Err != nil:
		return "", reply.Loaded.Err
	}
	plain, err := project.InMemory(path, reply.Loaded.Text)
	if err != nil {
		return "", err
	}
	f.files.Opened[path] = plain
	return plain, nil
}

// operatorsMachine is the control machine itself. The agent only stands in for its host,
// and so can run a module only on a local connection.
type operatorsMachine struct {
	conversation *conversation
	view         *View
}

// Locate lets this agent run the tasks of a delegate that has a temporary agent too.
func (m operatorsMachine) Locate(name, dir string) (vars.Host, bool, error) {
	delegate, err := m.conversation.readPeer(name, dir)
	if err != nil {
		return vars.Host{}, false, err
	}
	peer := m.view.peers[name]
	return delegate, peer == nil || !peer.Temporary, nil
}

func (operatorsMachine) Reach(host string, local bool) error {
	if local {
		return nil
	}
	const reason = "%[1]s has no agent. Enrol it (krikri-controller token %[1]s), or set ansible_connection=local if it is this machine."
	return &actions.UnreachableError{Reason: fmt.Sprintf(reason, host)}
}

func (operatorsMachine) IsControlNode(local bool) bool { return local }

func (operatorsMachine) RunAction(ctx context.Context, _ delegation.Attempt, task *actions.Task, action actions.Action) (*module.Result, error) {
	return action(ctx, task)
}
