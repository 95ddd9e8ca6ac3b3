package plugins_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"krikri/agent/plugins"
	"krikri/internal/ansible/become"
	"krikri/internal/value"
	"krikri/protocol/module"
	"krikri/protocol/plugin"
)

// The test program is also the plugin, and an agent that is to be killed.
func TestMain(m *testing.M) {
	switch append(os.Args, "")[1] {
	case "plugin":
		plugin.Serve(tricks{})
	case plugins.LimitedCommand:
		plugins.ExecLimited(os.Args[2])
	case "agent":
		_, _ = newPool(0).As("").Run(context.Background(), call("child", os.Args[2]), nil)
	default:
		os.Exit(m.Run())
	}
}

// tricks is modules that misbehave in all the ways that a pool must survive.
type tricks struct{}

func (tricks) Run(ctx context.Context, c *module.Call, host module.Host) (*module.Result, error) {
	v, _ := c.Args.Get("text")
	text, r := value.Text(v), new(module.Result).Set("pid", value.Int(os.Getpid()))
	switch c.Module {
	case "echo", "a.user":
		return r.Set("text", v), host.WillChange()
	case "who":
		groups, _ := os.Getgroups()
		return r.Set("text", value.Str(fmt.Sprint(os.Getuid(), len(groups), " ", os.Getenv("USER"), " ", os.Getenv("PRIVATE")))), nil
	case "getenv":
		return r.Set("text", value.Str(os.Getenv(text))), nil
	case "relay":
		from, err := host.Open(text)
		if err != nil {
			return nil, err
		}
		to, _ := host.Create(text)
		if _, err := io.Copy(to, from); err != nil {
			return nil, err
		}
		return r, to.Close()
	case "panic":
		go panic("trick")
		select {}
	case "freeze":
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		select {}
	case "child":
		cmd := exec.Command("sh", "-c", `sleep 600 & echo $! $PPID >"$0.new"; wait`, text)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		if err := cmd.Start(); err != nil {
			return nil, err
		}
		host.(module.Supervisor).Supervise(cmd.Process.Pid)
		_ = host.WillChange() // the agent has the note once it answers
		for os.Rename(text+".new", text) != nil {
			time.Sleep(time.Millisecond)
		}
		<-ctx.Done()
		return nil, errors.Join(ctx.Err(), syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL))
	}
	return nil, module.ErrUnknown
}

func newPool(patience time.Duration) *plugins.Pool {
	program, _ := os.Executable()
	// Without this the race detector holds each process for a second as it exits.
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	return plugins.NewPool(plugins.Config{Command: []string{program, "plugin"}, Patience: patience})
}

func start(t testing.TB) *plugins.Pool {
	pool := newPool(0)
	t.Cleanup(pool.Close)
	return pool
}

func call(name, text string) *module.Call {
	return &module.Call{Module: name, Args: value.NewDict().Set("text", value.Str(text))}
}

func run(t testing.TB, runner module.Runner, name, text string) (pid int, answer string) {
	t.Helper()
	r, err := runner.Run(t.Context(), call(name, text), nil)
	if err != nil {
		t.Fatal(err)
	}
	number, _ := r.Fields.Get("pid")
	v, _ := r.Fields.Get("text")
	return int(number.(value.Int)), value.Text(v)
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened: " + what)
		}
	}
}

func awaitEnd(t *testing.T, pid int) {
	t.Helper()
	await(t, "the end of process "+strconv.Itoa(pid), func() bool {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return err != nil || bytes.Contains(stat, []byte(") Z "))
	})
}

func awaitChild(t *testing.T, file string) (grandchild, plugin int) {
	t.Helper()
	await(t, "the command's start", func() bool {
		text, _ := os.ReadFile(file)
		_, err := fmt.Sscan(string(text), &grandchild, &plugin)
		return err == nil
	})
	return grandchild, plugin
}

