package rig

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// Fleet is a controller and agents on one machine, each with a state folder of its own.
type Fleet struct {
	Programs
	// Dir holds the state folders, and Project the playbooks.
	Dir, Project string
	Server       *Process

	t       testing.TB
	address string
	machine Machine
	// apart is set if the agents share neither home, environment nor project with the operator.
	apart bool
}

// NewFleet starts a controller. Its agents have the operator's home and environment.
func NewFleet(t testing.TB, programs Programs) *Fleet {
	t.Helper()
	return newFleet(t, programs, ThisMachine, TempDir(t))
}

// NewFleetApart starts a controller on a machine, with dir as the operator's home.
// Its agents are as far from the operator as one machine allows: each has a home,
// a working folder and an environment of its own, and finds the project's folder
// empty and read-only.
func NewFleetApart(t testing.TB, programs Programs, machine Machine, dir string) *Fleet {
	t.Helper()
	f := newFleet(t, programs, machine, dir)
	f.apart = true
	return f
}

func newFleet(t testing.TB, programs Programs, machine Machine, dir string) *Fleet {
	t.Helper()
	f := &Fleet{Programs: programs, Dir: dir, Project: filepath.Join(dir, "case"), t: t, address: "127.0.0.1:0", machine: machine}
	if err := os.MkdirAll(f.Project, 0o755); err != nil {
		t.Fatal(err)
	}
	f.Serve()
	return f
}

// Serve starts the controller, at the same address as before, with any further flags.
func (f *Fleet) Serve(flags ...string) {
	f.t.Helper()
	args := append([]string{"serve", "--listen", f.address}, flags...)
	f.Server = f.start(f.Dir, f.Programs.Controller(), "controller", args...)
	listening := regexp.MustCompile(`listen=(127\.0\.0\.1:\d+)`)
	Await(f.t, "the controller listens", func() bool { return listening.MatchString(f.Server.Output()) })
	f.address = listening.FindStringSubmatch(f.Server.Output())[1]
}

// URL returns where the controller listens.
func (f *Fleet) URL() string { return "https://" + f.address }

// Write puts the files of a txtar archive into the project.
func (f *Fleet) Write(archive string) {
	f.t.Helper()
	files := map[string]string{}
	for _, file := range txtar.Parse([]byte(archive)).Files {
		files[file.Name] = string(file.Data)
	}
	WriteFiles(f.t, f.Project, files)
}

func (f *Fleet) start(dir, program, state string, args ...string) *Process {
	f.t.Helper()
	env := append(Env(f.Dir), f.variables(state)...)
	return Start(f.t, f.machine(dir, env, append([]string{program}, args...)...))
}

// variables tells a program where its state is, and its tasks where they run.
func (f *Fleet) variables(state string) []string {
	return []string{"KRIKRI_STATE_DIR=" + f.State(state), "FLEET=" + f.Dir, "AGENT=" + state}
}

// State returns the state folder of a host's agent, or of "controller".
func (f *Fleet) State(name string) string { return filepath.Join(f.Dir, "state", name) }

// Controller starts an operator's command, in the project if that still exists.
func (f *Fleet) Controller(args ...string) *Process {
	f.t.Helper()
	dir := f.Project
	if _, err := os.Stat(dir); err != nil {
		dir = f.Dir
	}
	return f.start(dir, f.Programs.Controller(), "controller", args...)
}

// Agent starts a command of a host's agent. Its tasks see the fleet's folder as
// $FLEET, and the agent's name as $AGENT.
func (f *Fleet) Agent(host string, args ...string) *Process {
	f.t.Helper()
	if f.apart {
		return f.agentApart(host, args)
	}
	return f.start(f.Dir, f.Programs.Agent(), host, args...)
}

// Token returns a token for a host.
func (f *Fleet) Token(host string, flags ...string) string {
	f.t.Helper()
	line := f.Controller(append([]string{"token", host}, flags...)...).Expect(0).Stdout
	return line[:len(line)-1]
}

// Enrol makes hosts part of the fleet.
func (f *Fleet) Enrol(hosts ...string) {
	f.t.Helper()
	for _, host := range hosts {
		f.Agent(host, "enroll", f.Token(host)).Expect(0)
	}
}

// RunAll starts a run on each host, and returns them by host.
func (f *Fleet) RunAll(hosts ...string) map[string]*Process {
	f.t.Helper()
	runs := map[string]*Process{}
	for _, host := range hosts {
		runs[host] = f.Agent(host, "run")
	}
	return runs
}

// Read returns a file of the fleet's folder, or the empty string.
func (f *Fleet) Read(name string) string {
	data, _ := os.ReadFile(filepath.Join(f.Dir, name))
	return string(data)
}
