package cli

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"krikri/controller/operator"
	"krikri/internal/command"
	"krikri/internal/harmless"
	"krikri/protocol/release"
)

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// someOf lists names, or the first of many.
func someOf(names []string) string {
	const shown = 10
	if len(names) > shown+2 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// title names an assignment, with its mode unless that is the usual one.
func title(assignment string, mode release.Mode) string {
	if mode == release.Enforce {
		return assignment
	}
	return fmt.Sprintf("%s (%s)", assignment, mode)
}

func words(state operator.State) string { return strings.ReplaceAll(string(state), "_", " ") }

func ago(at time.Time) string {
	switch since := time.Since(at); {
	case at.IsZero():
		return "never"
	case since < time.Minute:
		return fmt.Sprintf("%.0fs ago", max(since, 0).Seconds())
	case since < time.Hour:
		return fmt.Sprintf("%.0fm ago", since.Minutes())
	case since < 48*time.Hour:
		return fmt.Sprintf("%.0fh ago", since.Hours())
	default:
		return fmt.Sprintf("%.0fd ago", since.Hours()/24)
	}
}

func stamp(at time.Time) string { return at.Local().Format(time.DateTime) }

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
	for line := range strings.Lines(text.String()) {
		say(cmd, "%s", strings.TrimRight(line, " \n"))
	}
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
