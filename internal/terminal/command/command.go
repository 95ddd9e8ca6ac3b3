// Package command is what the two programs' command lines share: how an error
// becomes an exit code, where a flag's value comes from, and how JSON is printed.
package command

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"krikri/internal/diag"
	"krikri/internal/terminal/console"
	"krikri/internal/terminal/exitcode"
)

// Exit is an error that has been told already, and only sets the exit code.
type Exit struct{ Code int }

func (e Exit) Error() string { return fmt.Sprintf("exit code %d", e.Code) }

// ExitWith returns nil for 0, and otherwise an Exit.
func ExitWith(code int) error {
	if code == 0 {
		return nil
	}
	return Exit{code}
}

// ErrInterrupted is the cause with which a command's context ends on a signal.
var ErrInterrupted = errors.New("User interrupted execution")

// Usage returns an error about the command line.
func Usage(cmd *cobra.Command, format string, args ...any) error {
	return diag.Errorf(diag.Pos{}, "%s; see %s --help", fmt.Sprintf(format, args...), cmd.CommandPath()).Of(diag.Usage)
}

// Main runs a program with the process's arguments, and returns its exit code. The
// first SIGINT or SIGTERM ends the command's context, and the second the process.
func Main(root *cobra.Command) int {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		signal.Stop(signals)
		cancel(ErrInterrupted)
	}()
	return Execute(ctx, root, os.Args[1:])
}

// Execute runs a command line, prints its error, and returns the exit code.
func Execute(ctx context.Context, root *cobra.Command, args []string) int {
	started := false
	prepare := root.PersistentPreRunE
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
			return err
		}
		started = true
		if prepare == nil {
			return nil
		}
		return prepare(cmd, args)
	}
	root.SetArgs(append([]string{}, args...))
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	} else if exit, ok := errors.AsType[Exit](err); ok {
		return exit.Code
	}
	if !started && !diag.Is(err, diag.Usage) {
		message, suggestions, found := strings.Cut(strings.TrimSpace(err.Error()), "\n\nDid you mean this?")
		if found {
			message += " (did you mean " + strings.Join(strings.Fields(suggestions), " or ") + "?)"
		}
		err = Usage(cmd, "%s", message)
	}
	console.New(console.Options{Out: root.OutOrStdout(), Err: root.ErrOrStderr()}).Error(err)
	if errors.Is(err, ErrInterrupted) {
		return exitcode.Interrupted
	}
	return exitcode.OfError(err)
}

// Args accepts from least to most arguments, and otherwise shows the command's form.
func Args(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			given := "so few arguments"
			if len(args) > most {
				given = "so many arguments"
			}
			return Usage(cmd, "cannot run with %s: the form is %s", given, strings.TrimSuffix(cmd.UseLine(), " [flags]"))
		}
		return nil
	}
}

// PrintJSON writes v, indented.
func PrintJSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}

// Version describes the build: by stamped, which a packager sets, or else by what
// the Go tool recorded.
func Version(stamped string) string {
	if info, ok := debug.ReadBuildInfo(); ok && stamped == "" && strings.HasPrefix(info.Main.Version, "v") {
		return strings.TrimPrefix(info.Main.Version, "v")
	} else if stamped == "" {
		return "devel"
	}
	return stamped
}

// OutputFlag adds the flag -o, which the command then requires.
func OutputFlag(cmd *cobra.Command) *string {
	path := cmd.Flags().StringP("output", "o", "", "the `FILE` to write")
	_ = cmd.MarkFlagRequired("output") // it exists
	return path
}
