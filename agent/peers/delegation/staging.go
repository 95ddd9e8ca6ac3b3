package delegation

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"

	"krikri/agent/actions"
	"krikri/internal/system/scratch"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/gate"
	"krikri/protocol/module"
)

var errInterrupted = errors.New("the transfer was interrupted on the control machine")

// transfer gives or takes one piece of a requester's file. The last piece of a fetched
// file is answered with the task's result.
func (d *Delegate) transfer(ctx context.Context, c *claim, task Task, served *gate.DelegationResult) error {
	if !d.Policy.AllowsTransfer(c.task) {
		return fmt.Errorf("%s refuses to move a file for that task", d.Release.Host)
	}
	if err := d.Control.CheckCopy(); err != nil {
		return err
	}
	request := c.request
	fetches := catalog.Of(c.task.Module).Fetches
	if !fetches && request.Transfer.Offset > 0 {
		return d.staged.give(request, served)
	}
	rendered, err := task.OnControlMachine()
	if err != nil {
		return err
	}
	if fetches {
		served.Result, err = d.staged.take(ctx, request, rendered)
		if served.Result != nil {
			served.Result.Fields, _ = d.Control.Shown(served.Result.Fields).(*value.Dict)
		}
		return err
	}
	if err := d.stageSource(c, rendered, served); err != nil {
		return err
	}
	return d.staged.give(request, served)
}

// stageSource stages the archive of the source that a requester wants.
func (d *Delegate) stageSource(c *claim, task *actions.Task, served *gate.DelegationResult) error {
	request := c.request
	path, err := d.wantedSource(c, task)
	if err != nil {
		return err
	}
	staged, err := d.staged.create(request.From)
	if err != nil {
		return err
	}
	digest := sha256.New()
	served.Secret, err = d.Control.Pack(io.MultiWriter(staged, digest), d.Control.InRelease(path), task.Packing())
	if err != nil {
		d.staged.remove(request.From)
		return err
	}
	if d.isControlMachine() {
		staged.signature = gate.SignSource(d.Release.Share.Control.PrivateKey, request.From, request.Transfer.Path, digest.Sum(nil))
	}
	if bytes.Equal(digest.Sum(nil), request.Transfer.Have) {
		return staged.Truncate(0)
	}
	return nil
}

// wantedSource returns the path of the task's source that a requester names. One that
// names none wants the module's own.
func (d *Delegate) wantedSource(c *claim, task *actions.Task) (string, error) {
	files := d.Release.Files
	wanted := files.Published(c.request.Transfer.Path)
	names := task.SourceNames()
	if wanted == "" {
		src, _ := task.Args.Get("src")
		return task.FindSource(value.Text(src))
	}
	for _, name := range names {
		found, err := task.FindSource(name)
		if name == wanted || (err == nil && files.Published(found) == wanted) {
			return found, err
		}
	}
	return "", c.refuse("the task has no such source here").WithHelp(evaluatedAgain)
}

// stagedFiles holds the temporary file of each transfer that has begun and not ended.
type stagedFiles struct {
	byRequester map[string]*stagedFile
}

type stagedFile struct {
	*os.File
	// temporary owns the file.
	temporary *scratch.File
	// signature is that of a source's archive.
	signature []byte
}

// give answers with a piece of the staged archive.
func (s *stagedFiles) give(request *gate.Delegation, served *gate.DelegationResult) (err error) {
	file := s.byRequester[request.From]
	if file == nil {
		return errInterrupted
	}
	served.Transfer, err = readPiece(file.File, request.Transfer.Offset)
	if err == nil && served.Transfer.Last {
		served.Transfer.Signature = file.signature
	}
	if err != nil || served.Transfer.Last {
		s.remove(request.From)
	}
	return err
}

// take stages a piece of a fetched file. After the last piece, it runs the task's action
// on the staged copy, which stores the file where the task says.
func (s *stagedFiles) take(ctx context.Context, request *gate.Delegation, task *actions.Task) (*module.Result, error) {
	piece := request.Transfer
	if piece.Offset == 0 {
		if _, err := s.create(request.From); err != nil {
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
	return fetchStaged(task, file.Name(), func() (*module.Result, error) { return actions.For(task.Module)(ctx, task) })
}

// create gives a requester an empty file, in place of any that it has.
func (s *stagedFiles) create(requester string) (*stagedFile, error) {
	s.remove(requester)
	file, err := scratch.NewFile()
	if err != nil {
		return nil, err
	}
	if s.byRequester == nil {
		s.byRequester = map[string]*stagedFile{}
	}
	s.byRequester[requester] = &stagedFile{File: file.File, temporary: file}
	return s.byRequester[requester], nil
}

func (s *stagedFiles) remove(requester string) {
	if file := s.byRequester[requester]; file != nil {
		file.temporary.Remove()
		delete(s.byRequester, requester)
	}
}

func (s *stagedFiles) removeAll() {
	for requester := range s.byRequester {
		s.remove(requester)
	}
}
