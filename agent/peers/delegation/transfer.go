package delegation

import (
	"context"
	"errors"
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

// pieceSize is how much of a file travels in one delegation.
const pieceSize = 1 << 20

// transferPrefix starts the names of the temporary files and folders of a transfer.
const transferPrefix = "krikri-transfer-"

// RunAction runs an action on this host, while another stands for the control machine.
// It first gets a source that lies outside the release from there, or afterwards sends
// there what the action has fetched.
func (r *Requester) RunAction(ctx context.Context, attempt Attempt, task *actions.Task, action actions.Action) (*module.Result, error) {
	traits := catalog.Of(task.Module)
	downloads := r.hasOutsideSource(traits, task.Args)
	uploads := traits.Fetches && !task.Check
	if !downloads && !uploads {
		return action(ctx, task)
	}
	dir, err := os.MkdirTemp("", transferPrefix)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	t := &transfer{requester: r, attempt: attempt, task: task, dir: dir}
	if uploads {
		return t.fetchAndUpload(ctx, action)
	}
	if err := t.downloadSource(ctx); err != nil {
		return nil, err
	}
	return action(ctx, task)
}

// hasOutsideSource reports whether a task's src is a file of the control machine that
// is not in the release.
func (r *Requester) hasOutsideSource(traits catalog.Traits, args *value.Dict) bool {
	if traits.Source != "src" || traits.SendsSource(catalog.Rendered(args)) != catalog.Yes {
		return false
	}
	src := sourceOf(args)
	_, inRelease := r.Release.Files.Within(src)
	return !inRelease && (filepath.IsAbs(src) || strings.HasPrefix(src, "~"))
}

func sourceOf(args *value.Dict) string {
	src, _ := args.Get("src")
	return value.Text(src)
}

// A transfer is the requester's end of moving one task's file, by way of a temporary folder.
type transfer struct {
	requester *Requester
	attempt   Attempt
	task      *actions.Task
	dir       string
}

func (t *transfer) exchange(ctx context.Context, piece *gate.Transfer) (*gate.DelegationResult, error) {
	return t.requester.send(ctx, t.attempt, play.Localhost, piece)
}

// downloadSource copies the task's source into the folder, and makes the task name that copy.
func (t *transfer) downloadSource(ctx context.Context) error {
	if err := project.Unpack(&download{transfer: t, ctx: ctx}, t.dir); err != nil {
		return err
	}
	src := sourceOf(t.task.Args)
	local := filepath.Join(t.dir, filepath.Base(src))
	if strings.HasSuffix(src, "/") {
		local += "/"
	}
	t.task.Args.Set("src", value.Str(local))
	return nil
}

// A download reads the archive of a task's source from the control machine.
type download struct {
	transfer *transfer
	ctx      context.Context
	offset   int64
	// piece holds what has arrived and has not been read.
	piece gate.Transfer
}

func (d *download) Read(into []byte) (int, error) {
	for len(d.piece.Data) == 0 {
		if d.piece.Last {
			return 0, io.EOF
		}
		served, err := d.transfer.exchange(d.ctx, &gate.Transfer{Offset: d.offset})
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

// fetchAndUpload fetches the task's file into the folder, and hands it to the control
// machine. The answer to the last piece is the task's result.
func (t *transfer) fetchAndUpload(ctx context.Context, fetch actions.Action) (*module.Result, error) {
	fetched := filepath.Join(t.dir, "fetched")
	t.task.Args.Set("dest", value.Str(fetched))
	t.task.Args.Set("flat", value.Bool(true))
	result, err := fetch(ctx, t.task)
	if err != nil || !result.Changed {
		return result, err
	}
	file, err := os.Open(fetched)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for offset := int64(0); ; offset += pieceSize {
		piece, err := readPiece(file, offset)
		if err != nil {
			return nil, err
		}
		served, err := t.exchange(ctx, piece)
		if err != nil {
			return nil, err
		}
		if piece.Last {
			return resultOf(served)
		}
	}
}

func readPiece(file *os.File, offset int64) (*gate.Transfer, error) {
	data := make([]byte, pieceSize)
	n, err := file.ReadAt(data, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return &gate.Transfer{Offset: offset, Data: data[:n], Last: n < pieceSize}, nil
}
