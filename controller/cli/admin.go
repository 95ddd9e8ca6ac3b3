package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"krikri/controller/connect"
	"krikri/controller/keyring"
	"krikri/controller/operator"
	"krikri/controller/wording"
	"krikri/internal/command"
	"krikri/protocol/release"
)

// family returns a command that only holds others.
func family(use, short string, members ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(members...)
	return cmd
}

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

const backUpAgain = "Make a new backup: hosts will not trust one from before now."

func rotateCommand() *cobra.Command {
	authority := &cobra.Command{Use: "authority", Args: command.Args(0, 0), Short: "Replace the certificate authority"}
	authority.RunE = connected(func(ctx context.Context, c *connect.Controller, _ []string) error {
		err := c.RotateAuthority(ctx)
		if err == nil {
			say(authority, "The authority is replaced. Each host renews its certificate, and pins the new authority, at its next call.\n"+backUpAgain)
		}
		return err
	})
	signing := &cobra.Command{
		Use: "signing-key NEW_FILE", Args: command.Args(1, 1), Short: "Replace the signing key",
		Long: "Make the key in NEW_FILE, which is created if need be, the fleet's signing key. The current key vouches for it,\n" +
			"and the releases that are kept are signed again. Run from another machine, it gives a key that the server never held.",
	}
	addSigningKeyFlag(signing)
	signing.RunE = connected(func(ctx context.Context, c *connect.Controller, args []string) error {
		publisher, err := publisherOf(ctx, c)
		if err != nil {
			return err
		}
		next, err := nextSigningKey(args[0])
		if err != nil {
			return err
		}
		if err := publisher.Rotate(ctx, next); err != nil {
			return err
		}
		say(signing, "The signing key is now %s. Give it to --signing-key, or move it to %s, whose key is void.\n"+backUpAgain, args[0], c.SigningKeyPath())
		return nil
	})
	return family("rotate", "Replace a key of the fleet, without enrolling again", authority, signing, rotateSealKeyCommand())
}

// nextSigningKey is on disk before any host is told of it.
func nextSigningKey(path string) (release.SigningKey, error) {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return keyring.LoadSigningKey(path)
	}
	key := keyring.NewSigningKey()
	if err := keyring.SaveSigningKey(path, key); err != nil {
		return nil, fmt.Errorf("cannot save the new signing key: %w", err)
	}
	return key, nil
}
