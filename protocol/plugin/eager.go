package plugin

import (
	"context"
	"net"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// eagerness is how long each side keeps looking for the other's next message
// before it sleeps. Most tasks that change nothing answer within it, and waking a
// sleeping process, its scheduler and its core costs more than such a task does.
const eagerness = 400 * time.Microsecond

// eager is gRPC's plain transport, over an eagerConn. The socket's folder is what keeps others out.
type eager struct {
	credentials.TransportCredentials
}

func newEager() eager { return eager{insecure.NewCredentials()} }

func (e eager) Clone() credentials.TransportCredentials { return e }

func (e eager) ClientHandshake(ctx context.Context, name string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return wrap(e.TransportCredentials.ClientHandshake(ctx, name, conn))
}

func (e eager) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return wrap(e.TransportCredentials.ServerHandshake(conn))
}

func wrap(conn net.Conn, info credentials.AuthInfo, err error) (net.Conn, credentials.AuthInfo, error) {
	socket, ok := conn.(*net.UnixConn)
	if err != nil || !ok {
		return conn, info, err
	}
	raw, err := socket.SyscallConn()
	return &eagerConn{Conn: conn, raw: raw, epoch: time.Now()}, info, err
}

// eagerConn polls for a while after each exchange, if its process keeps to one core of
// several. Otherwise polling would keep Go's other threads awake, or hold up the other side.
type eagerConn struct {
	net.Conn
	raw   syscall.RawConn
	epoch time.Time
	until atomic.Int64 // when polling stops, since epoch
}

func (c *eagerConn) expect() { c.until.Store(int64(time.Since(c.epoch) + eagerness)) }

func (c *eagerConn) Write(data []byte) (int, error) {
	c.expect()
	return c.Conn.Write(data)
}

func (c *eagerConn) Read(into []byte) (int, error) {
	defer c.expect()
	if runtime.GOMAXPROCS(0) == 1 && runtime.NumCPU() > 1 {
		if n := c.poll(into); n > 0 {
			return n, nil
		}
	}
	return c.Conn.Read(into)
}

// poll returns 0 if nothing comes in time. An error or the end is left for Conn to meet again.
func (c *eagerConn) poll(into []byte) int {
	var n uintptr
	var errno syscall.Errno
	// A raw call does not wake the runtime's monitor, and the socket never blocks.
	read := func(fd uintptr) bool {
		n, _, errno = syscall.RawSyscall(syscall.SYS_READ, fd, uintptr(unsafe.Pointer(unsafe.SliceData(into))), uintptr(len(into)))
		return true
	}
	for runtime.Gosched(); int64(time.Since(c.epoch)) < c.until.Load(); runtime.Gosched() {
		switch err := c.raw.Read(read); {
		case err == nil && errno == 0:
			return int(n)
		case err != nil || errno != syscall.EAGAIN:
			return 0
		}
		_, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) // the other side may need this very core
	}
	return 0
}
