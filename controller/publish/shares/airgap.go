package shares

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"krikri/controller/publish/needs"
	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/magic"
	"krikri/protocol/operator"
	"krikri/protocol/play"
)

// AirGap says how a host's plays behave where it has no network and no peers. It goes
// by the host's published documents, and fails if a task needs another host's agent.
func AirGap(host string, share []byte, bundles [][]byte) ([]operator.Note, error) {
	var own play.Share
	if err := play.ShareFormat.Unmarshal(share, &own); err != nil {
		return nil, err
	}
	check := &airGapCheck{host: host}
	plays := map[int]*play.Play{}
	for _, document := range bundles {
		var bundle play.Bundle
		if err := play.BundleFormat.Unmarshal(document, &bundle); err != nil {
			return nil, err
		}
		if bundle.Play != nil {
			plays[bundle.Play.Index] = bundle.Play
		}
		if bundle.Fleet != nil {
			check.fleet = *bundle.Fleet
		}
	}
	for _, ref := range own.Plays {
		if p := plays[ref.Play]; p != nil {
			check.play(p)
		}
	}
	if len(check.obstacles) > 0 {
		first := slices.MinFunc(check.obstacles, byPlace)
		return nil, fmt.Errorf("%s, at %s; publish a play without that to this host", first.Message, first.Origin)
	}
	slices.SortStableFunc(check.notes, byPlace)
	return check.notes, nil
}

func byPlace(a, b operator.Note) int {
	return cmp.Or(cmp.Compare(a.Origin.File, b.Origin.File), cmp.Compare(a.Origin.Line, b.Origin.Line))
}

// An airGapCheck goes through the plays of one host.
type airGapCheck struct {
	host  string
	fleet play.Fleet
	// notes holds what will be different there, and obstacles what cannot work.
	notes, obstacles []operator.Note
}

func (c *airGapCheck) note(at diag.Pos, text string) {
	c.notes = append(c.notes, operator.Note{Origin: at, Message: text})
}

func (c *airGapCheck) play(p *play.Play) {
	if p.Gates.Batches || p.Gates.Lockstep {
		c.note(p.Origin, "each host runs this play when it is given the parcel, whatever serial says and however the others fare")
	}
	if c.fleet.Settings.Gated && c.fleet.Sharing.Any() {
		c.note(p.Origin, "hostvars has the other hosts' inventory variables, but not their facts or results")
	}
	p.Walk(c.task)
}

func (c *airGapCheck) task(task *play.Task) {
	if delegate := c.delegateOf(task); delegate != "" {
		name := cmp.Or(textOf(task.Name), textOf(task.Action), "a block")
		message := fmt.Sprintf("task %q needs the agent of %s", name, delegate)
		c.obstacles = append(c.obstacles, operator.Note{Origin: task.Origin, Message: message})
	}
	if mayBeOn(task, play.RunOnce) {
		c.note(task.Origin, "run_once: each host runs it for itself")
	}
	if mayBeOn(task, play.Throttle) {
		c.note(task.Origin, "throttle: no host waits for another")
	}
	if c.wantsNetwork(task) {
		c.note(task.Origin, textOf(task.Action)+" may want a network, or a mirror that the host can reach")
	}
}

// mayBeOn reports whether a task sets a keyword to anything but false or zero.
func mayBeOn(task *play.Task, keyword play.Keyword) bool {
	return (&needs.ReachedTask{Task: task}).May(keyword)
}

func textOf(box value.Box) string {
	if box.IsZero() {
		return ""
	}
	return value.Text(box.Value)
}

// delegateOf returns the other host whose agent a task needs, or "".
func (c *airGapCheck) delegateOf(task *play.Task) string {
	if catalog.Of(task.Module).Inside {
		return ""
	}
	delegate := textOf(task.Keywords[play.DelegateTo])
	if hosts.IsLocalhost(delegate) || (delegate == "" && task.Transfers) {
		delegate = c.fleet.Settings.Localhost
	}
	withoutSpaces := strings.Join(strings.Fields(delegate), "")
	if delegate == c.host || withoutSpaces == "{{"+magic.Hostname+"}}" {
		return ""
	}
	// A release with no gates has nobody to delegate to, whatever a template gives.
	if !c.fleet.Settings.Gated && value.HasTemplateSyntax(delegate) {
		return ""
	}
	return delegate
}

// wantsNetwork reports whether a task may download what the release has no copy of.
func (c *airGapCheck) wantsNetwork(task *play.Task) bool {
	isVendored := func(argument string) bool {
		return c.fleet.Settings.Vendored[value.Text(get(task.Args, argument))] != ""
	}
	if isVendored("src") || isVendored("url") {
		return false
	}
	if catalog.Of(task.Module).UsesNetwork {
		return true
	}
	isURL := func(argument string) bool { return strings.Contains(value.Text(get(task.Args, argument)), "://") }
	return task.Kind == play.Module && slices.ContainsFunc([]string{"src", "url", "key", "signed_by"}, isURL)
}
