package cli

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"krikri/controller/cli/connect"
	"krikri/controller/fleet/wording"
	"krikri/internal/terminal/command"
	"krikri/protocol/operator"
)

func releasesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "releases [NAME]", Args: command.Args(0, 1), Short: "List releases, newest first"}
	addJSONFlag(cmd)
	cmd.RunE = connected(func(ctx context.Context, c *connect.Controller, args []string) error {
		list, err := c.Releases(ctx)
		if err == nil && len(args) > 0 {
			list.Releases = slices.DeleteFunc(list.Releases, func(r operator.Release) bool { return r.Assignment != args[0] })
		}
		return present(cmd, list, err, printReleases)
	})
	return cmd
}

func printReleases(cmd *cobra.Command, list *operator.Releases) {
	rows := [][]string{{"RELEASE", "ASSIGNMENT", "PUBLISHED", "BY", "HOSTS", "CURRENT", "REPORTED", "FAILED", "NOTES"}}
	for _, r := range list.Releases {
		rows = append(rows, []string{
			strconv.FormatUint(r.Number, 10), wording.Title(r.Assignment, r.Mode), wording.Stamp(r.Published), r.PublishedBy,
			strconv.Itoa(r.Hosts), strconv.Itoa(r.Current), strconv.Itoa(r.Reported), strconv.Itoa(r.Failed), notesOn(r),
		})
	}
	printTable(cmd, rows)
}

func notesOn(r operator.Release) string {
	notes := wording.Terms(r)
	if r.Halted != "" {
		notes = append([]string{"HALTED: " + r.Halted}, notes...)
	}
	return strings.Join(notes, "; ")
}

func activityLogCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "audit", Args: command.Args(0, 0), Short: "List who changed what, oldest first"}
	last := cmd.Flags().Int("last", 100, "how many entries to list")
	addJSONFlag(cmd)
	cmd.RunE = connected(func(ctx context.Context, c *connect.Controller, _ []string) error {
		log, err := c.ActivityLog(ctx, *last)
		return present(cmd, log, err, func(cmd *cobra.Command, log *operator.ActivityLog) {
			rows := [][]string{{"TIME", "BY", "ACTION", "SUBJECT"}}
			for _, entry := range log.Entries {
				rows = append(rows, []string{wording.Stamp(entry.Time), entry.By, entry.Action, entry.Subject})
			}
			printTable(cmd, rows)
		})
	})
	return cmd
}
