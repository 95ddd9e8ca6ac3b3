package fleet

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"krikri/agent/cycle"
	"krikri/controller/gates/standing"
	"krikri/controller/publish"
	"krikri/controller/server"
)

// barrier is a gatekeeper that holds "meet" until every admitted host has come, or
// WaitFor has passed. It notes what it is told.
type barrier struct {
	mu   sync.Mutex
	told []string
}

type barrierState struct {
	Waiting []string
	Since   time.Time
	Bodies  int
}

func (b *barrier) heard(news string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(b.told), func(told string) bool { return told != news }))
}

type openBarrier struct {
	*barrier
	plan  []byte
	state barrierState
}

func (b *barrier) Open(plan []byte) (standing.Gates, error) {
	return &openBarrier{barrier: b, plan: plan}, nil
}

func (b *openBarrier) Load(parts standing.Parts) error { return json.Unmarshal(parts[""], &b.state) }

func (b *openBarrier) Step(in standing.Input) (out standing.Output, err error) {
	b.mu.Lock()
	b.told = append(b.told, fmt.Sprintf("%s:%s%s", in.Host, in.Body, in.Ended))
	b.mu.Unlock()
	s := &b.state
	reply := func(host string, format string, args ...any) {
		out.Replies = append(out.Replies, standing.Reply{Host: host, Body: fmt.Appendf(nil, format, args...)})
	}
	switch verb, argument, _ := strings.Cut(string(in.Body), " "); verb {
	case "meet":
		s.Waiting, s.Since, s.Bodies = append(s.Waiting, in.Host), in.Now, s.Bodies+1
	case "peer":
		reply(in.Host, "%s/%s", in.Hosts.Facts(argument), in.Hosts.Shared(argument))
	case "who":
		reply(in.Host, "%v %v skip=%t", in.Admitted, in.Pools, in.SkipGates)
	case "abort":
		out.Halt = "a batch failed"
		reply(in.Host, "halted")
	case "summon":
		out.Summon = []string{argument}
		reply(in.Host, "summoned")
	case "lie":
		return out, standing.Refuse(errors.New("no such gate"))
	}
	for _, host := range s.Waiting {
		if in.Halted {
			reply(host, "halted")
		} else if len(s.Waiting) == len(in.Admitted) || !in.Now.Before(s.Since.Add(in.WaitFor)) {
			reply(host, "%s: %d met", b.plan, s.Bodies)
		} else {
			out.WakeAt = s.Since.Add(in.WaitFor)
		}
	}
	if out.WakeAt.IsZero() {
		s.Waiting = nil
	}
	out.Changed = standing.Parts{}
	out.Changed[""], err = json.Marshal(s)
	return out, err
}

func gated(script string, hosts ...string) *publish.Content {
	content := site(script, hosts...)
	content.Plan = []byte("the-secret-plan")
	return content
}

func gatedFleet(t *testing.T) (*fleet, *barrier) {
	b := &barrier{}
	return newFleetWith(t, server.Hooks{Gatekeeper: b}), b
}

func TestAGateSurvivesARestartAndHearsEachRequestOnce(t *testing.T) {
	t.Parallel()
	f, gate := gatedFleet(t)
	a, b := f.enroll("a"), f.enroll("b")
	f.publish(gated("ask meet", "a", "b"))
	wait := a.start()
	eventually(t, "a is at the gate", func() bool { return gate.heard("a:meet") == 1 })
	f.stop()
	f.start()
	b.run().want(0, "<the-secret-plan: 2 met>")
	wait().want(0, "<the-secret-plan: 2 met>")
	equal(t, "a's requests and endings", fmt.Sprint(gate.heard("a:meet"), gate.heard("a:completed")), "1 1")
	wantNowhere(t, f.dir, "the-secret-plan", "Bodies")
}

func TestGatesAreWokenByTimeAndByAHalt(t *testing.T) {
	t.Parallel()
	f, gate := gatedFleet(t)
	a := f.enroll("a")
	f.publish(gated("ask meet", "a", "absent"))
	wait := a.start()
	eventually(t, "a is at the gate", func() bool { return gate.heard("a:meet") == 1 })
	f.pass(16 * time.Minute)
	wait().want(0, "1 met")

	wait = a.start()
	eventually(t, "a is at the gate", func() bool { return gate.heard("a:meet") == 2 })
	f.do("halt").want(0)
	wait().want(4, "<halted>")
}

func TestAGateHaltsItsReleaseOrRefusesARequest(t *testing.T) {
	t.Parallel()
	f, _ := gatedFleet(t)
	a, b := f.enroll("a"), f.enroll("b")
	f.publish(gated("ask who", "a", "b"))
	f.publish(gated("@a ask lie; @b ask abort", "a", "b"))
	a.run().want(2, "no such gate")
	b.run().want(4)
	a.run().want(4, "is halted: a batch failed")
	f.do("rollback", "--now").want(0)
	a.run().want(0, "<[a b] map[] skip=true>")
	f.publish(site("ask anything", "a"))
	a.run().want(2, "has no gates")
}

func TestAWatchingHostRunsWhenItIsSummoned(t *testing.T) {
	t.Parallel()
	f, _ := gatedFleet(t)
	f.publish(gated("@lb say serving; @web ask summon lb", "lb", "web"))
	out := f.enroll("lb").watch(cycle.WatchOptions{})
	awaitOutput(t, out, "<serving>", 1)
	f.enroll("web").run().want(0)
	awaitOutput(t, out, "<serving>", 2)
}

func TestGatesKnowWavesPoolsAndPeers(t *testing.T) {
	t.Parallel()
	f, _ := gatedFleet(t)
	a, member := f.newHost(), f.newHost()
	a.Facts = factsAre("a's-facts")
	check(t, a.enroll(f.do("token", "a").line(), cycle.EnrollOptions{}))
	check(t, member.enroll(f.do("token", "p", "--pool").line(), cycle.EnrollOptions{Name: "m"}))
	content := gated("ask who; ask peer a; @a share a's-values", "a", "p")
	content.Shares[1].Pool = true
	f.publishWith(content, publish.Options{Waves: "1"})
	a.run().want(0, "<[a] map[p:[m]] skip=false> <a's-facts/>")
	member.run().want(0, "<[a m] map[p:[m]] skip=false> <a's-facts/a's-values>")
	f.pass(time.Hour)
	a.run().want(0, "<[a] map[p:[]] skip=false>")
	wantNowhere(t, f.dir, "a's-facts", "a's-values")
}