func TestOneProcessServesTheRun(t *testing.T) {
	pool := start(t)
	pool.Warm()
	large := strings.Repeat("\xff large ", 1<<20)
	first, _ := run(t, pool.As(""), "echo", "")
	if _, err := pool.As("").Run(t.Context(), call("none", ""), nil); !errors.Is(err, module.ErrUnknown) {
		t.Errorf("got %v for an unknown module", err)
	}
	if second, answer := run(t, pool.As(strconv.Itoa(os.Geteuid())), "echo", large); second != first || answer != large {
		t.Errorf("process %d, then %d with %d bytes", first, second, len(answer))
	}
	pool.Reset()
	awaitEnd(t, first)
	last, _ := run(t, pool.As(""), "echo", "")
	pool.Close()
	awaitEnd(t, last)
	if _, err := pool.As("").Run(t.Context(), call("echo", ""), nil); fmt.Sprint(err) != "cannot run a module: the run has ended" {
		t.Errorf("got %v after Close", err)
	}
}

func TestASharedPoolRunsCallsSideBySide(t *testing.T) {
	program, _ := os.Executable()
	pool := plugins.NewPool(plugins.Config{Command: []string{program, "plugin"}, Shared: true})
	defer pool.Close()
	file := filepath.Join(t.TempDir(), "pids")
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := pool.As("").Run(ctx, call("child", file), nil)
		ended <- err
	}()
	_, busy := awaitChild(t, file)
	first, _ := run(t, pool.As(""), "echo", "")
	if second, _ := run(t, pool.As(""), "echo", ""); first == busy || second != first {
		t.Errorf("the calls ran in %d, %d and %d", busy, first, second)
	}
	pool.Reset()
	awaitEnd(t, first)
	if err := syscall.Kill(busy, 0); err != nil {
		t.Errorf("Reset has stopped the plugin that was at work: %v", err)
	}
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("the long call ended with %v", err)
	}
}

type files struct {
	module.Host
	source io.Reader
	bytes.Buffer
	closed atomic.Bool
}

func (f *files) Open(string) (io.ReadCloser, error)    { return io.NopCloser(f.source), nil }
func (f *files) Create(string) (io.WriteCloser, error) { return f, nil }
func (f *files) WillChange() error                     { return errors.New("the journal is full") }
func (f *files) Close() error                          { f.closed.Store(true); return nil }

type broken struct{}

func (broken) Read([]byte) (int, error) { return 0, errors.New("bad disk") }

func TestStreams(t *testing.T) {
	runner := start(t).As("")
	for _, size := range []int{0, 256 << 10, 5<<20 + 1} {
		content := strings.Repeat("x", size)
		host := &files{source: strings.NewReader(content)}
		if _, err := runner.Run(t.Context(), call("relay", "a"), host); err != nil || host.String() != content || !host.closed.Load() {
			t.Errorf("%d bytes came back as %d, %v", size, host.Len(), err)
		}
	}
	host := &files{source: io.MultiReader(strings.NewReader(strings.Repeat("x", 1<<20)), broken{})}
	if _, err := runner.Run(t.Context(), call("relay", "a"), host); fmt.Sprint(err) != "bad disk" || host.closed.Load() {
		t.Errorf("a broken source gives %v, and the file counts as whole: %v", err, host.closed.Load())
	}
	if _, err := runner.Run(t.Context(), call("echo", ""), host); fmt.Sprint(err) != "the journal is full" {
		t.Errorf("a refused change gives %v", err)
	}
}

