package plugin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"krikri/internal/system/transaction"
	"krikri/protocol/module"
	"krikri/protocol/plugin/pb"
)

// Grace is how long a cancelled module has to clean up before its plugin exits.
const Grace = 2 * time.Second

// AfterGrace returns a channel that is closed when a module that is cancelled now has had its time.
// A change to packages or accounts has all the time that it takes.
func AfterGrace() <-chan struct{} {
	over := make(chan struct{})
	go func() {
		defer close(over)
		time.Sleep(Grace)
		for transaction.UnderWay(syscall.Getpgrp()) {
			transaction.Await(nil, syscall.Getpgrp())
			time.Sleep(Grace)
		}
	}()
	return over
}

// Serve makes this process a plugin that runs modules. It never returns.
func Serve(runner module.Runner) {
	if handshake := Handshake(); os.Getenv(handshake.MagicCookieKey) != handshake.MagicCookieValue {
		fmt.Fprintln(os.Stderr, "cannot serve modules: this is a plugin, which krikri-agent starts by itself")
		os.Exit(2)
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &server{ctx: ctx, runner: runner}
	exit := func(code int) {
		cancel()
		go func() {
			<-AfterGrace()
			os.Exit(1)
		}()
		s.running.Lock()
		os.Exit(code)
	}
	syscall.CloseOnExec(LifelineFD)
	syscall.CloseOnExec(ProgramFD)
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(LifelineFD, "lifeline"))
		exit(0)
	}()
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	go func() {
		<-terminated
		exit(128 + int(syscall.SIGTERM))
	}()
	goplugin.Serve(&goplugin.ServeConfig{
		HandshakeConfig: Handshake(),
		Plugins:         goplugin.PluginSet{Name: &adapter{server: s}},
		Logger:          hclog.NewNullLogger(),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options, grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window), grpc.Creds(newEager()))...)
		},
	})
	exit(0)
}

type server struct {
	pb.UnimplementedModulesServer
	ctx     context.Context
	runner  module.Runner
	running sync.Mutex
}

func (s *server) Session(stream grpc.BidiStreamingServer[pb.Frame, pb.Frame]) error {
	host := &remoteHost{link: link{stream}}
	for {
		frame, err := host.link.receive()
		if err != nil {
			return err
		}
		outcome := &pb.Frame{Kind: pb.Kind_KIND_RESULT}
		if outcome.Data, err = s.run(frame.Data, host); errors.Is(err, module.ErrUnknown) {
			outcome.Kind = pb.Kind_KIND_UNKNOWN
		}
		// The agent learns of a call that was cut short by the end of the process.
		if err != nil && s.ctx.Err() != nil {
			select {}
		}
		outcome.Error = errorText(err)
		if err := host.tell(outcome); err != nil {
			return err
		}
	}
}

func (s *server) run(data []byte, host module.Host) ([]byte, error) {
	var call module.Call
	if err := callFormat.Unmarshal(data, &call); err != nil {
		return nil, err
	}
	s.running.Lock()
	defer s.running.Unlock()
	result, err := s.runner.Run(s.ctx, &call, host)
	if err != nil {
		return nil, err
	}
	return resultFormat.Marshal(result)
}

// remoteHost is the agent as a module sees it.
type remoteHost struct {
	mu   sync.Mutex
	link link
}

func (h *remoteHost) tell(frame *pb.Frame) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.link.send(frame)
}

func (h *remoteHost) ask(request *pb.Frame) (*pb.Frame, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.link.send(request); err != nil {
		return nil, err
	}
	reply, err := h.link.receive()
	if err != nil {
		// Even io.EOF is not wrapped: a reader must not take it for the end of its file.
		return nil, errors.New("cannot reach the agent: " + err.Error())
	}
	return reply, errorOf(reply)
}

func (h *remoteHost) WillChange() error {
	_, err := h.ask(&pb.Frame{Kind: pb.Kind_KIND_WILL_CHANGE})
	return err
}

// A note that cannot be sent needs no handling: the outcome will fail likewise.

func (h *remoteHost) Transcript(output []byte) {
	_ = h.tell(&pb.Frame{Kind: pb.Kind_KIND_TRANSCRIPT, Data: output})
}

func (h *remoteHost) Supervise(group int) (release func()) {
	_ = h.tell(&pb.Frame{Kind: pb.Kind_KIND_SUPERVISE, Id: uint32(group)})
	return func() { _ = h.tell(&pb.Frame{Kind: pb.Kind_KIND_RELEASE, Id: uint32(group)}) }
}

func (h *remoteHost) Open(name string) (io.ReadCloser, error) {
	first, err := h.ask(&pb.Frame{Kind: pb.Kind_KIND_OPEN, Data: []byte(name)})
	if err != nil {
		return nil, err
	}
	return io.NopCloser(&download{h, first}), nil
}

func (h *remoteHost) Create(name string) (io.WriteCloser, error) {
	reply, err := h.ask(&pb.Frame{Kind: pb.Kind_KIND_CREATE, Data: []byte(name)})
	if err != nil {
		return nil, err
	}
	return &upload{host: h, id: reply.Id}, nil
}

type download struct {
	host  *remoteHost
	chunk *pb.Frame
}

func (d *download) Read(p []byte) (int, error) {
	for len(d.chunk.Data) == 0 {
		if d.chunk.Last {
			return 0, io.EOF
		}
		next, err := d.host.ask(&pb.Frame{Kind: pb.Kind_KIND_READ, Id: d.chunk.Id})
		if err != nil {
			return 0, err
		}
		d.chunk = next
	}
	n := copy(p, d.chunk.Data)
	d.chunk.Data = d.chunk.Data[n:]
	return n, nil
}

type upload struct {
	host    *remoteHost
	id      uint32
	pending []byte
}

func (u *upload) Write(p []byte) (int, error) {
	if u.pending = append(u.pending, p...); len(u.pending) < chunkSize {
		return len(p), nil
	}
	return len(p), u.flush(false)
}

func (u *upload) Close() error { return u.flush(true) }

func (u *upload) flush(last bool) error {
	_, err := u.host.ask(&pb.Frame{Kind: pb.Kind_KIND_WRITE, Id: u.id, Data: u.pending, Last: last})
	u.pending = u.pending[:0]
	return err
}
