package store

import (
	"context"
	"fmt"
	"math"
	"net"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// tcpOptions says how soon a connection gives up a machine that has gone.
type tcpOptions struct {
	keepAlive   net.KeepAliveConfig
	userTimeout time.Duration
	// userTimeoutGiven is whether userTimeout is the URL's own.
	userTimeoutGiven bool
}

func defaultTCPOptions() tcpOptions {
	return tcpOptions{
		keepAlive:   net.KeepAliveConfig{Enable: true, Idle: deadAfter / 2, Interval: deadAfter / 4, Count: 2},
		userTimeout: deadAfter,
	}
}

// set takes one of libpq's options. The limits are those of Linux.
func (o *tcpOptions) set(name, value string) error {
	limits := map[string]int{"keepalives_idle": 32767, "keepalives_interval": 32767, "keepalives_count": 127}
	limit, limited := limits[name]
	if !limited {
		limit = math.MaxInt32
	}
	n, err := strconv.Atoi(value)
	if err != nil || n < 0 || n > limit {
		return fmt.Errorf("give a whole number from 0 to %d", limit)
	}
	// The system's default is 0 to libpq, and any negative number to Go.
	orDefault := n
	if n == 0 {
		orDefault = -1
	}
	switch name {
	case "keepalives":
		o.keepAlive.Enable = n != 0
	case "keepalives_idle":
		o.keepAlive.Idle = time.Duration(orDefault) * time.Second
	case "keepalives_interval":
		o.keepAlive.Interval = time.Duration(orDefault) * time.Second
	case "keepalives_count":
		o.keepAlive.Count = orDefault
	case "tcp_user_timeout":
		o.userTimeout = time.Duration(n) * time.Millisecond
		o.userTimeoutGiven = true
	}
	// Linux lets a user timeout overrule the probes, so the default one yields to a URL that times them.
	if limited && !o.userTimeoutGiven {
		o.userTimeout = o.probesTake()
	}
	return nil
}

// probesTake is how long the probes wait for an answer, or 0 if that depends on the system.
func (o *tcpOptions) probesTake() time.Duration {
	probes := o.keepAlive
	if probes.Idle < 0 || probes.Interval < 0 || probes.Count < 0 {
		return 0
	}
	total := probes.Idle + time.Duration(probes.Count)*probes.Interval
	return min(total, math.MaxInt32*time.Millisecond)
}

func (o *tcpOptions) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{
		KeepAlive:       -1, // Otherwise Go sends probes of its own where these are off.
		KeepAliveConfig: o.keepAlive,
		Control: func(_, _ string, conn syscall.RawConn) error {
			// A Unix socket refuses the option, and needs none.
			return conn.Control(func(fd uintptr) {
				_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(o.userTimeout.Milliseconds()))
			})
		},
	}
	return dialer.DialContext(ctx, network, address)
}
