package store

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"krikri/controller/fleet/store/pgtest"
)

func at(url string) opener { return func() (*Store, error) { return OpenPostgres(url) } }

func setURL(value string) func(*Tx) error {
	return func(tx *Tx) error {
		tx.Settings().Set(URL, value)
		return nil
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func serverSetting(t *testing.T, s *Store, name string) string {
	t.Helper()
	return read(t, s, func(tx *Tx) []string { return column[string](tx, `SELECT current_setting($1)`, name) })[0]
}

func TestTheStoreKeepsToTheServerThatTakesWrites(t *testing.T) {
	t.Parallel()
	pair := pgtest.NewPair(t)
	const stored = `SELECT value FROM settings WHERE name = 'url'`
	s := at(pair.URL()).must(t)
	check(t, s.Write(setURL("first")))
	same(t, "the primary's value", pgtest.Value[string](t, pair.PrimaryURL, stored), "first")
	pair.CatchUp(t)
	_, err := OpenPostgres(pair.StandbyURL)
	wantError(t, err, "the server is a standby, or read-only; list the primary")

	// A commit that waits for a standby which is not there holds up every writer.
	s.postgres.stalledAfter = 0
	pgtest.Configure(t, pair.PrimaryURL, "synchronous_standby_names", "absent")
	ctx, stopWriting := context.WithCancel(t.Context())
	written := make(chan error, 1)
	go func() {
		var err error
		for err == nil && ctx.Err() == nil {
			err = s.Write(setURL("second"))
		}
		written <- err
	}()
	eventually(t, "the store is not ready", func() bool { return s.Ready() != nil })
	wantError(t, s.Ready(), "commits wait for a synchronous standby")
	stopWriting()
	pgtest.Configure(t, pair.PrimaryURL, "synchronous_standby_names", "")
	check(t, <-written)

	// Every connection is now open to the primary, which stays up but becomes read-only.
	for range cap(s.readers.free) {
		check(t, s.Ready())
	}
	receiver, err := s.Receiver(t.Context())
	check(t, err)
	defer receiver.Close()
	pgtest.Configure(t, pair.PrimaryURL, "default_transaction_read_only", "on")
	wantError(t, s.Ready(), "read-only")
	wantError(t, s.Write(setURL("refused")), "promote a standby")
	_, err = receiver.Next(t.Context())
	same(t, "the receiver has left", errors.Is(err, errReadOnly), true)

	pair.CatchUp(t)
	pair.Promote(t)
	check(t, s.Write(setURL("third")))
	same(t, "the new primary's value", pgtest.Value[string](t, pair.StandbyURL, stored), "third")
	for range cap(s.readers.free) {
		same(t, "what is read", read(t, s, func(tx *Tx) string { return tx.Settings().Get(URL) }), "third")
	}
	check(t, s.Ready())

	// A former primary that takes writes again is not gone back to, though the URL has it first.
	_, successor, _ := strings.Cut(pair.StandbyURL, "?host=")
	other := at(pair.PrimaryURL + "," + successor).must(t)
	pgtest.Configure(t, pair.PrimaryURL, "default_transaction_read_only", "off")
	check(t, other.Write(setURL("fourth")))
	same(t, "the new primary's value", pgtest.Value[string](t, pair.StandbyURL, stored), "fourth")
}

func TestAPoolerInSessionModeServesLikeTheServer(t *testing.T) {
	t.Parallel()
	url := pgtest.Pooled(t, server.Database(t), "session")
	// The second store is given the sessions that the first has left.
	for _, value := range []string{"first", "second"} {
		s := at(url + "&work_mem=5MB").must(t)
		check(t, errors.Join(s.Write(setURL(value)), s.Ready()))
		same(t, "a default setting", serverSetting(t, s, "idle_in_transaction_session_timeout"), "20s")
		same(t, "the URL's setting", serverSetting(t, s, "work_mem"), "5MB")
		receiver, err := s.Receiver(t.Context())
		check(t, err)
		wantError(t, s.WriteAlone(setURL("")), "another controller is serving")
		check(t, s.Broadcast([]byte(value)))
		message, err := receiver.Next(t.Context())
		check(t, err)
		same(t, "the message", string(message), value)
		receiver.Close()
		check(t, errors.Join(s.WriteAlone(setURL("")), s.Close()))
	}
}

func TestAPoolerInTransactionModeIsRefused(t *testing.T) {
	t.Parallel()
	_, err := OpenPostgres(pgtest.Pooled(t, server.Database(t), "transaction"))
	wantError(t, err, "set pool_mode = session")
}

func TestTheURLsSettingsReachTheServer(t *testing.T) {
	t.Parallel()
	url := server.Database(t)
	s := at(url + "&options=-c%20lock_timeout%3D7s&jit=on&fallback_application_name=mine&client_encoding=utf8" +
		"&keepalives=1&keepalives_idle=30&gssencmode=disable&sslcompression=0&sslcrl=&target_session_attrs=read-write").must(t)
	for name, want := range map[string]string{"lock_timeout": "7s", "jit": "on", "enable_seqscan": "off", "application_name": "mine"} {
		same(t, name, serverSetting(t, s, name), want)
	}
	_, err := OpenPostgres(url + "&keepalive=1")
	wantError(t, err, `remove that option of the URL: ERROR: unrecognized configuration parameter "keepalive"`)
}

func TestAnOptionThatCannotWorkIsRefusedByName(t *testing.T) {
	for option, cure := range map[string]string{
		"sslcrl=/etc/crl.pem":                 "reads no revocation list",
		"gssencmode=require":                  "encrypt with sslmode",
		"krbsrvname=postgres":                 "no Kerberos",
		"hostaddr=127.0.0.1":                  "give the address as the host",
		"oauth_client_secret=hunter2":         "no OAuth",
		"target_session_attrs=prefer-standby": "use read-write",
		"target_session_attrs=master":         "use read-write",
		"client_encoding=LATIN1":              "use UTF8",
		"keepalives_count=128":                "from 0 to 127",
		"keepalives=yes":                      "a whole number",
		"ssl_min_protocol_version=1.3":        "use TLSv1.2 or TLSv1.3",
		"sslnegotiation=fast":                 "use postgres or direct",
		"sslmode=verify":                      "verify-full",
		"sslrootcert=/no/such/file":           "a readable PEM file",
		"sslcert=/no/such/file":               "sslcert and sslkey",
		"connect_timeout=5s":                  "whole number of seconds",
	} {
		_, err := parsePostgresURL("postgres://u:hunter2@127.0.0.1/d?" + option)
		name, _, _ := strings.Cut(option, "=")
		wantError(t, err, "cannot use the option "+name+" of the database's URL: ")
		wantError(t, err, cure)
		same(t, "the password is shown", strings.Contains(err.Error(), "hunter2"), false)
	}
}

func TestTheLimitsOfTLSHoldForEveryHost(t *testing.T) {
	url, err := parsePostgresURL("postgres://u@a,b/d?sslmode=verify-full&ssl_min_protocol_version=TLSv1.3&ssl_max_protocol_version=tlsv1.3")
	check(t, err)
	var names []string
	for _, config := range newServers(url).configs {
		names = append(names, config.TLSConfig.ServerName)
		same(t, "the versions", []uint16{config.TLSConfig.MinVersion, config.TLSConfig.MaxVersion}, []uint16{tls.VersionTLS13, tls.VersionTLS13})
	}
	same(t, "the hosts", names, []string{"a", "b"})
}

func TestTheOptionsOfTCPReachTheSocket(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	type option struct{ level, name int }
	var (
		enabled  = option{unix.SOL_SOCKET, unix.SO_KEEPALIVE}
		idle     = option{unix.IPPROTO_TCP, unix.TCP_KEEPIDLE}
		interval = option{unix.IPPROTO_TCP, unix.TCP_KEEPINTVL}
		count    = option{unix.IPPROTO_TCP, unix.TCP_KEEPCNT}
		timeout  = option{unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT}
	)
	for query, want := range map[string]map[option]int{
		"":             {enabled: 1, idle: 10, interval: 5, count: 2, timeout: 20000},
		"keepalives=0": {enabled: 0},
		"keepalives_idle=30&keepalives_interval=7&keepalives_count=3": {enabled: 1, idle: 30, interval: 7, count: 3, timeout: 51000},
		"keepalives_idle=30&tcp_user_timeout=4000":                    {idle: 30, timeout: 4000},
	} {
		url, err := parsePostgresURL("postgres://u@127.0.0.1/d?" + query)
		check(t, err)
		conn, err := url.config.DialFunc(t.Context(), "tcp", listener.Addr().String())
		check(t, err)
		raw, err := conn.(*net.TCPConn).SyscallConn()
		check(t, err)
		check(t, raw.Control(func(fd uintptr) {
			for option, value := range want {
				got, err := unix.GetsockoptInt(int(fd), option.level, option.name)
				check(t, err)
				same(t, "an option under "+query, got, value)
			}
		}))
		conn.Close()
	}
}
