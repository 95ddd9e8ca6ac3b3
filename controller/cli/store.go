package cli

import (
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"krikri/controller/fleet/keyring"
	"krikri/controller/fleet/statedir"
	"krikri/controller/fleet/store"
	"krikri/internal/terminal/command"
	"krikri/protocol/operator"
)

func addRetentionFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	keep := store.DefaultRetention()
	flags.Int("keep-runs", keep.Runs, "how many runs of a host to keep, beside its latest of each release")
	flags.Duration("keep-runs-for", keep.RunAge, "how long to keep those runs")
	flags.String("keep-runs-size", humanize.IBytes(uint64(keep.RunBytes)), "the `SIZE` of all runs together, above which the oldest go")
	flags.Int("keep-releases", keep.Releases, "how many releases of an assignment to keep, beside those in use")
	flags.Duration("keep-audit-for", keep.ActivityAge, "how long to keep the audit log")
	flags.Duration("keep-members-for", keep.MemberAge, "how long a silent member of a pool stays enrolled; 0 is for ever")
}

// retention reads the flags that addRetentionFlags adds, whose types are so known.
func retention(cmd *cobra.Command) (keep store.Retention, err error) {
	count := func(name string) int {
		n, _ := cmd.Flags().GetInt(name)
		if n < 1 {
			err = command.Usage(cmd, "cannot use --%s %d: give 1 or more", name, n)
		}
		return n
	}
	age := func(name string, least time.Duration) time.Duration {
		span, _ := cmd.Flags().GetDuration(name)
		if span < least {
			err = command.Usage(cmd, "cannot use --%s %s: give %s or more", name, span, least)
		}
		return span
	}
	size, problem := humanize.ParseBytes(textFlag(cmd, "keep-runs-size"))
	if problem != nil || size < 1<<20 || size > math.MaxInt64 {
		err = command.Usage(cmd, "cannot use --keep-runs-size %q: give 1MiB or more, such as 500MiB or 20GiB", textFlag(cmd, "keep-runs-size"))
	}
	keep.Runs = count("keep-runs")
	keep.Releases = count("keep-releases")
	keep.RunBytes = int64(size)
	keep.RunAge = age("keep-runs-for", time.Minute)
	keep.ActivityAge = age("keep-audit-for", time.Minute)
	if span, _ := cmd.Flags().GetDuration("keep-members-for"); span != 0 {
		keep.MemberAge = age("keep-members-for", operator.SilentAfter)
	}
	return keep, err
}

func moveStoreCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "move-store URL", Args: command.Args(1, 1), Short: "Move the store into an empty PostgreSQL database, with the server stopped"}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		dir, err := localOnly(cmd)
		if err != nil {
			return err
		}
		former, err := statedir.MoveStore(dir, args[0])
		if err != nil {
			return fmt.Errorf("cannot move the store: %w", err)
		}
		say(cmd, "The store is now in PostgreSQL. Start the server again. The former store is %s, which can be deleted.", former)
		say(cmd, "For another controller, copy %s and %s into its state folder.", keyring.ServerPath(""), statedir.DatabasePath(""))
		return nil
	}
	return cmd
}
