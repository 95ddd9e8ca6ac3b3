package executor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"krikri/agent/actions"
	"krikri/internal/project"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/gate"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// chunkSize is how much of a file travels in one exchange.
const chunkSize = 1 << 20

// across runs an action whose file may belong on the control machine: the source
// of a copy from outside the release, or what fetch stores.
func (a *attempt) across(ctx context.Context, task *actions.Task, action actions.Action) (*module.Result, error) {
	e := a.e
	stands := e.Fleet.Settings.Localhost
	if e.Temporary || stands == "" || stands == e.Host || e.play.current != a.step {
		return action(ctx, task)
	}
	src := value.Text(get(task.Args, "src"))
	_, inRelease := e.Files.Within(src)
	remote, _ := value.ParseBool(get(task.Args, "remote_src"))
	outside := a.traits.Source == "src" && !remote && !inRelease && (filepath.IsAbs(src) || strings.HasPrefix(src, "~")) &&
		(a.module != catalog.Builtin+"assemble" || task.Args.Has("remote_src"))
	if !outside && (a.module != catalog.Builtin+"fetch" || task.Check) {
		return action(ctx, task)
	}
	dir, err := os.MkdirTemp("", "krikri-transfer-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if !outside {
		return a.sendFetched(ctx, task, action, filepath.Join(dir, "fetched"))
	}
	if err := project.Unpack(&download{a: a, ctx: ctx}, dir); err != nil {
		return nil, err
	}
	staged := filepath.Join(dir, filepath.Base(src))
	if strings.HasSuffix(src, "/") {
		staged += "/"
	}
	task.Args.Set("src", value.Str(staged))
	return action(ctx, task)
}

// download reads the archive of a task's source from the control machine.
type download struct {
	a      *attempt
	ctx    context.Context
	offset int64
	piece  gate.Transfer
}

func (d *download) Read(into []byte) (int, error) {
	for len(d.piece.Data) == 0 {
		if d.piece.Last {
			return 0, io.EOF
		}
		served, err := d.a.askDelegate(d.ctx, play.Localhost, &gate.Transfer{Offset: d.offset})
		if err != nil {
			return 0, err
		}
		if served.Transfer == nil {
			return 0, errors.New("the control machine sent no file")
		}
		d.piece = *served.Transfer
		d.offset += int64(len(d.piece.Data))
	}
	n := copy(into, d.piece.Data)
	d.piece.Data = d.piece.Data[n:]
	return n, nil
}

// sendFetched fetches a file to staged, and hands it to the control machine.
func (a *attempt) sendFetched(ctx context.Context, task *actions.Task, fetch actions.Action, staged string) (*module.Result, error) {
	task.Args.Set("dest", value.Str(staged)).Set("flat", value.Bool(true))
	answer, err := fetch(ctx, task)
	if err != nil || !answer.Changed {
		return answer, err
	}
	file, err := os.Open(staged)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for offset := int64(0); ; offset += chunkSize {
		piece, err := readPiece(file, offset)
		if err != nil {
			return nil, err
		}
		served, err := a.askDelegate(ctx, play.Localhost, piece)
		if err != nil {
			return nil, err
		}
		if piece.Last {
			return resultOf(served)
		}
	}
}

func readPiece(file *os.File, offset int64) (*gate.Transfer, error) {
	data := make([]byte, chunkSize)
	n, err := file.ReadAt(data, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return &gate.Transfer{Offset: offset, Data: data[:n], Last: n < chunkSize}, nil
}

// serveTransfer takes or gives one piece of a requester's file. Which file that
// is follows from the task, as this host renders it.
func (a *attempt) serveTransfer(ctx context.Context, d *gate.Delegation) (*gate.Transfer, *module.Result, error) {
	e, fetches := a.e, a.module == catalog.Builtin+"fetch"
	if (!a.task.Transfers && !e.Temporary) || (!e.Temporary && e.Fleet.Settings.Localhost != e.Host) {
		return nil, nil, fmt.Errorf("%s refuses to move a file for that task", e.Host)
	}
	args, err := a.args()
	if err != nil {
		return nil, nil, err
	}
	src := expandHome(value.Text(get(args, "src")))
	if d.Transfer.Offset == 0 {
		if err := e.stage(d.From, src, !fetches); err != nil {
			return nil, nil, err
		}
	}
	staged := e.staged[d.From]
	if staged == nil {
		return nil, nil, errors.New("the transfer was interrupted on the control machine")
	}
	if !fetches {
		piece, err := readPiece(staged, d.Transfer.Offset)
		if err != nil || piece.Last {
			e.unstage(d.From)
		}
		return piece, nil, err
	}
	if _, err := staged.WriteAt(d.Transfer.Data, d.Transfer.Offset); err != nil || !d.Transfer.Last {
		return nil, nil, err
	}
	defer e.unstage(d.From)
	a.link.local = true
	task := &actions.Task{Call: module.Call{Module: a.module, Written: "fetch", Args: args}, Host: a.host.name, Files: a.search(), Run: stagedRun{a, staged.Name()}}
	answer, err := actions.For(a.module)(ctx, task)
	if err == nil && answer.Fields.Has("file") {
		answer.Set("file", get(args, "src"))
	}
	return nil, answer, err
}

// stage starts a requester's transfer, with the archive of src if pack is set.
func (e *Executor) stage(host, src string, pack bool) error {
	e.unstage(host)
	if pack {
		if _, err := (project.Search{Tree: &project.Tree{}}).Find("files", src); err != nil {
			return err
		}
	}
	file, err := os.CreateTemp("", "krikri-transfer-")
	if err != nil {
		return err
	}
	if e.staged == nil {
		e.staged = map[string]*os.File{}
	}
	if e.staged[host] = file; pack {
		return project.Pack(file, src)
	}
	return nil
}

func (e *Executor) unstage(host string) {
	if file := e.staged[host]; file != nil {
		_ = file.Close()
		_ = os.Remove(file.Name())
		delete(e.staged, host)
	}
}

// stagedRun has fetch read a staged copy in place of the requester's file.
type stagedRun struct {
	*attempt
	path string
}

func (s stagedRun) Module(ctx context.Context, call *module.Call, streams actions.Streams) (*module.Result, error) {
	call.Args = call.Args.Clone().Set("src", value.Str(s.path))
	return s.attempt.Module(ctx, call, streams)
}
