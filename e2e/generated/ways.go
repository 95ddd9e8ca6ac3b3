package generated

import (
	"context"
	"path/filepath"
	"strings"
	"time"

	"krikri/e2e/rig"
)

// Way is a way to run a project, whose outcome is compared with that of local play.
type Way string

// The ways.
const (
	// LivePlay is play on enrolled hosts.
	LivePlay Way = "play"
	// Rollout is the first run of a published release.
	Rollout Way = "publish"
	// LaterRun is the run that follows a rollout.
	LaterRun Way = "later"
	// Ansible is the real ansible-playbook.
	Ansible Way = "ansible"
)

// Outcome is what running a project has left.
type Outcome struct {
	// Records holds the files that the tasks wrote.
	Records map[string]string
	// Code is the exit code, or the highest of the agents'.
	Code int
	// Output is what the programs printed.
	Output string
	// Hung is set if the run had not ended by the deadline.
	Hung bool
	// Unpublished is set if publish ended without a release.
	Unpublished bool
}

// trial runs one case in its ways.
type trial struct {
	*workspace
	programs rig.Programs
	// name is the assignment's, and no other trial of the fleet has it.
	name     string
	deadline time.Duration
}

// finish waits for processes, and returns what they have left.
func (t *trial) finish(ctx context.Context, processes ...*rig.Process) Outcome {
	var o Outcome
	for _, p := range processes {
		o.Hung = !awaitEnd(ctx, p) || o.Hung
		o.Code = max(o.Code, p.ProcessState.ExitCode())
		o.Output += p.Output()
	}
	o.Records = t.takeRecords()
	return o
}

// local runs the case with this machine as every host. One fork needs only one process for modules.
func (t *trial) local(program string, command ...string) Outcome {
	ctx, cancel := context.WithTimeout(t.t.Context(), rig.Patience)
	defer cancel()
	args := append(append(command, t.arguments()...), "-c", "local", "-f", "1")
	return t.finish(ctx, t.operate(filepath.Join(t.private, "no-fleet"), program, args...))
}

func (t *trial) reference() Outcome { return t.local(t.programs.Controller(), "play") }

// command starts a command of the operator's on a fleet.
func (t *trial) command(f *fleet, args ...string) *rig.Process {
	return t.operate(f.State("controller"), t.programs.Controller(), args...)
}

// play runs the case on agents that watch.
func (t *trial) play(f *fleet) Outcome {
	ctx, cancel := context.WithTimeout(t.t.Context(), t.deadline)
	defer cancel()
	for _, host := range t.Hosts {
		f.watch(host)
	}
	o := t.finish(ctx, t.command(f, append([]string{"play"}, t.enrolledArguments()...)...))
	o.Output += f.watchersOutput(o.Hung)
	return o
}

// rollout publishes the case, and then starts the agents. They go on watching, so that
// a host whose run has ended still serves the tasks that are delegated to it.
func (t *trial) rollout(f *fleet) Outcome {
	ctx, cancel := context.WithTimeout(t.t.Context(), t.deadline)
	defer cancel()
	args := append([]string{"publish", "--wait", "--name", t.name}, t.enrolledArguments()...)
	publish := t.command(f, args...)
	if !awaitOutput(ctx, publish, "Published release") && strings.Contains(publish.Output(), "publish --every") {
		// To ask for consent to repeat is no refusal of the case.
		publish = t.command(f, append(args, "--every", "1ms")...)
	}
	if !awaitOutput(ctx, publish, "Published release") {
		o := t.finish(ctx, publish)
		o.Unpublished = true
		return o
	}
	stagger(newDice(t.Seed, rolloutStream), t.Hosts, f.watch)
	o := t.finish(ctx, publish)
	o.Output += f.watchersOutput(o.Hung)
	// A report hides the message of a task that used a secret, and an agent's console does not.
	if !o.Hung && strings.Contains(o.Output, "(hidden, because") {
		again := t.laterRun(f)
		o.Output += "To show what is hidden, the agents ran again:\n" + again.Output
		o.Hung = again.Hung
	}
	return o
}

// laterRun gives each host one more run, beside its watching agent.
func (t *trial) laterRun(f *fleet) Outcome {
	ctx, cancel := context.WithTimeout(t.t.Context(), t.deadline)
	defer cancel()
	var runs []*rig.Process
	stagger(newDice(t.Seed, laterRunStream), t.Hosts, func(host string) { runs = append(runs, f.Agent(host, "run")) })
	o := t.finish(ctx, runs...)
	o.Output += f.watchersOutput(o.Hung)
	return o
}

func (t *trial) retire(f *fleet) { t.command(f, "retire", t.name).Expect(0) }

// awaitOutput reports whether a process prints text before it or ctx ends.
func awaitOutput(ctx context.Context, p *rig.Process, text string) bool {
	for tick := time.Tick(5 * time.Millisecond); !strings.Contains(p.Output(), text); {
		select {
		case <-tick:
		case <-p.Ended():
			return strings.Contains(p.Output(), text)
		case <-ctx.Done():
			return false
		}
	}
	return true
}
