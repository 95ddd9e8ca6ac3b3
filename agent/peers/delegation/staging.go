package delegation

import (
	"context"
	"errors"
	"fmt"
	"os"

	"krikri/agent/actions"
	"krikri/internal/project"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/gate"
	"krikri/protocol/module"
)

var errInterrupted = errors.New("the transfer was interrupted on the control machine")

// transfer gives or takes one piece of a requester's file. The last piece of a fetched
// file is answered with the task's result.
func (d *Delegate) transfer(ctx context.Context, c *claim, task Task) (*gate.Transfer, *module.Result, error) {
	if !d.Policy.AllowsTransfer(c.task) {
		return nil, nil, fmt.Errorf("%s refuses to move a file for that task", d.Release.Host)
	}
	rendered, err := task.OnControlMachine()
	if err != nil {
		return nil, nil, err
	}
	if catalog.Of(c.task.Module).Fetches {
		result, err := d.staged.take(ctx, c.request, rendered)
		return nil, result, err
	}
	piece, err := d.staged.give(c.request, actions.ExpandHome(sourceOf(rendered.Args)))
	return piece, nil, err
}

// stagedFiles holds the temporary file of each transfer that has begun and not ended.
type stagedFiles struct {
	byRequester map[string]*os.File
}

// give returns a piece of the archive of src.
func (s *stagedFiles) give(request *gate.Delegation, src string) (*gate.Transfer, error) {
	if request.Transfer.Offset == 0 {
		if err := s.pack(request.From, src); err != nil {
			return nil, err
		}
	}
	file := s.byRequester[request.From]
	if file == nil {
		return nil, errInterrupted
	}
	piece, err := readPiece(file, request.Transfer.Offset)
	if err != nil || piece.Last {
		s.remove(request.From)
	}
	return piece, err
}

// pack stages the archive of src.
func (s *stagedFiles) pack(requester, src string) error {
	s.remove(requester)
	// Find words the error for a missing file as Ansible does.
	search := project.Search{Tree: &project.Tree{}}
	if _, err := search.Find("files", src); err != nil {
		return err
	}
	if err := s.create(requester); err != nil {
		return err
	}
	return project.Pack(s.byRequester[requester], src)
}

// take stages a piece of a fetched file. After the last piece, it runs the task's action
// on the staged copy, which stores the file where the task says.
func (s *stagedFiles) take(ctx context.Context, request *gate.Delegation, task *actions.Task) (*module.Result, error) {
	piece := request.Transfer
	if piece.Offset == 0 {
		if err := s.create(request.From); err != nil {
			return nil, err
		}
	}
	file := s.byRequester[request.From]
	if file == nil {
		return nil, errInterrupted
	}
	if _, err := file.WriteAt(piece.Data, piece.Offset); err != nil {
		return nil, err
	}
	if !piece.Last {
		return nil, nil
	}
	defer s.remove(request.From)
	task.Written = "fetch"
	task.Run = stagedSource{task.Run, file.Name()}
	result, err := actions.For(task.Module)(ctx, task)
	if err == nil && result.Fields.Has("file") {
		src, _ := task.Args.Get("src")
		result.Set("file", src)
	}
	return result, err
}

// create gives a requester an empty file, in place of any that it has.
func (s *stagedFiles) create(requester string) error {
	s.remove(requester)
	file, err := os.CreateTemp("", transferPrefix)
	if err != nil {
		return err
	}
	if s.byRequester == nil {
		s.byRequester = map[string]*os.File{}
	}
	s.byRequester[requester] = file
	return nil
}

func (s *stagedFiles) remove(requester string) {
	if file := s.byRequester[requester]; file != nil {
		_ = file.Close()
		_ = os.Remove(file.Name())
		delete(s.byRequester, requester)
	}
}

func (s *stagedFiles) removeAll() {
	for requester := range s.byRequester {
		s.remove(requester)
	}
}

// stagedSource has an action's module read a staged copy in place of the requester's file.
type stagedSource struct {
	actions.Run
	path string
}

func (s stagedSource) Module(ctx context.Context, call *module.Call, streams actions.Streams) (*module.Result, error) {
	call.Args = call.Args.Clone().Set("src", value.Str(s.path))
	return s.Run.Module(ctx, call, streams)
}
