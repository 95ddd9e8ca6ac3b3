// Package plugin carries the contract of package module across processes, with
// go-plugin and one gRPC stream.
//
// The agent starts a plugin with the read end of a pipe as descriptor 3, its
// lifeline. When that closes, because the agent is done, gives up on a task or
// is killed, the plugin cancels its module and exits.
package plugin

import (
	"context"
	"errors"
	"slices"

	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"krikri/protocol/module"
	"krikri/protocol/plugin/pb"
	"krikri/protocol/wire"
)

const (
	// Name is the one plugin that a process offers.
	Name = "modules"
	// LifelineFD is the plugin's descriptor for its lifeline.
	LifelineFD = 3
	// ProgramFD is the descriptor of its own program, if it was started by that.
	ProgramFD = 4

	chunkSize = 256 << 10
	// maxMessage bounds a call or result, however many frames carry it.
	maxMessage = 1 << 30
	// window is fixed, which spares the pings by which gRPC would tune it.
	window = 1 << 20
)

var (
	callFormat   = wire.Format{Name: "module-call", Version: 1}
	resultFormat = wire.Format{Name: "module-result", Version: 1}
)

// Handshake is what both sides must agree on.
func Handshake() goplugin.HandshakeConfig {
	return goplugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "KRIKRI_PLUGIN", MagicCookieValue: Name}
}

// Plugins is the set that the agent asks for. Dispensing Name yields a *Client.
func Plugins() goplugin.PluginSet { return goplugin.PluginSet{Name: &adapter{}} }

// DialOptions tunes the agent's side of the connection.
func DialOptions() []grpc.DialOption {
	return []grpc.DialOption{grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window), grpc.WithDisableRetry(),
		grpc.WithTransportCredentials(newEager())}
}

type adapter struct {
	goplugin.NetRPCUnsupportedPlugin
	server *server
}

func (a *adapter) GRPCServer(_ *goplugin.GRPCBroker, s *grpc.Server) error {
	pb.RegisterModulesServer(s, a.server)
	return nil
}

func (*adapter) GRPCClient(alive context.Context, _ *goplugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	session, err := pb.NewModulesClient(conn).Session(alive)
	return &Client{link: link{session}, conn: conn, alive: alive}, err
}

// link sends and receives frames of any size.
type link struct {
	stream interface {
		Send(*pb.Frame) error
		Recv() (*pb.Frame, error)
	}
}

func (l link) send(frame *pb.Frame) error {
	for ; len(frame.Data) > chunkSize; frame.Data = frame.Data[chunkSize:] {
		if err := l.stream.Send(&pb.Frame{Kind: pb.Kind_KIND_PART, Data: frame.Data[:chunkSize]}); err != nil {
			return err
		}
	}
	return l.stream.Send(frame)
}

func (l link) receive() (*pb.Frame, error) {
	var parts [][]byte
	for size := 0; size <= maxMessage; {
		frame, err := l.stream.Recv()
		if err != nil {
			return nil, err
		}
		if frame.Kind != pb.Kind_KIND_PART {
			if parts != nil {
				frame.Data = slices.Concat(append(parts, frame.Data)...)
			}
			return frame, nil
		}
		parts, size = append(parts, frame.Data), size+len(frame.Data)+1
	}
	return nil, errors.New("cannot take a message of more than 1 GiB")
}

func errorText(err error) []byte {
	if err == nil {
		return nil
	}
	return []byte(err.Error())
}

func errorOf(frame *pb.Frame) error {
	if len(frame.Error) == 0 {
		return nil
	}
	return errors.New(string(frame.Error))
}

var _ module.Runner = (*Client)(nil)
