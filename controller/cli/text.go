package cli

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"krikri/controller/fleet/wording"
	"krikri/internal/diag"
	"krikri/internal/terminal/command"
	"krikri/internal/terminal/harmless"
)

func count(n int, noun string) string { return fmt.Sprint(n, " ", wording.Plural(n, noun)) }

func someOf(names []string) string { return wording.SomeOf(names) }

func ago(at time.Time) string { return wording.Ago(at, time.Now()) }

// taskAt names a task, and its place if that is known.
func taskAt(task string, origin diag.Pos) string {
	if origin.IsZero() {
		return "[" + task + "]"
	}
	return fmt.Sprintf("[%s] at %s", task, origin)
}

// printTable aligns rows, the first of which is the heading.
func printTable(cmd *cobra.Command, rows [][]string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(table, harmless.Line(cell), "\t")
		}
		fmt.Fprintln(table)
	}
	_ = table.Flush() // into memory
	var trimmed strings.Builder
	for line := range strings.Lines(text.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	fmt.Fprint(cmd.OutOrStdout(), trimmed.String())
}

func addJSONFlag(cmd *cobra.Command) { cmd.Flags().Bool("json", false, "print JSON") }

// present prints an answer of the API: as it is for --json, and otherwise by text.
func present[T any](cmd *cobra.Command, answer *T, err error, text func(*cobra.Command, *T)) error {
	switch {
	case err != nil:
		return err
	case isSet(cmd, "json"):
		return command.PrintJSON(cmd.OutOrStdout(), answer)
	}
	text(cmd, answer)
	return nil
}

// optional returns the first argument, or fallback.
func optional(args []string, fallback string) string {
	if len(args) > 0 {
		return args[0]
	}
	return fallback
}
