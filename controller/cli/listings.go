package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"krikri/controller/connect"
	"krikri/controller/operator"
	"krikri/internal/command"
	"krikri/internal/harmless"
)

func hostsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "hosts [PATTERN]", Args: command.Args(0, 1), Short: "List hosts and their state"}
	states := cmd.Flags().StringSlice("state", nil, "list only the hosts in these `STATES`, such as failed,silent")
	addJSONFlag(cmd)
	cmd.RunE = connected(func(ctx context.Context, c *connect.Controller, args []string) error {
		for _, state := range *states {
			if !slices.Contains(operator.States(), operator.State(state)) {
				return command.Usage(cmd, "cannot list the state %q: the states are %v", state, operator.States())
			}
		}
		list, err := c.Hosts(ctx, optional(args, ""))
		if err == nil && len(*states) > 0 {
			list.Hosts = slices.DeleteFunc(list.Hosts, func(host operator.Host) bool { return !slices.Contains(*states, string(host.State)) })
		}
		return present(cmd, list, err, printHosts)
	})
	return cmd
}

func printHosts(cmd *cobra.Command, list *operator.Hosts) {
	rows := [][]string{{"HOST", "STATE", "LAST SEEN", "RELEASES", "NOTES"}}
	for _, host := range list.Hosts {
		var releases, notes []string
		for _, standing := range host.Assignments {
			releases = append(releases, fmt.Sprintf("%s %d", title(standing.Assignment, standing.Mode), standing.Release))
		}
		if host.Pool != "" {
			notes = append(notes, "in pool "+host.Pool)
		}
		if host.Offline {
			notes = append(notes, "air-gapped")
		}
		if host.Cloned {
			notes = append(notes, "ITS KEY IS IN USE ON TWO MACHINES")
		}
		if host.ClockSkew != 0 {
			notes = append(notes, fmt.Sprintf("its clock is off by %+d s", host.ClockSkew))
		}
		if host.Disabled != nil {
			notes = append(notes, host.Disabled.String())
		}
		rows = append(rows, []string{host.Name, words(host.State), ago(host.LastSeen), strings.Join(releases, ", "), strings.Join(notes, "; ")})
	}
	printTable(cmd, rows)
}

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
			strconv.FormatUint(r.Number, 10), title(r.Assignment, r.Mode), stamp(r.Published), r.PublishedBy,
			strconv.Itoa(r.Hosts), strconv.Itoa(r.Current), strconv.Itoa(r.Reported), strconv.Itoa(r.Failed), notesOn(r),
		})
	}
	printTable(cmd, rows)
}

func notesOn(r operator.Release) string {
	var notes []string
	note := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	note(r.Halted != "", "HALTED: %s", r.Halted)
	note(r.Waves > 1, "wave %d of %d", r.Wave, r.Waves)
	note(r.Restores != 0, "restores %d", r.Restores)
	note(r.Once, "once")
	note(r.Every > 0, "every %s", time.Duration(r.Every*float64(time.Second)))
	note(!r.NotBefore.IsZero(), "not before %s", stamp(r.NotBefore))
	note(!r.NotAfter.IsZero(), "not after %s", stamp(r.NotAfter))
	note(!r.Expires.IsZero(), "expires %s", stamp(r.Expires))
	return strings.Join(notes, "; ")
}

func showCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show HOST", Args: command.Args(1, 1), Short: "List the plays, variables and files that a host receives"}
	addJSONFlag(cmd)
	cmd.RunE = connected(func(ctx context.Context, c *connect.Controller, args []string) error {
		contents, err := c.Contents(ctx, args[0])
		return present(cmd, contents, err, printContents)
	})
	return cmd
}

func printContents(cmd *cobra.Command, contents *operator.Contents) {
	if len(contents.Assignments) == 0 {
		say(cmd, "Nothing is assigned to %s.", contents.Host)
	}
	for i, received := range contents.Assignments {
		if i > 0 {
			say(cmd, "")
		}
		say(cmd, "%s receives release %d of %s.", contents.Host, received.Release, title(received.Assignment, received.Mode))
		for _, part := range [][2]string{
			{"Pool", received.Pool}, {"Groups", strings.Join(received.Groups, ", ")},
			{"Plays", strings.Join(received.Plays, ", ")}, {"Variables", strings.Join(received.Variables, ", ")},
		} {
			if part[1] != "" {
				say(cmd, "%s: %s", part[0], harmless.Line(part[1]))
			}
		}
		rows := [][]string{{"MODE", "SIZE", "FILE"}}
		for _, file := range received.Files {
			switch file.Type {
			case "directory":
				rows = append(rows, []string{file.Mode, "", strings.TrimSuffix(file.Path, "/") + "/"})
			case "link":
				rows = append(rows, []string{"", "", file.Path + " -> " + file.Link})
			default:
				rows = append(rows, []string{file.Mode, strconv.FormatInt(file.Size, 10), file.Path})
			}
		}
		if len(rows) > 1 {
			printTable(cmd, rows)
		}
	}
}

func auditCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "audit", Args: command.Args(0, 0), Short: "List who changed what, oldest first"}
	last := cmd.Flags().Int("last", 100, "how many entries to list")
	addJSONFlag(cmd)
	cmd.RunE = connected(func(ctx context.Context, c *connect.Controller, _ []string) error {
		log, err := c.AuditLog(ctx, *last)
		return present(cmd, log, err, func(cmd *cobra.Command, log *operator.AuditLog) {
			rows := [][]string{{"TIME", "BY", "ACTION", "SUBJECT"}}
			for _, entry := range log.Entries {
				rows = append(rows, []string{stamp(entry.Time), entry.By, entry.Action, entry.Subject})
			}
			printTable(cmd, rows)
		})
	})
	return cmd
}
