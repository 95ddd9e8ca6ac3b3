package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"krikri/controller/fleet/backup"
	"krikri/controller/fleet/wording"
	"krikri/internal/terminal/command"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "backup -o FILE", Args: command.Args(0, 0), Short: "Copy the keys and the store to one file, also while serving"}
	path := command.OutputFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		dir, err := localOnly(cmd)
		if err != nil {
			return err
		}
		withSigningKey, err := backup.Write(dir, textFlag(cmd, "database"), *path)
		if err != nil {
			return fmt.Errorf("cannot back up to %q: %w", *path, err)
		}
		say(cmd, "Wrote %s. It opens every secret of the fleet, so guard it.", *path)
		if withSigningKey {
			say(cmd, "It holds the signing key too.")
		} else {
			say(cmd, "The signing key is not in the state folder, so it is not in the backup.")
		}
		return nil
	}
	return cmd
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "restore FILE", Args: command.Args(1, 1), Short: "Put a backup into the state folder, and its database if it has one, with the server stopped"}
	force := cmd.Flags().Bool("force", false, "move aside the controller that the folder holds")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		dir, err := localOnly(cmd)
		if err != nil {
			return err
		}
		restored, err := backup.Restore(args[0], dir, textFlag(cmd, "database"), command.User()+" (local)", *force)
		if err != nil {
			return fmt.Errorf("cannot restore %q: %w", args[0], err)
		}
		say(cmd, "Restored the backup of %s. The next release is number %d.", wording.Stamp(restored.Taken), restored.NextRelease)
		if restored.Replaced != "" {
			say(cmd, "What the folder held is in %s.", restored.Replaced)
		}
		say(cmd, "Publish again, and repeat each revoke, retire, halt, disable and enrolment since then.")
		return nil
	}
	return cmd
}
