package shares_test

import (
	"testing"

	"krikri/controller/publish/shares"
	"krikri/internal/diag"
)

func TestANotebookHasOneEntryForEachCause(t *testing.T) {
	var book shares.Notebook
	for _, line := range []int{1, 2, 2, 3, 4, 5} {
		at := diag.Pos{File: "site.yml", Line: line, Col: 7}
		book.Note("often", at)
		book.Warn(diag.Errorf(at, "faulty").WithHelp("Mend it."))
	}
	book.Note("once", diag.Pos{File: "a.yml", Line: 9})

	var summaries []string
	for _, note := range book.Notes() {
		summaries = append(summaries, note.Summary(false))
	}
	for _, warning := range book.Warnings() {
		summaries = append(summaries, warning.Summary(false).Help)
	}
	summaries = append(summaries, book.Notes()[0].Summary(true))
	same(t, "the summaries", summaries, []string{
		"often\n  at 5 places: site.yml:1, site.yml:2, site.yml:3 and 2 more (-v lists all)",
		"a.yml:9: once",
		"Mend it.\nIt is at 5 places: site.yml:1, site.yml:2, site.yml:3 and 2 more (-v lists all)",
		"often\n  at 5 places:\n    site.yml:1\n    site.yml:2\n    site.yml:3\n    site.yml:4\n    site.yml:5",
	})
}

func BenchmarkNotingAHundredThousandPlaces(b *testing.B) {
	for b.Loop() {
		var book shares.Notebook
		for line := range 100_000 {
			book.Note("often", diag.Pos{File: "site.yml", Line: line + 1})
		}
	}
}
