package shares

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/operator"
	"krikri/protocol/play"
)

// AirGap tells how a host's plays behave where it has no network and no peers. It
// fails if a task needs another host's agent.
func AirGap(host string, share []byte, bundles [][]byte) ([]operator.Note, error) {
	var own play.Share
	if err := play.ShareFormat.Unmarshal(share, &own); err != nil {
		return nil, err
	}
	survey, plays := &airGapSurvey{host: host}, map[int]*play.Play{}
	for _, document := range bundles {
		var bundle play.Bundle
		switch err := play.BundleFormat.Unmarshal(document, &bundle); {
		case err != nil:
			return nil, err
		case bundle.Play != nil:
			plays[bundle.Play.Index] = bundle.Play
		case bundle.Fleet != nil:
			survey.fleet = *bundle.Fleet
		}
	}
	for _, turn := range own.Plays {
		if p := plays[turn.Play]; p != nil {
			survey.play(p)
		}
	}
	for _, list := range [][]operator.Note{survey.notes, survey.obstacles} {
		slices.SortStableFunc(list, func(a, b operator.Note) int {
			return cmp.Or(cmp.Compare(a.Origin.File, b.Origin.File), cmp.Compare(a.Origin.Line, b.Origin.Line))
		})
	}
	if len(survey.obstacles) > 0 {
		first := survey.obstacles[0]
		return nil, fmt.Errorf("%s, at %s; publish a play without that to this host", first.Message, first.Origin)
	}
	return survey.notes, nil
}

type airGapSurvey struct {
	host             string
	fleet            play.Fleet
	notes, obstacles []operator.Note
}

func (s *airGapSurvey) note(at diag.Pos, text string) {
	s.notes = append(s.notes, operator.Note{Origin: at, Message: text})
}

func (s *airGapSurvey) play(p *play.Play) {
	if p.Gates.Batches || p.Gates.Lockstep {
		s.note(p.Origin, "each host runs this play when it is given the parcel, whatever serial says and however the others fare")
	}
	if s.fleet.Settings.Gated && s.fleet.Sharing.Any() {
		s.note(p.Origin, "hostvars has the other hosts' inventory variables, but not their facts or results")
	}
	p.Walk(s.task)
}

func (s *airGapSurvey) task(task *play.Task) {
	if other := s.helper(task); other != "" {
		name := cmp.Or(textOf(task.Name), textOf(task.Action), "a block")
		s.obstacles = append(s.obstacles, operator.Note{Origin: task.Origin, Message: fmt.Sprintf("task %q needs the agent of %s", name, other)})
	}
	if _, has := task.Keywords[play.RunOnce]; has {
		s.note(task.Origin, "run_once: each host runs it for itself")
	}
	if _, has := task.Keywords[play.Throttle]; has {
		s.note(task.Origin, "throttle: no host waits for another")
	}
	if s.wantsNetwork(task) {
		s.note(task.Origin, textOf(task.Action)+" may want a network, or a mirror that the host can reach")
	}
}

func textOf(box value.Box) string {
	if box.IsZero() {
		return ""
	}
	return value.Text(box.Value)
}

// helper returns the other host whose agent a task needs, or "".
func (s *airGapSurvey) helper(task *play.Task) string {
	settings, target := s.fleet.Settings, textOf(task.Keywords[play.DelegateTo])
	if hosts.IsLocalhost(target) || target == "" && task.Transfers {
		target = settings.Localhost
	}
	own := target == s.host || strings.Join(strings.Fields(target), "") == "{{inventory_hostname}}"
	// A release with no gates has nobody to delegate to, whatever a template gives.
	if own || catalog.Of(task.Module).Inside || !settings.Gated && value.HasTemplateSyntax(target) {
		return ""
	}
	return target
}

func (s *airGapSurvey) wantsNetwork(task *play.Task) bool {
	for _, argument := range []string{"src", "url"} {
		if given, ok := task.Args.Get(argument); ok && s.fleet.Settings.Vendored[value.Text(given)] != "" {
			return false
		}
	}
	switch strings.TrimPrefix(task.Module, catalog.Builtin) {
	case "get_url", "uri", "git", "subversion", "apt", "package", "dnf", "dnf5", "yum", "pip", "apt_repository":
		return true
	}
	for _, argument := range []string{"src", "url", "key", "signed_by"} {
		if given, ok := task.Args.Get(argument); ok && task.Kind == play.Module && strings.Contains(value.Text(given), "://") {
			return true
		}
	}
	return false
}
