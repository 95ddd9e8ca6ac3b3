package hostnames_test

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"krikri/internal/system/hostnames"
)

func TestNamesThatOnlyTheMachineKnows(t *testing.T) {
	dir := t.TempDir()
	const getent = `#!/bin/sh
case "$*" in
"ahosts db.invalid") printf '127.0.0.2 STREAM db.invalid\n127.0.0.2 DGRAM\n127.0.0.1 STREAM\n' ;;
"hosts 127.0.0.2") echo 127.0.0.2 db.invalid db ;;
*) exit 2 ;;
esac`
	if err := os.WriteFile(filepath.Join(dir, "getent"), []byte(getent), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	addresses, err := hostnames.Addresses(t.Context(), "db.invalid")
	names := hostnames.Names(t.Context(), netip.MustParseAddr("127.0.0.2"))
	if got := fmt.Sprint(addresses, names, err); got != "[127.0.0.2 127.0.0.1] [db.invalid db] <nil>" {
		t.Errorf("got %s", got)
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	conn, err := hostnames.Dial(t.Context(), "tcp", "db.invalid:"+port, time.Minute)
	if err != nil {
		t.Fatalf("the second address was not tried: %v", err)
	}
	conn.Close()
}
