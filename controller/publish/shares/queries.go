package shares

import (
	"context"
	"slices"
	"sync"
	"time"

	"krikri/controller/publish/needs"
	"krikri/internal/control"
	"krikri/internal/diag"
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
	// varies is set if the call's answers differ, and only a run can tell how many it takes.
	varies bool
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
	// made holds the paths that each host has made for itself, with this machine's home folders.
	made play.Paths

	mu sync.Mutex
	// changed is signalled when a job ends.
	changed *sync.Cond
	jobs    map[jobKey]*job
	// series holds, by a key with no task or repeat, what all the performances of a query have given.
	series map[jobKey]*series
	// shared holds the outcomes that other hosts can take.
	shared  map[classKey]*outcome
	changes *changeWatch
}

// A jobKey names one performance of a query. One that acts is performed anew for each host,
// as in Ansible, and for each task, place and item that calls it.
type jobKey struct {
	query, host string
	task        diag.Pos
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

// A series is the answers that one query has had for one host.
type series struct {
	answers []*control.Answer
	// steady is the answer that two performances have given, or nil.
	steady *control.Answer
}

func (s *series) add(answer *control.Answer) {
	// To look back at two is enough to pass over a clock that has ticked.
	if s.steady == nil && slices.ContainsFunc(s.answers[max(0, len(s.answers)-2):], answer.Says) {
		s.steady = answer
	}
	s.answers = append(s.answers, answer)
}

type classKey struct {
	call      *needs.ControlCall
	signature string
}

func newQuerier(b *Builder) *querier {
	q := &querier{b: b, jobs: map[jobKey]*job{}, series: map[jobKey]*series{}, shared: map[classKey]*outcome{}}
	q.changes = newChangeWatch()
	q.changed = sync.NewCond(&q.mu)
	return q
}

// runAll fills in the outcome of each trial. They are in running order, and keep that for
// each host and between plays.
func (q *querier) runAll(ctx context.Context, trials []trial) error {
	// The workers keep their Python from one play to the next.
	workers := make([]*worker, min(parallelQueries, len(trials)))
	for i := range workers {
		workers[i] = q.newWorker()
		defer workers[i].close()
	}
	done := 0
	noteDone := func() {
		done++
		if progress := q.b.options.Progress; progress != nil {
			progress(int64(done), int64(len(trials)))
		}
	}
	for _, planned := range q.b.plays {
		chains := chainsOf(trials, planned)
		var running sync.WaitGroup
		for _, w := range workers {
			running.Go(func() {
				q.mu.Lock()
				defer q.mu.Unlock()
				for len(chains) > 0 && ctx.Err() == nil {
					chain := chains[0]
					chains = chains[1:]
					w.runChain(ctx, chain, noteDone)
				}
			})
		}
		running.Wait()
	}
	return context.Cause(ctx)
}

// chainsOf returns the trials of a play, in a list for each host.
func chainsOf(trials []trial, planned *plannedPlay) (chains [][]*trial) {
	index := map[string]int{}
	for i := range trials {
		t := &trials[i]
		if t.planned != planned {
			continue
		}
		if _, known := index[t.host]; !known {
			index[t.host] = len(chains)
			chains = append(chains, nil)
		}
		chains[index[t.host]] = append(chains[index[t.host]], t)
	}
	return chains
}

// unlocked lets the other workers go on, until relock is called.
func (q *querier) unlocked() (relock func()) {
	q.mu.Unlock()
	return q.mu.Lock
}
