package delegation

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"

	"krikri/agent/actions"
	"krikri/internal/control"
	"krikri/internal/py/ospath"
	"krikri/internal/system/scratch"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/gate"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// pieceSize is how much of a file travels in one delegation.
const pieceSize = 1 << 20

// RunAction runs an action on this host, while another stands for the control machine.
// It first gets the sources that this host does not hold from there, or afterwards sends
// there what the action has fetched.
func (r *Requester) RunAction(ctx context.Context, attempt Attempt, task *actions.Task, action actions.Action) (*module.Result, error) {
	sources, anyElsewhere := r.findSources(task)
	uploads := catalog.Of(task.Module).Fetches && !task.Check
	if !anyElsewhere && !uploads {
		return action(ctx, task)
	}
	folder, err := scratch.NewIn(os.TempDir())
	if err != nil {
		return nil, err
	}
	defer folder.Remove() //nolint:errcheck // the next run sweeps what stays
	t := &transfer{requester: r, attempt: attempt, task: task, dir: folder.Path}
	if uploads {
		return t.fetchAndUpload(ctx, action)
	}
	task.Copies = map[string]string{}
	for _, source := range sources {
		if task.Copies[source.name], err = t.copyOf(ctx, source); err != nil {
			return nil, err
		}
	}
	task.Files.Machine = &control.Machine{Tree: r.Release.Files}
	return action(ctx, task)
}

// A source is a file or folder that a task sends to its host.
type source struct {
	// name is what the task calls it, and path where it has been found.
	name, path  string
	isElsewhere bool
}

// findSources returns the task's sources, and whether one is on another machine. One that
// is missing is left to the action, which may not need it.
func (r *Requester) findSources(task *actions.Task) (sources []source, anyElsewhere bool) {
	names := task.SourceNames()
	if r.Release.Share.Control == nil && catalog.Of(task.Module).RendersSource {
		src, _ := task.Args.Get("src")
		names = append(names, value.Text(src))
	}
	for _, name := range names {
		found := source{name: name, path: name}
		if r.Release.Share.Control == nil {
			// In a release that has no settings for it, the control machine has what is outside the project.
			_, inRelease := r.Release.Files.Within(name)
			found.isElsewhere = ospath.IsRooted(name) && !inRelease
		}
		if !found.isElsewhere {
			var err error
			if found.path, err = task.FindSource(name); err != nil {
				continue
			}
			found.isElsewhere = !task.Files.Holds(control.Content, found.path)
		}
		sources = append(sources, found)
		anyElsewhere = anyElsewhere || found.isElsewhere
	}
	return sources, anyElsewhere
}

// A transfer is the requester's end of moving one task's files, by way of a temporary folder.
type transfer struct {
	requester *Requester
	attempt   Attempt
	task      *actions.Task
	dir       string
}

func (t *transfer) exchange(ctx context.Context, piece *gate.Transfer) (*gate.DelegationResult, error) {
	return t.requester.send(ctx, t.attempt, play.Localhost, piece)
}

// copyOf returns the path of a source's copy on this host, which it gets unless the release has the same.
func (t *transfer) copyOf(ctx context.Context, s source) (string, error) {
	files := t.requester.Release.Files
	own := t.task.Files.InRelease(s.path)
	if !s.isElsewhere {
		return own, nil
	}
	d := &download{transfer: t, ctx: ctx, digest: sha256.New(), asked: gate.Transfer{Path: files.Published(s.path)}}
	if files.Covers(own) {
		digest := sha256.New()
		if _, err := t.task.Files.Pack(digest, own, t.task.Packing()); err == nil {
			d.asked.Have = digest.Sum(nil)
		}
	}
	dir, err := os.MkdirTemp(t.dir, "")
	if err != nil {
		return "", err
	}
	secret, err := t.task.Files.Unpack(d, dir, own, t.task.Packing())
	if err != nil {
		return "", err
	}
	if secret {
		t.attempt.UsedSecret()
	}
	if d.size == 0 {
		return own, d.verify(d.asked.Have)
	}
	return filepath.Join(dir, filepath.Base(s.path)), d.verify(d.digest.Sum(nil))
}

// A download reads the archive of a source from the control machine. It reads nothing if
// the requester has the same.
type download struct {
	transfer *transfer
	ctx      context.Context
	asked    gate.Transfer
	size     int64
	digest   hash.Hash
	// piece is the latest, with what has not been read of it.
	piece gate.Transfer
}

func (d *download) Read(into []byte) (int, error) {
	for len(d.piece.Data) == 0 {
		if d.piece.Last {
			return 0, io.EOF
		}
		d.asked.Offset = d.size
		served, err := d.transfer.exchange(d.ctx, new(d.asked))
		if err != nil {
			return 0, err
		}
		if served.Transfer == nil {
			return 0, errors.New("the control machine sent no file")
		}
		d.piece = *served.Transfer
		d.size += int64(len(d.piece.Data))
		d.digest.Write(d.piece.Data)
	}
	n := copy(into, d.piece.Data)
	d.piece.Data = d.piece.Data[n:]
	return n, nil
}

// verify checks that the control machine has signed an archive with that digest.
func (d *download) verify(digest []byte) error {
	release := d.transfer.requester.Release
	settings := release.Share.Control
	if settings == nil || gate.VerifySource(settings.PublicKey, release.Host, d.asked.Path, digest, d.piece.Signature) {
		return nil
	}
	return fmt.Errorf("cannot use %s: what has arrived does not bear the control machine's signature", d.asked.Path)
}

// fetchAndUpload fetches the task's file into the folder, and hands it to the control
// machine. The answer to the last piece is the task's result.
func (t *transfer) fetchAndUpload(ctx context.Context, fetch actions.Action) (*module.Result, error) {
	fetched, result, err := fetchInto(ctx, t.dir, t.task, fetch)
	if fetched == "" {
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

// fetchInto has a task fetch its file into a folder. The path is empty if there is no file.
func fetchInto(ctx context.Context, dir string, task *actions.Task, fetch actions.Action) (string, *module.Result, error) {
	fetched := filepath.Join(dir, "fetched")
	task.Args.Set("dest", value.Str(fetched))
	task.Args.Set("flat", value.Bool(true))
	result, err := fetch(ctx, task)
	if err != nil || !result.Changed {
		return "", result, err
	}
	return fetched, result, nil
}

func readPiece(file *os.File, offset int64) (*gate.Transfer, error) {
	data := make([]byte, pieceSize)
	n, err := file.ReadAt(data, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return &gate.Transfer{Offset: offset, Data: data[:n], Last: n < pieceSize}, nil
}
