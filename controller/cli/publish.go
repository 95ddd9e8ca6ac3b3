package cli

import (
	"context"
	"math"
	"time"

	"github.com/spf13/cobra"

	"krikri/controller/callbacks"
	"krikri/controller/cli/connect"
	"krikri/controller/fleet/waves"
	"krikri/controller/fleet/wording"
	"krikri/controller/publish"
	"krikri/internal/terminal/command"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

func publishCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "publish PLAYBOOK...", Args: command.Args(1, math.MaxInt), RunE: runPublish,
		Short: "Make a playbook the standing state of its hosts",
		Long: "Compile a playbook, sign it and assign it to its hosts, which apply it whenever their agent runs.\n" +
			"It takes ansible-playbook's flags. A TIME is as 2030-01-31T22:00:00Z, 2030-01-31 22:00 (local), or +2h.",
	}
	flags := cmd.Flags()
	flags.String("name", "", "the `NAME` of the assignment (default the playbook's)")
	flags.Bool("wait", false, "wait for every host's first run, and print the recap")
	flags.String("waves", "", "admit hosts in waves of these `SIZES`, such as 1,10%,100%, and halt at one that fails")
	flags.Bool("once", false, "apply the release once on each host")
	flags.Duration("every", 0, "leave at least this long between a host's runs")
	flags.String("not-before", "", "start no run before this `TIME`")
	flags.String("not-after", "", "start no run after this `TIME`")
	flags.String("expires", "", "no host accepts the release after this `TIME`")
	flags.Bool("replace-inventory", false, "let a release with no inventory replace one that was made from an inventory")
	flags.Bool("replace-once", false, "replace a --once release also on hosts that have yet to run it")
	flags.StringArray("vendor", nil, "put the download at `URL[=FILE]` into the release, for tasks to use in its place")
	flags.Bool("dry-run", false, "print the notes, and which hosts' plays, variables and files would change, but publish nothing")
	addWaitForFlag(cmd)
	addCallbackFlag(cmd)
	addSigningKeyFlag(cmd)
	addPlaybookFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("once", "every")
	cmd.MarkFlagsMutuallyExclusive("wait", "dry-run")
	return cmd
}

// timeFlag reads a TIME. It is zero if the flag is not given.
func timeFlag(cmd *cobra.Command, name string, now time.Time) (time.Time, error) {
	text := textFlag(cmd, name)
	if !cmd.Flags().Changed(name) {
		return time.Time{}, nil
	}
	if span, err := time.ParseDuration(text); err == nil && text[0] == '+' {
		return now.Add(span).UTC().Truncate(time.Millisecond), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil && at.Year() > 1970 && at.Year() < 9999 {
			return at.UTC().Truncate(time.Millisecond), nil
		}
	}
	return time.Time{}, command.Usage(cmd, "cannot read --%s %q: write it as 2030-01-31T22:00:00Z, \"2030-01-31 22:00\" or +2h", name, text)
}

func publishOptions(cmd *cobra.Command) (options publish.Options, err error) {
	terms := &options.Terms
	now := time.Now()
	options.Waves = textFlag(cmd, "waves")
	terms.Once = isSet(cmd, "once")
	if terms.WaitFor, err = waitFor(cmd); err != nil {
		return options, err
	}
	terms.Every, err = cmd.Flags().GetDuration("every")
	notPositive := cmd.Flags().Changed("every") && terms.Every <= 0
	if err != nil || notPositive {
		return options, command.Usage(cmd, "cannot run --every %s: give a time such as 1h", terms.Every)
	}
	if terms.NotBefore, err = timeFlag(cmd, "not-before", now); err != nil {
		return options, err
	}
	for _, end := range []struct {
		flag string
		at   *time.Time
	}{{"not-after", &terms.NotAfter}, {"expires", &terms.Expires}} {
		if *end.at, err = timeFlag(cmd, end.flag, now); err != nil {
			return options, err
		}
		leavesTime := end.at.After(now) && end.at.After(terms.NotBefore)
		if !end.at.IsZero() && !leavesTime {
			return options, command.Usage(cmd, "cannot publish a release that no host could run: --%s must be in the future, and after --not-before", end.flag)
		}
	}
	_, _, err = waves.Split(options.Waves, 0)
	if err == nil && cmd.Flags().Changed("name") {
		err = release.CheckAssignment(textFlag(cmd, "name"))
	}
	if err != nil {
		return options, command.Usage(cmd, "%v", err)
	}
	return options, nil
}

func runPublish(cmd *cobra.Command, args []string) error {
	options, err := publishOptions(cmd)
	if err != nil {
		return err
	}
	var downloads vendored
	defer downloads.remove()
	if err := downloads.collect(cmd); err != nil {
		return err
	}
	p, content, err := compileForPublish(cmd, args, downloads.files)
	if err != nil || content == nil {
		return err
	}
	if name := textFlag(cmd, "name"); name != "" {
		content.Name = name
		content.Intent.Named = true
	}
	content.Intent.ReplaceInventory = isSet(cmd, "replace-inventory")
	content.Intent.ReplaceOnce = isSet(cmd, "replace-once")
	if isSet(cmd, "dry-run") {
		return dryRun(cmd, content)
	}
	noteUnusedPlugins(cmd, p)
	var told *callbacks.Dispatcher
	if isSet(cmd, "wait") {
		if told, err = openCallbacks(cmd.Context(), cmd, p, callbacks.Wait); err != nil {
			return err
		}
		defer told.Close()
	}
	return withController(cmd, args, true, func(ctx context.Context, c *connect.Controller, _ []string) error {
		publisher, err := publisherOf(ctx, c)
		if err != nil {
			return err
		}
		bar := command.NewProgress(cmd.ErrOrStderr(), "Uploading")
		options.Progress = bar.Update
		published, err := publisher.Publish(ctx, content, options)
		bar.Done()
		if err != nil {
			return err
		}
		return announce(cmd, c, told, published)
	})
}

func publisherOf(ctx context.Context, c *connect.Controller) (*publish.Publisher, error) {
	key, err := c.SigningKey()
	if err != nil {
		return nil, err
	}
	return publish.New(ctx, c.Client, key)
}

// announce tells what has been published, and with --wait how it went. told may be nil.
func announce(cmd *cobra.Command, c *connect.Controller, told *callbacks.Dispatcher, all ...*operator.Published) error {
	var releases []operator.Release
	for _, published := range all {
		r := published.Release
		releases = append(releases, r)
		text := count(r.Hosts, "host")
		if r.Waves > 1 {
			text += " in " + count(r.Waves, "wave")
		}
		if r.Restores != 0 {
			say(cmd, "Published release %d of %s to %s, with the content of release %d.", r.Number, wording.Title(r.Assignment, r.Mode), text, r.Restores)
		} else {
			say(cmd, "Published release %d of %s to %s.", r.Number, wording.Title(r.Assignment, r.Mode), text)
		}
		if len(published.Unenrolled) > 0 {
			say(cmd, "Not enrolled yet: %s.", someOf(published.Unenrolled))
		}
		if len(published.Withdrawn) > 0 {
			say(cmd, "In no play, and so no longer assigned %s: %s. A rollback gives it back.", wording.Title(r.Assignment, r.Mode), someOf(published.Withdrawn))
		}
		if len(published.Left) > 0 {
			say(cmd, "Not in this inventory, and still assigned %s: %s. To take it from them, use krikri-controller retire.",
				r.Assignment, someOf(published.Left))
		}
	}
	if !isSet(cmd, "wait") {
		return nil
	}
	return await(cmd, c, told, releases)
}
