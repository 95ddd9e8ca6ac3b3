package cycle

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"krikri/agent/job"
	"krikri/protocol/api"
)

// These say how long a run waits at a gate before it says for whom, at first and after that.
const (
	firstReminder = 1500 * time.Millisecond
	nextReminder  = time.Minute
)

// An explainingLink says for which hosts a standing run waits.
type explainingLink struct {
	job.Link
	cycle *cycle
	run   api.Alive
}

func (l explainingLink) Exchange(ctx context.Context, request []byte) ([]byte, error) {
	waiting, stop := context.WithCancel(ctx)
	var explaining sync.WaitGroup
	defer explaining.Wait()
	defer stop()
	explaining.Go(func() {
		for pause(waiting, firstReminder); waiting.Err() == nil; pause(waiting, nextReminder) {
			l.explain(waiting)
		}
	})
	return l.Link.Exchange(ctx, request)
}

func (l explainingLink) explain(ctx context.Context) {
	awaited, err := l.cycle.client.Awaited(ctx, &l.run)
	if err != nil || len(awaited.Hosts) == 0 {
		return
	}
	text := strings.Join(awaited.Hosts, ", ")
	if awaited.More > 0 {
		text += fmt.Sprintf(" and %d more", awaited.More)
	}
	l.cycle.console().Waiting([]string{text}, nil)
}
