package packages

import (
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"krikri/modules/sdk"
)

// listState says when the package lists were last fetched, and whether this task did it.
type listState struct {
	time    time.Time
	updated bool
}

func (s listState) noteIn(result *sdk.Result) *sdk.Result {
	return result.Set("cache_updated", s.updated).Set("cache_update_time", s.time.Unix())
}

func (a *apt) listTime() time.Time {
	for _, path := range []string{"/var/lib/apt/periodic/update-success-stamp", "/var/lib/apt/lists"} {
		if info, err := os.Stat(string(a.root) + path); err == nil {
			return info.ModTime()
		}
	}
	return time.Unix(0, 0)
}

// refresh fetches the package lists if the task asks for it and they are due.
func (a *apt) refresh() (listState, error) {
	before := a.listTime()
	due := (sdk.Or(a.Update, false) || a.CacheValidTime > 0) && time.Since(before) >= time.Duration(a.CacheValidTime)*time.Second
	if !due || a.t.Check {
		return listState{before, due}, nil
	}
	err := a.fetchLists()
	return listState{a.listTime(), !a.listTime().Equal(before)}, err
}

func (a *apt) fetchLists() error {
	if err := a.t.WillChange(); err != nil {
		return err
	}
	for try := 1; ; try++ {
		update := sdk.Cmd{Argv: []string{"apt-get", "update", "-q"}, Env: aptEnvironment()}
		out, err := a.whenUnlocked(func() (*sdk.Output, error) { return a.t.Query(update) })
		if err != nil || out.RC == 0 && !strings.Contains(out.Stderr, "Some index files failed to download") {
			return err
		}
		reason := aptProblems(out.Stderr)
		a.t.Warnf("Failed to update cache after %d retries due to %s, retrying", try, reason)
		if try >= a.UpdateRetries {
			return sdk.Failf("Failed to update apt cache after %d retries: %s", try, reason)
		}
		pause := time.Duration(min(1<<min(try-1, 30), a.UpdateMaxDelay))*time.Second + rand.N(time.Second)
		a.t.Warnf("Sleeping for %.0f seconds, before attempting to refresh the cache again", pause.Seconds())
		if err := a.t.Sleep(pause); err != nil {
			return err
		}
	}
}
