package runner

import (
	"context"
	"runtime"
	"sync"

	"krikri/agent/job"
	"krikri/agent/plugins"
	"krikri/internal/ansible/helper"
)

// Together returns a function that runs the jobs of a temporary agent side by side. They
// share their plugins and Python processes, so there are only as many as the gates let tasks
// run at once. done ends those.
func Together() (run job.Func, done func()) {
	config := pluginConfig()
	config.Shared = true
	pool := plugins.NewPool(config)
	pool.Warm()
	shelf := &helper.Shelf{}
	var threads threadCount
	run = func(ctx context.Context, j job.Job) job.Outcome {
		threads.addJob()
		return runSharing(ctx, j, pool, shelf)
	}
	return run, func() {
		pool.Close()
		shelf.Close()
	}
}

// threadCount keeps the process to one thread while it has had one job. A job runs one
// task at a time, and more threads would only wake each other.
type threadCount struct {
	mu   sync.Mutex
	jobs int
}

func (t *threadCount) addJob() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.jobs++
	switch t.jobs {
	case 1:
		runtime.GOMAXPROCS(1)
	case 2:
		runtime.SetDefaultGOMAXPROCS()
	}
}
