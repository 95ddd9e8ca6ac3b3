package fleet

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"krikri/protocol/operator"
)

var kills = flag.Int("kills", 20, "how often TestRandomKills kills the agent; the controller is killed a quarter as often")

// Each round publishes a change, and kills the agent, and now and then the
// controller, at a seeded moment of the run that takes it in.
func TestRandomKills(t *testing.T) {
	t.Parallel()
	f := newRealFleet(t, map[string]string{"inventory": "a\n", "site.yml": `- hosts: a
  gather_facts: false
  tasks:
  - copy: {src: "{{ item }}", dest: "$DIR/{{ item }}.out"}
    loop: [one, two]
    notify: restart
  - lineinfile: {path: $DIR/line.out, regexp: ^round, line: "{{ lookup('file', 'one') }}", create: true}
  handlers:
  - name: restart
    shell: cat $DIR/one.out $DIR/two.out >$DIR/restarted
`})
	f.serve()
	f.enroll("a")
	latest := func() *operator.Run {
		return decode[operator.Recap](f.do("controller", "recap", "--json")).Hosts[0].Run
	}
	random := rand.New(rand.NewPCG(7, 0))
	span := time.Duration(0)
	for round := range *kills + 1 {
		content := fmt.Sprintf("round %d\n", round)
		f.write(map[string]string{"one": content, "two": content})
		f.do("controller", "publish", "-i", "inventory", "site.yml").want(0)
		start := time.Now()
		if round > 0 {
			agent, _ := f.background("a", "run")
			<-time.After(time.Duration(random.Float64() * float64(span)))
			if round%4 == 0 {
				acknowledged := latest()
				f.signal(f.server, syscall.SIGKILL)
				f.serve()
				if after := latest(); after.Release < acknowledged.Release || after.Received.Before(acknowledged.Received) {
					t.Fatalf("round %d: the report %+v was lost", round, acknowledged)
				}
			}
			f.signal(agent, syscall.SIGKILL)
		}
		// A task that was cut short counts as failed, so it may take a second run to converge.
		var text strings.Builder
		for try := 0; ; try++ {
			r := f.do("a", "run")
			text.WriteString(r.text)
			if r.code == 0 {
				break
			}
			if try == 1 {
				t.Fatalf("round %d does not converge:\n%s", round, text.String())
			}
		}
		if round == 0 {
			span = time.Since(start)
		}
		if got := f.read("restarted") + f.read("line.out"); got != strings.Repeat(content, 3) {
			t.Fatalf("round %d left %q:\n%s", round, got, text.String())
		}
		run := latest()
		equal(t, "the latest report", fmt.Sprint(run.Release, " ", run.State), fmt.Sprint(round+1, " completed"))
	}
}
