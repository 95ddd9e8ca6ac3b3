package cli

import (
	"krikri/controller/project"
	"krikri/controller/publish/shares"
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
