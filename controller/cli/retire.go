package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"krikri/controller/cli/connect"
	"krikri/controller/fleet/wording"
	"krikri/internal/terminal/command"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

func retireCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "retire NAME [PATTERN]", Args: command.Args(1, 2), Short: "Take an assignment away from hosts",
		Long: "Take an assignment away from the hosts that match. They stop running it; what it did is not undone.\n" +
			"With no pattern it names the hosts that hold it, and on a terminal asks first. The pattern all does not ask.",
	}
	audit := cmd.Flags().Bool("check", false, "retire the audit of that name, and not the enforced release")
	cmd.RunE = connected(func(ctx context.Context, c *connect.Controller, args []string) error {
		request := operator.Selection{Assignment: args[0], Audit: *audit, Pattern: optional(args[1:], "all")}
		if len(args) == 1 {
			if err := confirmRetirement(cmd, c, request); err != nil {
				return err
			}
		}
		retired, err := c.Retire(ctx, request)
		if err != nil {
			return err
		}
		if len(retired.Hosts) == 0 {
			return fmt.Errorf("cannot retire %q: none of those hosts holds it; see krikri-controller hosts", args[0])
		}
		say(cmd, "Retired %s from %s.", args[0], someOf(retired.Hosts))
		return nil
	})
	return cmd
}

// confirmRetirement tells which hosts are about to lose an assignment. On a terminal it
// returns an error unless the operator agrees.
func confirmRetirement(cmd *cobra.Command, c *connect.Controller, request operator.Selection) error {
	mode := release.Enforce
	if request.Audit {
		mode = release.Audit
	}
	hosts, err := holdersOf(cmd.Context(), c, request.Assignment, mode)
	if err != nil || len(hosts) == 0 {
		return err
	}
	// The list goes with the question, which must be seen also if the output is redirected.
	fmt.Fprintf(cmd.ErrOrStderr(), "About to retire %s from %s: %s.\n", wording.Title(request.Assignment, mode), count(len(hosts), "host"), someOf(hosts))
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return nil
	}
	agreed, err := ask(cmd, "Go on?")
	if err != nil {
		return err
	}
	if !agreed {
		return fmt.Errorf("nothing was retired; to take %q from some hosts only, name them after it", request.Assignment)
	}
	current, err := holdersOf(cmd.Context(), c, request.Assignment, mode)
	if err == nil && !slices.Equal(current, hosts) {
		return fmt.Errorf("nothing was retired, since the hosts of %q changed while you were asked; give the command again", request.Assignment)
	}
	return err
}

// holdersOf lists the hosts that have an assignment.
func holdersOf(ctx context.Context, c *connect.Controller, assignment string, mode release.Mode) (names []string, err error) {
	list, err := c.Hosts(ctx, operator.HostQuery{})
	if err != nil {
		return nil, err
	}
	for _, host := range list.Hosts {
		if slices.ContainsFunc(host.Assignments, func(s operator.Standing) bool { return s.Assignment == assignment && s.Mode == mode }) {
			names = append(names, host.Name)
		}
	}
	return names, nil
}

// ask puts a question to the terminal, and reports whether the answer is yes.
func ask(cmd *cobra.Command, question string) (bool, error) {
	fmt.Fprintf(cmd.ErrOrStderr(), "%s [y/N] ", question)
	answers := make(chan string, 1)
	go func() {
		// An input that ends without an answer means no.
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-cmd.Context().Done():
		return false, context.Cause(cmd.Context())
	case answer := <-answers:
		return answer == "y" || answer == "yes", nil
	}
}
