package cli

import (
	"context"

	"github.com/spf13/cobra"

	"krikri/controller/cli/connect"
	"krikri/controller/fleet/wording"
	"krikri/internal/terminal/command"
	"krikri/protocol/operator"
)

func operatorCommand() *cobra.Command {
	add := &cobra.Command{Use: "add NAME", Args: command.Args(1, 1), Short: "Print a token for a person or a CI job on another machine"}
	role := add.Flags().String("role", string(operator.Read), "what the holder may do: read, publish or admin")
	add.RunE = connected(func(ctx context.Context, c *connect.Controller, args []string) error {
		issued, err := c.AddAccount(ctx, operator.Account{Name: args[0], Role: operator.Role(*role)})
		if err == nil {
			say(add, "%s", issued.Token)
		}
		return err
	})
	list := &cobra.Command{Use: "list", Args: command.Args(0, 0), Short: "List the operators"}
	addJSONFlag(list)
	list.RunE = connected(func(ctx context.Context, c *connect.Controller, _ []string) error {
		accounts, err := c.Accounts(ctx)
		return present(list, accounts, err, func(cmd *cobra.Command, accounts *operator.Accounts) {
			rows := [][]string{{"OPERATOR", "ROLE", "ADDED"}}
			for _, account := range accounts.Operators {
				rows = append(rows, []string{account.Name, string(account.Role), wording.Stamp(account.Created)})
			}
			printTable(cmd, rows)
		})
	})
	revoke := &cobra.Command{Use: "revoke NAME", Args: command.Args(1, 1), Short: "End an operator's token"}
	revoke.RunE = connected(func(ctx context.Context, c *connect.Controller, args []string) error {
		err := c.RevokeAccount(ctx, args[0])
		if err == nil {
			say(revoke, "Revoked operator %s.", args[0])
		}
		return err
	})
	return family("operator", "Manage the tokens of remote operators", add, list, revoke)
}
