package plugin

import (
	"context"
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"

	"krikri/protocol/module"
	"krikri/protocol/plugin/pb"
)

// ErrBroken is wrapped by the errors after which a Client is of no more use.
var ErrBroken = errors.New("the connection to the plugin broke")

// Client is the agent's end of a plugin's stream. It runs one call at a time.
type Client struct {
	link  link
	conn  *grpc.ClientConn
	alive context.Context
}

// Exited is closed once the plugin's process has ended.
func (c *Client) Exited() <-chan struct{} { return c.alive.Done() }

// Ping returns nil if the plugin answers, which it does even while a module runs.
func (c *Client) Ping(ctx context.Context) error {
	_, err := grpc_health_v1.NewHealthClient(c.conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
	return err
}

// Run implements module.Runner, except that it does not watch its context: to
// cancel a call, close the plugin's lifeline.
func (c *Client) Run(_ context.Context, call *module.Call, host module.Host) (*module.Result, error) {
	data, err := callFormat.Marshal(call)
	if err != nil {
		return nil, err
	}
	served := service{host: host}
	defer served.closeReaders()
	for next := (&pb.Frame{Kind: pb.Kind_KIND_CALL, Data: data}); ; {
		if next != nil {
			if err := c.link.send(next); err != nil {
				return nil, fmt.Errorf("%w: %w", ErrBroken, err)
			}
		}
		frame, err := c.link.receive()
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrBroken, err)
		}
		switch frame.Kind {
		case pb.Kind_KIND_UNKNOWN:
			return nil, fmt.Errorf("cannot run %q: %w", call.Module, module.ErrUnknown)
		case pb.Kind_KIND_RESULT:
			if err := errorOf(frame); err != nil {
				return nil, err
			}
			result := new(module.Result)
			if err := resultFormat.Unmarshal(frame.Data, result); err != nil {
				return nil, err
			}
			return result, nil
		}
		next = served.handle(frame)
	}
}

// service answers the requests of one call. A file that the module does not
// complete is never closed, since that would declare it whole.
type service struct {
	host     module.Host
	lastID   uint32
	readers  map[uint32]io.ReadCloser
	writers  map[uint32]io.WriteCloser
	releases map[uint32]func()
}

// handle returns the reply to a request, or nil for a note.
func (s *service) handle(frame *pb.Frame) *pb.Frame {
	if s.readers == nil {
		s.readers, s.writers, s.releases = map[uint32]io.ReadCloser{}, map[uint32]io.WriteCloser{}, map[uint32]func(){}
	}
	reply := &pb.Frame{Kind: pb.Kind_KIND_REPLY, Id: frame.Id}
	var err error
	switch frame.Kind {
	case pb.Kind_KIND_OPEN:
		err = s.open(string(frame.Data), reply)
	case pb.Kind_KIND_READ:
		err = s.read(reply)
	case pb.Kind_KIND_CREATE:
		err = s.create(string(frame.Data), reply)
	case pb.Kind_KIND_WRITE:
		err = s.write(frame)
	case pb.Kind_KIND_WILL_CHANGE:
		err = s.host.WillChange()
	case pb.Kind_KIND_TRANSCRIPT:
		s.host.Transcript(frame.Data)
		return nil
	case pb.Kind_KIND_SUPERVISE:
		if supervisor, ok := s.host.(module.Supervisor); ok {
			s.releases[frame.Id] = supervisor.Supervise(int(frame.Id))
		}
		return nil
	case pb.Kind_KIND_RELEASE:
		if release := s.releases[frame.Id]; release != nil {
			release()
			delete(s.releases, frame.Id)
		}
		return nil
	default:
		err = fmt.Errorf("cannot serve a request of kind %d: upgrade the agent", frame.Kind)
	}
	reply.Error = errorText(err)
	return reply
}

var errNotOpen = errors.New("cannot use a file that is not open")

func (s *service) open(name string, reply *pb.Frame) error {
	file, err := s.host.Open(name)
	if err != nil {
		return err
	}
	s.lastID++
	reply.Id, s.readers[s.lastID] = s.lastID, file
	return s.read(reply)
}

func (s *service) read(reply *pb.Frame) (err error) {
	file := s.readers[reply.Id]
	if file == nil {
		return errNotOpen
	}
	reply.Data, err = io.ReadAll(io.LimitReader(file, chunkSize))
	if reply.Last = len(reply.Data) < chunkSize; reply.Last {
		file.Close()
		delete(s.readers, reply.Id)
	}
	return err
}

func (s *service) create(name string, reply *pb.Frame) error {
	file, err := s.host.Create(name)
	if err == nil {
		s.lastID++
		reply.Id, s.writers[s.lastID] = s.lastID, file
	}
	return err
}

func (s *service) write(frame *pb.Frame) error {
	file := s.writers[frame.Id]
	if file == nil {
		return errNotOpen
	}
	_, err := file.Write(frame.Data)
	if err != nil || frame.Last {
		delete(s.writers, frame.Id)
	}
	if err == nil && frame.Last {
		return file.Close()
	}
	return err
}

func (s *service) closeReaders() {
	for _, file := range s.readers {
		file.Close()
	}
}
