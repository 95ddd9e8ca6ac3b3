package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/spf13/cobra"

	"krikri/controller/cli/connect"
	"krikri/internal/system/durable"
	"krikri/internal/terminal/command"
	"krikri/internal/terminal/exitcode"
	"krikri/protocol/operator"
	"krikri/protocol/parcel"
)

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "export PATTERN -o FILE", Args: command.Args(1, 1), Short: "Write a parcel of releases for air-gapped hosts",
		Long: "Write one parcel with the releases of the hosts that match. Each host can open only its own part.",
	}
	path := command.OutputFlag(cmd)
	since := cmd.Flags().Bool("since", false, "leave out the files of the release on which each host last reported")
	verbose := cmd.Flags().BoolP("verbose", "v", false, "name every place that a note concerns")
	cmd.RunE = connected(func(ctx context.Context, c *connect.Controller, args []string) error {
		var export *operator.Export
		err := durable.Write(*path, true, func(file io.Writer) error {
			return c.Export(ctx, operator.ExportRequest{Pattern: args[0], Since: *since}, func(described *operator.Export, body io.Reader) error {
				export = described
				return copyWithBar(cmd, file, body, export.Size)
			})
		})
		if err != nil {
			return fmt.Errorf("cannot write %q: %w", *path, err)
		}
		printExportNotes(cmd, export.Notes, *verbose)
		if len(export.Unenrolled) > 0 {
			warn(cmd, "These are not enrolled, and are left out: %s.", someOf(export.Unenrolled))
		}
		say(cmd, "Wrote %s, of %d bytes, for %s.", *path, export.Size, someOf(export.Hosts))
		return nil
	})
	return cmd
}

func copyWithBar(cmd *cobra.Command, dst io.Writer, src io.Reader, size int64) error {
	bar := command.NewProgress(cmd.ErrOrStderr(), "Writing")
	defer bar.Done()
	for done := int64(0); done < size; bar.Update(done, size) {
		n, err := io.CopyN(dst, src, min(size-done, 4<<20))
		done += n
		if err != nil {
			return err
		}
	}
	return nil
}

func importCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "import FILE...", Args: command.Args(1, math.MaxInt), Short: "Take in parcels of reports from air-gapped hosts"}
	cmd.RunE = connected(func(ctx context.Context, c *connect.Controller, paths []string) error {
		failed := false
		for _, path := range paths {
			if imported, err := importFile(ctx, c, path); err != nil {
				failed = true
				consoleOf(cmd).Error(fmt.Errorf("cannot import %q: %w", path, err))
			} else {
				say(cmd, "%s: %s from %s, %d new.", path, count(imported.Reports, "report"), imported.Host, imported.New)
			}
		}
		if failed {
			return command.ExitWith(exitcode.Error)
		}
		return nil
	})
	return cmd
}

func importFile(ctx context.Context, c *connect.Controller, path string) (*operator.Imported, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, parcel.MaxReports+1))
	if err != nil {
		return nil, err
	}
	if len(data) > parcel.MaxReports {
		return nil, errors.New("it is too large to be a parcel of reports")
	}
	return c.Import(ctx, data)
}
