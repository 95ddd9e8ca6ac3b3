package executor_test

import (
	"testing"

	"krikri/e2e/inprocess"
)

func publishPlay(t *testing.T, keywords string) *inprocess.Published {
	t.Helper()
	return inprocess.Publish(t, inprocess.Project{Files: inprocess.OnePlay(keywords)})
}

// A playCase is a play, and the commands that it runs.
type playCase struct {
	name, play, commands string
	// failure is part of the message with which the host fails, or empty if it does not.
	failure string
}

func runCases(t *testing.T, cases []playCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			host := publishPlay(t, c.play).Host("web1")

			summary := host.Run()

			host.WantCommands(c.commands)
			host.WantFailure(c.failure)
			inprocess.Same(t, "whether the host has failed", summary.Failed, c.failure != "")
		})
	}
}
