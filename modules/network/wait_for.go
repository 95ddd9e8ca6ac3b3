package network

import (
	"cmp"
	"errors"
	"io/fs"
	"net"
	"os"
	"slices"
	"strconv"
	"time"

	"krikri/internal/py/pyre"
	"krikri/internal/system/hostnames"
	"krikri/modules/sdk"
)

type waitForParams struct {
	Host           string   `arg:"host" default:"127.0.0.1" doc:"The host whose port is tried."`
	Port           *int     `arg:"port" doc:"The TCP port to wait for."`
	Path           *string  `arg:"path,path" doc:"The file to wait for."`
	State          string   `arg:"state" default:"started" choices:"absent,drained,present,started,stopped" doc:"What to wait for; a drained port has no connections."`
	SearchRegex    *string  `arg:"search_regex" doc:"What the file must hold, or the port must say."`
	Timeout        int      `arg:"timeout" default:"300" doc:"Seconds to wait at most; with no port or path, just that long."`
	ConnectTimeout int      `arg:"connect_timeout" default:"5" doc:"Seconds to wait for one connection."`
	Delay          int      `arg:"delay" default:"0" doc:"Seconds to wait before the first look."`
	Sleep          int      `arg:"sleep" default:"1" doc:"Seconds between two looks."`
	ActiveStates   []string `arg:"active_connection_states" default:"ESTABLISHED,FIN_WAIT1,FIN_WAIT2,SYN_RECV,SYN_SENT,TIME_WAIT" doc:"The TCP states that keep a port from being drained."`
	ExcludeHosts   []string `arg:"exclude_hosts" doc:"Peers whose connections do not."`
	Msg            string   `arg:"msg" doc:"The message to fail with."`
}

func waitForModule() *sdk.Module {
	return sdk.New(sdk.Spec{Name: "ansible.builtin.wait_for", Doc: "Waits for a port, a file or a time."}, waitFor)
}

// waiter is one run of wait_for.
type waiter struct {
	*sdk.Task
	*waitForParams
	pattern  *pyre.Regexp
	match    *pyre.Match
	deadline time.Time
}

// tcpState returns the kernel's number for a state, or 0.
func tcpState(name string) int {
	return 1 + slices.Index([]string{"ESTABLISHED", "SYN_SENT", "SYN_RECV", "FIN_WAIT1", "FIN_WAIT2", "TIME_WAIT"}, name)
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }

func waitFor(t *sdk.Task, p *waitForParams) (_ *sdk.Result, err error) {
	w := &waiter{Task: t, waitForParams: p}
	if p.SearchRegex != nil {
		if w.pattern, err = pyre.Compile(*p.SearchRegex, pyre.Multiline|pyre.ASCII); err != nil {
			return nil, sdk.Failf("Invalid regular expression: %v", err)
		}
	}
	if problem := p.problem(); problem != "" {
		return nil, sdk.Failf("%s", problem).With("elapsed", 0)
	}
	start := time.Now()
	w.deadline = start.Add(seconds(p.Timeout))
	if err := t.Sleep(seconds(p.Delay)); err != nil {
		return nil, err
	}
	done, awaited := w.condition()
	if done == nil {
		err = t.Sleep(seconds(p.Timeout))
	}
	for met := done == nil; !met && err == nil; {
		if met, err = done(); met || err != nil {
			break
		}
		if err = t.Sleep(min(max(seconds(p.Sleep), 20*time.Millisecond), time.Until(w.deadline))); !time.Now().Before(w.deadline) {
			return nil, sdk.Failf("%s", cmp.Or(p.Msg, "Timeout when waiting for "+awaited)).With("elapsed", elapsed(start))
		}
	}
	groups, named := w.groups()
	return new(sdk.Result).Update(sdk.DictOf("state", p.State, "port", p.Port, "search_regex", p.SearchRegex,
		"match_groups", groups, "match_groupdict", named, "path", p.Path, "elapsed", elapsed(start))), err
}

func (p *waitForParams) problem() string {
	hasPath := sdk.Or(p.Path, "") != ""
	switch {
	case sdk.Or(p.Port, 0) != 0 && hasPath:
		return "port and path parameter can not both be passed to wait_for"
	case (hasPath && p.State == "stopped") || (sdk.Or(p.Port, 0) == 0 && p.State == "drained"):
		return "state=" + p.State + " should only be used for checking a port in the wait_for module"
	case p.ExcludeHosts != nil && p.State != "drained":
		return "exclude_hosts should only be with state=drained"
	}
	for _, name := range p.ActiveStates {
		if tcpState(name) == 0 {
			return "unknown active_connection_state (" + name + ") defined"
		}
	}
	return ""
}

// condition returns nil if there is only time to wait for.
func (w *waiter) condition() (done func() (bool, error), awaited string) {
	path, gone := sdk.Or(w.Path, ""), w.State == "absent" || w.State == "stopped"
	address, search := w.Host+":"+strconv.Itoa(sdk.Or(w.Port, 0)), ""
	if w.pattern != nil {
		search = "search string " + *w.SearchRegex + " in "
	}
	switch {
	case path != "" && gone:
		return func() (bool, error) { return !sdk.Exists(path), nil }, path + " to be absent."
	case path != "":
		return w.fileReady, cmp.Or(search, "file ") + path
	case sdk.Or(w.Port, 0) == 0:
		return nil, ""
	case w.State == "drained":
		return w.drained, address + " to drain"
	case gone:
		w.pattern = nil
		return func() (bool, error) {
			open, err := w.portReady()
			return !open, err
		}, address + " to stop."
	}
	return w.portReady, search + address
}

func (w *waiter) fileReady() (_ bool, err error) {
	if _, err := os.Stat(*w.Path); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, sdk.Failf("%s", cmp.Or(w.Msg, "Failed to stat "+*w.Path+", "+sdk.Strerror(err)))
	}
	if w.pattern == nil {
		return true, nil
	}
	if content, readErr := sdk.ReadFile(*w.Path); readErr == nil {
		w.match, err = w.pattern.Search(string(content))
	}
	return w.match != nil, err
}

func (w *waiter) portReady() (bool, error) {
	const window = 1 << 20
	timeout := max(min(seconds(w.ConnectTimeout), time.Until(w.deadline)), time.Second)
	conn, err := hostnames.Dial(w, "tcp", net.JoinHostPort(w.Host, strconv.Itoa(*w.Port)), timeout)
	if err != nil {
		return false, w.Err()
	}
	defer conn.Close()
	_ = conn.SetDeadline(w.deadline)
	for said, buf := "", make([]byte, 4096); w.pattern != nil; {
		n, readErr := conn.Read(buf)
		said = said[max(0, len(said)-window):] + string(buf[:n])
		if found, err := w.pattern.Contains(said); found || err != nil || readErr != nil {
			return found, err
		}
	}
	return true, nil
}

func (w *waiter) groups() (*sdk.List, *sdk.Dict) {
	groups, named := sdk.NewList(), sdk.NewDict()
	if w.match == nil {
		return groups, named
	}
	for n := range w.pattern.Groups {
		text, took := w.match.Group(n + 1)
		groups.Append(sdk.Pick[sdk.Value](took, sdk.Str(text), sdk.None))
	}
	for _, name := range w.pattern.Names {
		n, _ := w.pattern.Index(name)
		named.Set(name, groups.At(n-1))
	}
	return groups, named
}
