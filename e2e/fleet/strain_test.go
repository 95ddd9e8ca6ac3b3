package fleet

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"krikri/agent/pull"
	"krikri/controller/cli/connect"
	"krikri/controller/fleet/statedir"
	"krikri/controller/fleet/store"
	"krikri/controller/server"
	"krikri/protocol/api"
	"krikri/protocol/operator"
)

func TestUnderOverloadHostsArePutOffAndComeBack(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	h := f.enroll("a")
	f.publish(site("change", "a"))
	var writers sync.WaitGroup
	stuck := make(chan struct{})
	release := sync.OnceFunc(func() {
		close(stuck)
		writers.Wait()
	})
	defer release()
	for range server.MaxBacklog + 1 {
		writers.Go(func() {
			_ = f.state.Store.Write(func(*store.Tx) error {
				<-stuck
				return nil
			})
		})
	}
	eventually(t, "the store is behind", func() bool { return f.state.Store.Backlog() >= server.MaxBacklog })
	client := pull.New(*h.identity(), nil)
	defer client.Close()
	_, err := client.CheckIn(t.Context(), &api.CheckIn{})
	refusal, _ := errors.AsType[*api.Error](err)
	wantError(t, err, "the controller is overloaded")
	equal(t, "the status and Retry-After", fmt.Sprint(refusal.Code.Status(), " ", refusal.RetryAfter), "503 3s")
	equal(t, "what an operator sees meanwhile", f.states(), "a=pending")

	wait := h.start()
	metrics := must(connect.Open(connect.Options{StateDir: f.dir}, false))(t)
	defer metrics.Close()
	eventually(t, "the agent has been put off", func() bool {
		page, _ := metrics.API.Bytes(t.Context(), "GET", "/metrics", nil, api.MaxSmall)
		return regexp.MustCompile(`(?m)^krikri_\w+_total\{.*(503|busy).*\} [2-9]`).Match(page)
	})
	release()
	wait().want(0).without("cannot")
	equal(t, "the states", f.states(), "a=changed")
}

// cutter passes connections on, and cuts off the first that has brought back limit bytes.
func cutter(t *testing.T, to string, limit int64) (address string, brought *atomic.Int64) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	brought = new(atomic.Int64)
	t.Cleanup(func() { listener.Close() })
	var cut atomic.Bool
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go func() {
				defer near.Close()
				far, err := net.Dial("tcp", to)
				if err != nil {
					return
				}
				go func() {
					_, _ = io.Copy(far, near)
					far.Close()
				}()
				buffer := make([]byte, 16<<10)
				for err == nil {
					// Only the first connection to reach the limit is cut.
					if brought.Load() >= limit && !cut.Swap(true) {
						return
					}
					var n int
					n, err = far.Read(buffer)
					if err == nil {
						_, err = near.Write(buffer[:n])
					}
					brought.Add(int64(n))
				}
			}()
		}
	}()
	return listener.Addr().String(), brought
}

func TestADownloadGoesOnWhereItWasCutOff(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	large := make([]byte, 6<<20)
	_, _ = rand.Read(large)
	address, brought := cutter(t, f.address, 5<<20)
	h := f.enrollVia("a", "https://"+address)
	f.publish(withFiles(site("say", "a"), text("/p/a", "small"), text("/p/large", string(large)), text("/p/z", "last")))
	unpacked := h.path("assignments", "site", "current", "root", "p", "large")
	h.run().want(0)
	equal(t, "the file is whole", string(must(os.ReadFile(unpacked))(t)) == string(large), true)
	if n := brought.Load(); n > 7<<20 {
		t.Errorf("%d bytes were sent for a file of %d", n, len(large))
	}

	// What a loss of power left of a download may be anything.
	for _, blob := range h.blobs() {
		if path := h.path("blobs", blob.Name()); blob.Size() > 1<<20 {
			check(t, errors.Join(os.Remove(path), os.Remove(unpacked), os.WriteFile(path+".part", make([]byte, 2<<20), 0o600)))
		}
	}
	h.run().want(0, "unpacked again")
	equal(t, "the file is whole", string(must(os.ReadFile(unpacked))(t)) == string(large), true)
}

// The kernel refuses the server's writes past the end of its files, as on a full disk.
func TestAFullDiskIsToldAndLosesNothing(t *testing.T) {
	t.Parallel()
	if *onPostgres {
		t.Skip("the disk is the database's")
	}
	f := newRealFleet(t, map[string]string{"inventory": "a\n", "file": "first", "site.yml": `- hosts: a
  gather_facts: false
  tasks: [copy: {src: file, dest: $DIR/out}]
`})
	f.serve()
	f.enroll("a")
	publish := func() result { return f.do("controller", "publish", "-i", "inventory", "site.yml") }
	publish().want(0)
	f.do("a", "run").want(0)
	limit := func(size uint64) {
		check(t, unix.Prlimit(f.server.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil))
	}
	// There is room for the beginning of a large write, and then for none.
	stateDir := filepath.Join(f.dir, "state", "controller")
	limit(uint64(must(os.Stat(store.Path(stateDir)+"-wal"))(t).Size()) + 100_000)
	large := make([]byte, 1<<20)
	_, _ = rand.Read(large)
	f.write(map[string]string{"file": string(large)})
	publish().want(1, "the disk of the controller's store is full", "make room there")
	limit(1)
	check(t, os.Remove(filepath.Join(f.dir, "out")))
	f.do("a", "run").want(0, "changed=1", "the disk of the controller's store is full", "the report is kept for later")
	equal(t, "what the host has", f.read("out"), "first")
	equal(t, "the release in the recap", decode[operator.Recap](f.do("controller", "recap", "--json")).Hosts[0].Release, 1)

	limit(unix.RLIM_INFINITY)
	publish().want(0)
	f.do("a", "run").want(0).without("cannot", "full")
	equal(t, "the host has the new file", f.read("out") == strings.ReplaceAll(string(large), "$DIR", f.dir), true)
	state := must(statedir.Open(stateDir, "", false))(t)
	defer state.Close()
	check(t, state.Store.Check())
	equal(t, "the reports", len((&fleet{t: t, state: state}).runs("a")), 3)
}