func TestCrashAndHang(t *testing.T) {
	pool := newPool(3 * time.Second)
	defer pool.Close()
	for name, want := range map[string]string{
		"panic":  `cannot finish "panic": its plugin process crashed (exit status 2): panic: trick. The next task starts a new one`,
		"freeze": `cannot finish "freeze": its plugin process did not answer for 3s and was killed. The next task starts a new one`,
	} {
		before, _ := run(t, pool.As(""), "echo", "")
		if _, err := pool.As("").Run(t.Context(), call(name, ""), nil); fmt.Sprint(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
		awaitEnd(t, before)
	}
	run(t, pool.As(""), "echo", "")
}

func TestCommandsEndWithTheirTask(t *testing.T) {
	for want, end := range map[string]func(cancel func(), plugin int){
		"context canceled": func(cancel func(), _ int) { cancel() },
		`cannot finish "child": its plugin process crashed (signal: killed). The next task starts a new one`: func(_ func(), plugin int) {
			_ = syscall.Kill(plugin, syscall.SIGKILL)
		},
	} {
		runner, file, failed := start(t).As(""), filepath.Join(t.TempDir(), "pids"), make(chan error)
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			_, err := runner.Run(ctx, call("child", file), nil)
			failed <- err
		}()
		grandchild, plugin := awaitChild(t, file)
		end(cancel, plugin)
		if err := <-failed; fmt.Sprint(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
		cancel()
		awaitEnd(t, grandchild)
		run(t, runner, "echo", "")
	}
}

func TestKilledAgentLeavesNoOrphans(t *testing.T) {
	program, _ := os.Executable()
	file := filepath.Join(t.TempDir(), "pids")
	agent := exec.Command(program, "agent", file)
	if err := agent.Start(); err != nil {
		t.Fatal(err)
	}
	grandchild, plugin := awaitChild(t, file)
	_ = agent.Process.Kill()
	_ = agent.Wait()
	awaitEnd(t, plugin)
	awaitEnd(t, grandchild)
}

func TestProgramThatIsNoPlugin(t *testing.T) {
	pool := plugins.NewPool(plugins.Config{Command: []string{"/bin/sh", "-c", "echo broken >&2"}})
	defer pool.Close()
	_, err := pool.As("").Run(t.Context(), call("echo", ""), nil)
	if text := fmt.Sprint(err); !strings.HasPrefix(text, `cannot start the plugin "/bin/sh": `) || !strings.HasSuffix(text, ": broken") {
		t.Errorf("got %v", err)
	}
}

func TestBecome(t *testing.T) {
	t.Setenv("PRIVATE", "the agent's")
	program, _ := os.Executable()
	content, _ := os.ReadFile(program)
	hidden := filepath.Join(t.TempDir(), "plugin")
	if err := os.WriteFile(hidden, content, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{program, hidden} {
		pool := plugins.NewPool(plugins.Config{Command: []string{path, "plugin"}})
		defer pool.Close()
		_, err := pool.As("no-such-user").Run(t.Context(), call("who", ""), nil)
		if !strings.HasPrefix(fmt.Sprint(err), `cannot become "no-such-user": the host has no such user.`) {
			t.Errorf("got %v", err)
		}
		if os.Geteuid() != 0 {
			_, err := pool.As("root").Run(t.Context(), call("who", ""), nil)
			if !strings.Contains(fmt.Sprint(err), "only root can become another user") {
				t.Errorf("got %v", err)
			}
			continue
		}
		pid, who := run(t, pool.As("nobody"), "who", "")
		run(t, pool.As(""), "echo", "")
		if again, _ := run(t, pool.As("nobody"), "who", ""); who != "65534 1 nobody " || again != pid {
			t.Errorf("ran as %q in process %d, then %d", who, pid, again)
		}
		run(t, pool.As(""), "a.user", "")
		awaitEnd(t, pid)
	}
}

func TestOnlyLocalTasksGetTheAgentsProxy(t *testing.T) {
	t.Setenv("ALL_PROXY", "the agent's")
	pool := start(t)
	for _, user := range []string{"", strconv.Itoa(os.Geteuid())} {
		for remote, want := range map[bool]string{false: "the agent's", true: ""} {
			c := call("getenv", "ALL_PROXY")
			c.Become = become.Way{Remote: remote, KeepAll: true}
			r, err := pool.As(user).Run(t.Context(), c, nil)
			if err != nil {
				t.Fatal(err)
			}
			if got, _ := r.Fields.Get("text"); value.Text(got) != want {
				t.Errorf("the user %q by the way %+v has %q", user, c.Become, value.Text(got))
			}
		}
	}
}

func BenchmarkCall(b *testing.B) {
	runner := start(b).As("")
	for b.Loop() {
		run(b, runner, "who", "")
	}
}

func BenchmarkStartAndStop(b *testing.B) {
	for b.Loop() {
		pool := newPool(0)
		run(b, pool.As(""), "who", "")
		pool.Close()
	}
}
