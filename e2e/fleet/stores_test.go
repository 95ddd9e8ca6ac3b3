package fleet

import (
	"flag"
	"os"
	"testing"

	"krikri/controller/connect"
	"krikri/internal/pgtest"
)

var (
	postgres   pgtest.Server
	onPostgres = flag.Bool("postgres", false, "keep every fleet's store in PostgreSQL")
)

// chooseStore returns the URL of the database that a new state folder is to use, if any.
func chooseStore(t testing.TB, stateDir string) (url string) {
	if *onPostgres {
		url = postgres.Database(t)
		check(t, os.MkdirAll(stateDir, 0o700))
		check(t, connect.SetDatabase(stateDir, url))
	}
	return url
}
