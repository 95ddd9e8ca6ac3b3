package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"krikri/controller/cli/connect"
	"krikri/controller/fleet/keyring"
	"krikri/controller/fleet/statedir"
	"krikri/internal/terminal/command"
	"krikri/protocol/release"
)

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

func rotateSealKeyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "seal-key", Args: command.Args(0, 0), Short: "Seal the store under a new key, with every server stopped"}
	cmd.RunE = func(*cobra.Command, []string) error {
		dir, err := localOnly(cmd)
		if err != nil {
			return err
		}
		if err := statedir.RotateSealKey(dir, textFlag(cmd, "database"), command.User()+" (local)"); err != nil {
			return fmt.Errorf("cannot rotate the seal key: %w", err)
		}
		say(cmd, "The store is sealed under a new key. Copy %s to any other controller, and make a new backup.", keyring.ServerPath(dir))
		return nil
	}
	return cmd
}
