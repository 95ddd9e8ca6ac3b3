package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// isReadOnly is true on a standby, and on a primary that was told to take no writes.
const isReadOnly = `(pg_is_in_recovery() OR current_setting('default_transaction_read_only')::boolean)`

var (
	errReadOnly      = errors.New("the server is a standby, or read-only")
	errSharedSession = errors.New("the pooler hands on the session of another connection; " +
		"set pool_mode = session and server_reset_query = DISCARD ALL, and restart it")
)

// servers is the hosts of a database's URL. As a driver.Connector it connects to the one that takes writes.
type servers struct {
	configs []*pgx.ConnConfig
	// primary is the index of the host that last took a connection. It is tried first, so
	// that a former primary costs no wait while it is gone, and is not preferred when it is back.
	primary atomic.Int64
}

func newServers(url *postgresURL) *servers {
	s := &servers{}
	all := attempts(url.config)
	for first := 0; first < len(all); {
		end := first + 1
		for end < len(all) && all[end].Host == all[first].Host && all[end].Port == all[first].Port {
			end++
		}
		// The driver ties a client certificate to the TLS settings of its own copy.
		config := url.config.Copy()
		own := attempts(config)[first:end]
		config.Host = own[0].Host
		config.Port = own[0].Port
		config.TLSConfig = own[0].TLSConfig
		config.Fallbacks = own[1:]
		config.ValidateConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
			return setUpSession(ctx, conn, url.settings)
		}
		s.configs = append(s.configs, config)
		first = end
	}
	return s
}

func (s *servers) hosts() string {
	var names []string
	for _, config := range s.configs {
		names = append(names, config.Host)
	}
	return strings.Join(names, ",")
}

func (s *servers) Driver() driver.Driver { return stdlib.GetDefaultDriver() }

func (s *servers) Connect(ctx context.Context) (driver.Conn, error) {
	return connectToPrimary(ctx, s, func(ctx context.Context, config *pgx.ConnConfig) (driver.Conn, error) {
		return stdlib.GetConnector(*config).Connect(ctx)
	})
}

// connectToPrimary tries each host in turn. If none takes writes, the error says what each has answered.
func connectToPrimary[Conn any](ctx context.Context, s *servers, connect func(context.Context, *pgx.ConnConfig) (Conn, error)) (Conn, error) {
	var failures []error
	first := int(s.primary.Load())
	for step := range s.configs {
		index := (first + step) % len(s.configs)
		conn, err := connect(ctx, s.configs[index])
		if err == nil {
			s.primary.Store(int64(index))
			return conn, nil
		}
		failures = append(failures, err)
	}
	var none Conn
	return none, addCure(errors.Join(failures...))
}

func addCure(err error) error {
	switch {
	case errors.Is(err, errReadOnly):
		return fmt.Errorf("%w; list the primary among the URL's hosts, or promote a standby", err)
	case strings.Contains(err.Error(), "unsupported startup parameter"):
		return fmt.Errorf("%w; the pooler refuses options, so give each setting in the URL as NAME=VALUE", err)
	}
	return err
}

// defaultSettings are made in each session, unless the URL gives them.
var defaultSettings = map[string]string{
	// Plans are kept, and one that was made for a small table must also do for a large one.
	"enable_seqscan": "off", "jit": "off",
	// A controller that freezes or vanishes must not keep the others from writing.
	"idle_in_transaction_session_timeout": strconv.FormatInt(deadAfter.Milliseconds(), 10), "lock_timeout": "5min",
	"tcp_keepalives_idle": "10", "tcp_keepalives_interval": "5", "tcp_keepalives_count": "2",
}

// setUpSession makes the settings of a new connection, and refuses one that the store cannot use.
func setUpSession(ctx context.Context, conn *pgconn.PgConn, settings map[string]string) error {
	// A session is marked once it is set up. Locks and LISTEN need one that no other connection is given.
	marked, err := ask(ctx, conn, `SELECT coalesce(current_setting('krikri.in_use', true), '') = 'on'`)
	if err != nil {
		return err
	}
	if marked {
		return errSharedSession
	}
	batch := &pgconn.Batch{}
	set := func(name, value string) {
		batch.ExecParams(`SELECT set_config($1, $2, false)`, [][]byte{[]byte(name), []byte(value)}, nil, nil, nil)
	}
	var rows []string
	for name, value := range defaultSettings {
		rows = append(rows, fmt.Sprintf("('%s', '%s')", name, value))
	}
	// What the URL's "options" has set has the client as its source.
	batch.ExecParams(`SELECT set_config(name, value, false) FROM (VALUES `+strings.Join(rows, ", ")+`) AS defaults (name, value)
		JOIN pg_settings USING (name) WHERE source <> 'client'`, nil, nil, nil, nil)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		set(name, settings[name])
	}
	set("krikri.in_use", "on")
	if _, err := conn.ExecBatch(ctx, batch).ReadAll(); err != nil {
		return fmt.Errorf("the server refuses a setting, so correct or remove that option of the URL: %w", err)
	}
	return checkWritable(ctx, conn)
}

func checkWritable(ctx context.Context, conn *pgconn.PgConn) error {
	readOnly, err := ask(ctx, conn, `SELECT `+isReadOnly)
	if readOnly {
		return errReadOnly
	}
	return err
}

// ask returns the answer of a query that gives one boolean.
func ask(ctx context.Context, conn *pgconn.PgConn, query string) (bool, error) {
	result := conn.ExecParams(ctx, query, nil, nil, nil, nil).Read()
	return len(result.Rows) == 1 && string(result.Rows[0][0]) == "t", result.Err
}
