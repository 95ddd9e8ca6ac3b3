package callbacks

import (
	"fmt"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
)

// A callback is told of a run, call by call. It warns of its own faults, which fail no run.
type callback interface {
	handle(c *call)
}

// A method is what Ansible names a kind of call.
type method string

const (
	onStart          method = "v2_playbook_on_start"
	onPlayStart      method = "v2_playbook_on_play_start"
	onNoHostsMatched method = "v2_playbook_on_no_hosts_matched"
	onNoHostsLeft    method = "v2_playbook_on_no_hosts_remaining"
	onTaskStart      method = "v2_playbook_on_task_start"
	onHandlerStart   method = "v2_playbook_on_handler_task_start"
	onNotify         method = "v2_playbook_on_notify"
	onInclude        method = "v2_playbook_on_include"
	onStats          method = "v2_playbook_on_stats"
	onHostStart      method = "v2_runner_on_start"
	onOK             method = "v2_runner_on_ok"
	onFailed         method = "v2_runner_on_failed"
	onSkipped        method = "v2_runner_on_skipped"
	onUnreachable    method = "v2_runner_on_unreachable"
	onItemOK         method = "v2_runner_item_on_ok"
	onItemFailed     method = "v2_runner_item_on_failed"
	onItemSkipped    method = "v2_runner_item_on_skipped"
	onRetry          method = "v2_runner_retry"
	onAsyncPoll      method = "v2_runner_on_async_poll"
	onAsyncOK        method = "v2_runner_on_async_ok"
	onAsyncFailed    method = "v2_runner_on_async_failed"
	onDiff           method = "v2_on_file_diff"
)

func (m method) startsTask() bool { return m == onTaskStart || m == onHandlerStart }

func (m method) endsTask() bool {
	return m == onOK || m == onFailed || m == onSkipped || m == onUnreachable
}

// A call is one thing that callbacks are told. It has the fields that its method needs.
type call struct {
	method   method
	playbook string
	play     *playInfo
	task     *taskInfo
	host     string
	result   *result
	// included is what hosts have brought in.
	included *event.Included
	hosts    []string
	stats    map[string]event.Stats
	// totals holds what set_stats has gathered. That of the whole run is under the empty name.
	totals map[string]*value.Dict
}

// playInfo is a play. All its batches have the same id.
type playInfo struct {
	event.Play
	id       string
	strategy string
	patterns []string
	hosts    []string
}

// taskInfo is one start of a task. Hosts and batches that run the same task have the same id.
type taskInfo struct {
	event.Task
	id string
}

// title returns the task's name with its role, without the arguments that a banner may add.
func (t *taskInfo) title() string {
	details := t.Details
	if details == nil {
		return t.Name
	}
	name := details.Name
	if name == "" {
		name = t.Action
	}
	if details.Role == "" {
		return name
	}
	return strings.TrimPrefix(details.RoleCollection+"."+details.Role, ".") + " : " + name
}

// pathOf returns a place as callbacks show it.
func pathOf(origin diag.Pos) string {
	if origin.Line == 0 {
		return ""
	}
	return fmt.Sprintf("%s:%d", origin.File, origin.Line)
}
