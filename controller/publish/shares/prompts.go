package shares

import (
	"slices"

	"krikri/controller/publish/needs"
	"krikri/protocol/catalog"
)

// mayPrompt reports whether the host can come to ask on the operator's terminal. An agent
// that cannot ask would pass the prompt, so it must refuse the release.
func (s *hostShare) mayPrompt() bool {
	if !s.b.project.Settings.Attended {
		return false
	}
	return slices.ContainsFunc(s.bundles, func(key bundleKey) bool { return key.kind == ofPlay && key.play.mayPrompt() })
}

// mayPrompt reports whether the play has a pause that may wait for a person, or a debugger.
func (planned *plannedPlay) mayPrompt() bool {
	if planned.prompts == nil {
		waits := func(task *needs.ReachedTask) bool { return task.Traits().Prompts(task.KnownArgs) != catalog.No }
		planned.prompts = new(slices.ContainsFunc(planned.Tasks, waits) || len(planned.Play.DebuggedTasks()) > 0)
	}
	return *planned.prompts
}
