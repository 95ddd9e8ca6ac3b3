package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"krikri/controller/cli/connect"
	"krikri/controller/fleet/wording"
	"krikri/internal/terminal/command"
	"krikri/internal/terminal/harmless"
	"krikri/protocol/operator"
	"krikri/protocol/release"

	"github.com/spf13/cobra"
)

func showCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show (HOST | --secret NAME)", Short: "List the plays, variables and files that a host receives, or the hosts that hold a secret"}
	secret := cmd.Flags().String("secret", "", "list the hosts that any kept release gives the secret variable or file of this `NAME`, which may be a glob")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("secret") {
			return command.Args(0, 0)(cmd, args)
		}
		return command.Args(1, 1)(cmd, args)
	}
	addJSONFlag(cmd)
	cmd.RunE = connected(func(ctx context.Context, c *connect.Controller, args []string) error {
		if len(args) == 0 {
			holders, err := c.Holders(ctx, *secret)
			return present(cmd, holders, err, printHolders)
		}
		contents, err := c.Contents(ctx, args[0])
		return present(cmd, contents, err, printContents)
	})
	return cmd
}

func printHolders(cmd *cobra.Command, list *operator.Holders) {
	if len(list.Holders) == 0 {
		say(cmd, "No kept release gives any host a secret of that name. show HOST lists those of one host.")
		return
	}
	rows := [][]string{{"HOST", "SECRET", "ASSIGNMENT", "RELEASES", "WHY"}}
	for _, holder := range list.Holders {
		releases := strings.Trim(fmt.Sprint(holder.Releases), "[]")
		rows = append(rows, []string{holder.Host, holder.Secret.Label, holder.Assignment, releases, whyHeld(holder.Secret)})
	}
	printTable(cmd, rows)
}

// whyHeld is empty if the release does not say.
func whyHeld(secret operator.Secret) string {
	switch {
	case secret.Shared:
		return "sent by --share"
	case secret.Task == "":
		return ""
	case secret.For != "":
		return fmt.Sprintf("for %s of %s (%s)", secret.Task, secret.For, secret.Place)
	}
	return fmt.Sprintf("for %s (%s)", secret.Task, secret.Place)
}

func printContents(cmd *cobra.Command, contents *operator.Contents) {
	if len(contents.Assignments) == 0 {
		say(cmd, "Nothing is assigned to %s.", contents.Host)
	}
	for i, received := range slices.Concat(contents.Assignments, contents.Served) {
		if i > 0 {
			say(cmd, "")
		}
		verb := "receives"
		if i >= len(contents.Assignments) {
			verb = "may be a delegate in"
		}
		say(cmd, "%s %s release %d of %s.", contents.Host, verb, received.Release, wording.Title(received.Assignment, received.Mode))
		for _, part := range [][2]string{{"Pool", received.Pool}, {"Groups", strings.Join(received.Groups, ", ")}, {"Plays", strings.Join(received.Plays, ", ")}} {
			if part[1] != "" {
				say(cmd, "%s: %s", part[0], harmless.Line(part[1]))
			}
		}
		marks := map[string]string{}
		for _, secret := range received.Secrets {
			marks[secret.Label] = "  " + strings.TrimSpace("[secret] "+whyHeld(secret))
		}
		if len(received.Variables) > 0 {
			say(cmd, "Variables:")
		}
		for _, label := range received.Variables {
			say(cmd, "  %s", harmless.Line(label+marks[label]))
		}
		printFiles(cmd, received.Files, marks)
	}
}

// printFiles puts its mark behind each path that has one.
func printFiles(cmd *cobra.Command, files []operator.File, marks map[string]string) {
	rows := [][]string{{"MODE", "SIZE", "FILE"}}
	for _, file := range files {
		switch file.Type {
		case "directory":
			rows = append(rows, []string{file.Mode, "", strings.TrimSuffix(file.Path, "/") + "/"})
		case "link":
			rows = append(rows, []string{"", "", file.Path + " -> " + file.Link})
		default:
			mark := marks[strings.TrimPrefix(file.Path, release.OpenedRoot)]
			rows = append(rows, []string{file.Mode, strconv.FormatInt(file.Size, 10), file.Path + mark})
		}
	}
	if len(rows) > 1 {
		printTable(cmd, rows)
	}
}
