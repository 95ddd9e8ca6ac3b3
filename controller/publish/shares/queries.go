package shares

import (
	"context"
	"sync"
	"time"

	"krikri/controller/publish/needs"
	"krikri/internal/control"
	"krikri/protocol/play"
)

const (
	// parallelQueries is how many queries the publisher performs at a time.
	parallelQueries = 8
	// queryTimeout bounds one call of a lookup.
	queryTimeout = 10 * time.Minute
)

// A trial is one call, for one inventory name.
type trial struct {
	planned *plannedPlay
	call    *needs.ControlCall
	host    string
	outcome *outcome
}

// An outcome is what a trial has asked and found. Hosts that agree in all that it has
// read share one, unless it has acted.
type outcome struct {
	needs.Tried
	answers []keyedAnswer
	// read lists the files of the project whose content it has read.
	read []string
	// unknown is the kind of a query that only a run can tell, if the call can make one.
	unknown control.Kind
	// actsOnHost is set if a host can perform that query itself.
	actsOnHost bool
	// answered is set once the call itself has had an answer, and acted once any query has acted.
	answered, acted bool
	// refusal ends the publish.
	refusal error
}

type keyedAnswer struct {
	key    string
	answer *control.Answer
}

// A querier runs trials on this machine, several at a time.
//
// Its goroutines hold mu while they evaluate, since the analysis is not safe to share.
// They let go of it only to wait for a command, a request or Python.
type querier struct {
	b *Builder
	// onlyEnvironment is set if a live control machine answers all else.
	onlyEnvironment bool
	// made holds the paths that each host has made for itself.
	made play.Paths

	mu sync.Mutex
	// changed is signalled when a job ends.
	changed *sync.Cond
	jobs    map[jobKey]*job
	// shared holds the outcomes that other hosts can take.
	shared map[classKey]*outcome
}

// A jobKey names one performance of a query. One that acts is performed anew for each host,
// as in Ansible, and for each place and item at which a task calls it.
type jobKey struct {
	query, host string
	repeat      repeat
}

// A repeat tells the performances of one query for one host apart. The zero value is the first.
type repeat struct {
	site  needs.Site
	count int
}

type job struct {
	// answers has more than one if a lookup's answer rests on variables that differ.
	answers []*control.Answer
	// runner is the worker that is performing the query, or nil.
	runner *worker
	// first says for which call the first performance counts, once one has taken it.
	first *repeat
}

type classKey struct {
	call      *needs.ControlCall
	signature string
}

func newQuerier(b *Builder) *querier {
	q := &querier{b: b, jobs: map[jobKey]*job{}, shared: map[classKey]*outcome{}}
	q.changed = sync.NewCond(&q.mu)
	return q
}

// runAll fills in the outcome of each trial.
func (q *querier) runAll(ctx context.Context, trials []trial) error {
	var workers sync.WaitGroup
	next, done := 0, 0
	for range min(parallelQueries, len(trials)) {
		workers.Go(func() {
			q.mu.Lock()
			defer q.mu.Unlock()
			w := q.newWorker()
			defer w.close()
			for next < len(trials) && ctx.Err() == nil {
				t := &trials[next]
				next++
				t.outcome = w.run(ctx, t)
				done++
				if progress := q.b.options.Progress; progress != nil {
					progress(int64(done), int64(len(trials)))
				}
			}
		})
	}
	workers.Wait()
	return context.Cause(ctx)
}

// unlocked lets the other workers go on, until relock is called.
func (q *querier) unlocked() (relock func()) {
	q.mu.Unlock()
	return q.mu.Lock
}
