package cli

import (
	"context"
	"sync"

	"github.com/spf13/cobra"

	"krikri/controller/cli/connect"
	"krikri/controller/project"
	"krikri/controller/publish/shares"
	"krikri/internal/diag"
	"krikri/internal/terminal/harmless"
	"krikri/protocol/operator"
)

// printNotes prints one warning or note for each cause. With -v it names every place.
func printNotes(p *project.Project, book *shares.Notebook) {
	all := p.Settings.Display.Verbosity > 0
	for _, warning := range book.Warnings() {
		p.Console.Warn(warning.Summary(all))
	}
	for _, note := range book.Notes() {
		p.Console.Line("note: " + note.Summary(all))
	}
}

// gatherWarnings holds back a project's warnings, so that each cause is told once. The
// function that it returns prints them. Later ones are then printed as they come.
func gatherWarnings(p *project.Project) func() {
	var mu sync.Mutex
	var book shares.Notebook
	gathering := true
	p.Warn = func(warning *diag.Error) {
		mu.Lock()
		defer mu.Unlock()
		if gathering && warning != nil {
			book.Warn(warning)
		} else {
			p.Console.Warn(warning)
		}
	}
	return func() {
		mu.Lock()
		defer mu.Unlock()
		if gathering {
			printNotes(p, &book)
		}
		gathering = false
	}
}

// printExportNotes is printNotes for the notes on a parcel.
func printExportNotes(cmd *cobra.Command, notes []operator.Note, all bool) {
	var book shares.Notebook
	for _, note := range notes {
		book.Note(harmless.Line(note.Message), note.Origin)
	}
	for _, note := range book.Notes() {
		say(cmd, "%s", note.Summary(all))
	}
}

// reportedPlatforms asks the controller which system each host runs. With no answer no
// host's is known, and what is then done with the controller reports the cause.
func reportedPlatforms(cmd *cobra.Command) map[string]map[string]string {
	platforms := map[string]map[string]string{}
	_ = withController(cmd, nil, false, func(ctx context.Context, c *connect.Controller, _ []string) error {
		list, err := c.Hosts(ctx, operator.HostQuery{Platforms: true})
		if err != nil {
			return err
		}
		for _, host := range list.Hosts {
			platforms[host.Name] = host.Platform
		}
		return nil
	})
	return platforms
}
