package delegation

import (
	"context"
	"fmt"
	"os"

	"krikri/agent/actions"
	"krikri/internal/system/scratch"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/gate"
	"krikri/protocol/module"
)

// A fetch that is delegated reads the delegate's file, and stores it on the control machine.
// The delegate gives the file to the requester, who stores it as it would its own.

// maxDelegatedFetch bounds such a file, which travels in one piece.
const maxDelegatedFetch = 32 << 20

// RunAction runs the action of the task that is being served.
func (d *Delegate) RunAction(ctx context.Context, task *actions.Task, action actions.Action) (*module.Result, error) {
	if !catalog.Of(task.Module).Fetches || task.Check || !d.serving.returnsFetched {
		return action(ctx, task)
	}
	folder, err := scratch.NewIn(os.TempDir())
	if err != nil {
		return nil, err
	}
	defer folder.Remove() //nolint:errcheck // the next run sweeps what stays
	fetched, result, err := fetchInto(ctx, folder.Path, task, action)
	if fetched == "" {
		return result, err
	}
	if info, err := os.Stat(fetched); err == nil && info.Size() > maxDelegatedFetch {
		return nil, fmt.Errorf("cannot fetch a file of over %d MiB from a delegate: fetch it in a play for that host", maxDelegatedFetch>>20)
	}
	data, err := os.ReadFile(fetched)
	d.serving.fetched = &gate.Transfer{Data: data, Last: true}
	return result, err
}

// StoreFetched runs a fetch whose file has come from another host. store runs the action.
func StoreFetched(task *actions.Task, data []byte, store func() (*module.Result, error)) (*module.Result, error) {
	file, err := scratch.NewFile()
	if err != nil {
		return nil, err
	}
	defer file.Remove()
	if _, err := file.Write(data); err != nil {
		return nil, err
	}
	return fetchStaged(task, file.Name(), store)
}

// fetchStaged runs a fetch on a staged copy of its file. store runs the action.
func fetchStaged(task *actions.Task, staged string, store func() (*module.Result, error)) (*module.Result, error) {
	src, _ := task.Args.Get("src")
	task.Written = "fetch"
	task.Run = stagedSource{task.Run, staged}
	result, err := store()
	if err == nil && result.Fields.Has("file") {
		result.Set("file", src)
	}
	return result, err
}

// stagedSource has an action's module read a staged copy in place of another host's file.
type stagedSource struct {
	actions.Run
	path string
}

func (s stagedSource) Module(ctx context.Context, call *module.Call, streams actions.Streams) (*module.Result, error) {
	call.Args = call.Args.Clone().Set("src", value.Str(s.path))
	return s.Run.Module(ctx, call, streams)
}
