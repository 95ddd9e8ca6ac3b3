package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"krikri/controller/cli/connect"
	"krikri/controller/project"
	"krikri/controller/publish"
	"krikri/controller/publish/shares"
	"krikri/internal/diag"
	"krikri/internal/py/ospath"
	"krikri/internal/terminal/command"
	"krikri/protocol/api"
	"krikri/protocol/operator"
)

// addRunFlags adds the flags that ansible and ansible-playbook share.
func addRunFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayP("inventory", "i", nil, "an inventory `SOURCE`: a file, a folder, or hosts with commas")
	flags.StringP("limit", "l", "", "only the hosts that this `PATTERN` also matches")
	flags.StringArrayP("extra-vars", "e", nil, "`VARIABLES` as key=value, YAML, JSON or @FILE")
	flags.BoolP("check", "C", false, "change nothing, and predict what would change")
	flags.BoolP("diff", "D", false, "show the differences in files")
	flags.CountP("verbose", "v", "show more; repeat it for more still")
	flags.IntP("forks", "f", 0, "let at most `N` hosts run a task at once (default all)")
	flags.StringP("connection", "c", "", "the `KIND` of connection; with local, a host that is not enrolled is this machine")
	flags.StringP("user", "u", "", "run tasks as this `USER`, as a login would")
	flags.BoolP("become", "b", false, "run tasks as --become-user")
	flags.String("become-user", "", "the `USER` to become (default root)")
	flags.String("become-method", "", "change user as this `METHOD` does: sudo, su, sudosu or doas (default sudo)")
	flags.StringArrayP("module-path", "M", nil, "more `FOLDERS` of modules, with colons")
	flags.StringArray("vault-id", nil, "a vault password's `[LABEL@]SOURCE`")
	flags.StringArray("vault-password-file", nil, "a `FILE` or script that gives a vault password")
	flags.BoolP("ask-vault-password", "J", false, "ask for a vault password")
	flags.Bool("list-hosts", false, "list the hosts, and run nothing")
	flags.StringArray("env", nil, "send this machine's variable `NAME` to the hosts that may read it, for an env lookup that acts there or computes its name")
	flags.StringArray("share", nil, "send the secret variable `NAME`, which may be a glob, to every host that has it, for tasks that compute its name")
	flags.StringArray("include", nil, "send the files that this `GLOB` matches to every host too")
	flags.Duration("deadline", 0, "fail a host's run after this long; rescue and always still run (default 6h for a standing state)")
	// No host is logged in to, so these have nothing to act on.
	for _, name := range []string{"private-key", "key-file", "ssh-common-args", "ssh-extra-args", "sftp-extra-args", "scp-extra-args"} {
		flags.String(name, "", "")
		_ = flags.MarkHidden(name)
	}
	flags.StringP("timeout", "T", "", "")
	_ = flags.MarkHidden("timeout")
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		switch name {
		case "inventory-file":
			name = "inventory"
		case "vault-pass-file":
			name = "vault-password-file"
		case "ask-vault-pass":
			name = "ask-vault-password"
		}
		return pflag.NormalizedName(name)
	})
}

// addSelectionFlags adds the flags that only ansible-playbook has.
func addSelectionFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayP("tags", "t", nil, "only the tasks with these `TAGS`")
	flags.StringArray("skip-tags", nil, "not the tasks with these `TAGS`")
	flags.String("start-at-task", "", "skip all before the task of this `NAME`")
	flags.Bool("force-handlers", false, "run notified handlers also on a host that has failed")
	flags.Bool("syntax-check", false, "read the playbook, and run nothing")
	flags.Bool("list-tasks", false, "list the tasks, and run nothing")
	flags.Bool("list-tags", false, "list the tags, and run nothing")
}

// addPlaybookFlags adds ansible-playbook's flags to publish.
func addPlaybookFlags(cmd *cobra.Command) {
	addRunFlags(cmd)
	addSelectionFlags(cmd)
	cmd.Flags().String("localhost", "", "what localhost means: each, or the `HOST` that stands for the control machine")
	cmd.Flags().Bool("flush-cache", false, "have inventory plugins ask anew, and not use their cache")
	cmd.Flags().Bool("create-passwords", false, "make the password lookup's missing files in the project")
}

func listing(cmd *cobra.Command) (what project.Listing, only bool) {
	what = project.Listing{Hosts: isSet(cmd, "list-hosts"), Tasks: isSet(cmd, "list-tasks"), Tags: isSet(cmd, "list-tags")}
	return what, what != project.Listing{} || isSet(cmd, "syntax-check")
}

// openProject opens the project whose playbooks are to be compiled. The caller closes it.
func openProject(cmd *cobra.Command, playbooks []string, strict bool) (*project.Project, error) {
	flags := project.Flags{
		Inventory: listFlag(cmd, "inventory"), Extra: listFlag(cmd, "extra-vars"), Tags: listFlag(cmd, "tags"), SkipTags: listFlag(cmd, "skip-tags"),
		Limit: textFlag(cmd, "limit"), StartAt: textFlag(cmd, "start-at-task"),
		Check: isSet(cmd, "check"), Diff: isSet(cmd, "diff"), ForceHandlers: isSet(cmd, "force-handlers"),
		Connection: textFlag(cmd, "connection"), User: textFlag(cmd, "user"), ModulePath: listFlag(cmd, "module-path"),
		Become: isSet(cmd, "become"), BecomeUser: textFlag(cmd, "become-user"), BecomeMethod: textFlag(cmd, "become-method"),
		VaultIDs: listFlag(cmd, "vault-id"), VaultPasswordFiles: listFlag(cmd, "vault-password-file"), AskVaultPassword: isSet(cmd, "ask-vault-password"),
		FlushCache: isSet(cmd, "flush-cache"), Strict: strict,
	}
	flags.PlaybookDirs = playbookDirs(cmd, playbooks)
	flags.Verbosity, _ = cmd.Flags().GetCount("verbose")
	_, flags.NoPrompts = listing(cmd)
	flags.Forks, _ = cmd.Flags().GetInt("forks")
	if cmd.Flags().Changed("forks") && flags.Forks < 1 {
		return nil, command.Usage(cmd, "The number of processes (--forks) must be >= 1")
	}
	return project.Open(flags, cmd.OutOrStdout(), cmd.ErrOrStderr())
}

// playbookDirs returns the folders of some playbooks, or the one that --playbook-dir names.
func playbookDirs(cmd *cobra.Command, playbooks []string) (dirs []string) {
	if dir := textFlag(cmd, "playbook-dir"); dir != "" {
		dirs = append(dirs, dir)
	}
	for _, playbook := range playbooks {
		dirs = append(dirs, filepath.Dir(playbook))
	}
	for i, dir := range dirs {
		dirs[i], _ = ospath.Abs(dir) // opening the project reports a working folder that is gone
	}
	return dirs
}

func assembleOptions(cmd *cobra.Command) (shares.Options, error) {
	options := shares.Options{Localhost: textFlag(cmd, "localhost"), Include: listFlag(cmd, "include"), Env: map[string]string{},
		CreatePasswords: isSet(cmd, "create-passwords"), DryRun: isSet(cmd, "dry-run"), Once: isSet(cmd, "once")}
	options.Share = listFlag(cmd, "share")
	options.Every = cmd.Flags().Changed("every")
	options.Deadline, _ = cmd.Flags().GetDuration("deadline")
	if options.Deadline < 0 {
		return options, command.Usage(cmd, "cannot use --deadline %s: give a time such as 30m", options.Deadline)
	}
	for _, name := range listFlag(cmd, "env") {
		text, ok := os.LookupEnv(name)
		if !ok {
			return options, command.Usage(cmd, "cannot send --env %s: that variable is not set", name)
		}
		options.Env[name] = text
	}
	return options, nil
}

func noSuchTask(p *project.Project) *diag.Error {
	return diag.Errorf(diag.Pos{}, "No matching task \"%s\" found. Note: --start-at-task can only follow static includes.", p.StartAt)
}

// configuredTags names a setting that selects a part of the playbook by its tags, or returns "".
func configuredTags(p *project.Project) string {
	describe := func(tags []string, variable, key string) string {
		source := fmt.Sprintf("%s under [tags] in %s", key, p.Config.File)
		if _, isSet := os.LookupEnv(variable); isSet {
			source = variable
		}
		return fmt.Sprintf("the tags %q of %s", strings.Join(tags, ","), source)
	}
	selection := p.Settings.Selection
	switch {
	case len(selection.Run) > 0 && !slices.Equal(selection.Run, []string{"all"}):
		return describe(selection.Run, "ANSIBLE_RUN_TAGS", "run")
	case len(selection.Skip) > 0 && !slices.Equal(selection.Skip, []string{"never"}):
		return describe(selection.Skip, "ANSIBLE_SKIP_TAGS", "skip")
	}
	return ""
}

// compileForPublish compiles the playbooks in args, and prints the notes on them.
// It returns no content if only a listing was asked for. The caller applies --name.
func compileForPublish(cmd *cobra.Command, args []string, vendored map[string]string) (*project.Project, *publish.Content, error) {
	what, onlyList := listing(cmd)
	for _, name := range []string{"tags", "skip-tags", "start-at-task"} {
		if cmd.Flags().Changed(name) && !cmd.Flags().Changed("name") && !onlyList {
			return nil, nil, command.Usage(cmd, "cannot publish with --%s under the playbook's own name, since a part would replace the whole: give it a --name", name)
		}
	}
	options, err := assembleOptions(cmd)
	if err != nil {
		return nil, nil, err
	}
	p, err := openProject(cmd, args, true)
	if err != nil {
		return nil, nil, err
	}
	defer p.Close()
	if source := configuredTags(p); source != "" && !cmd.Flags().Changed("name") && !onlyList {
		return nil, nil, command.Usage(cmd, "cannot publish with %s under the playbook's own name, since a part would replace the whole: give it a --name", source)
	}
	printWarnings := gatherWarnings(p)
	defer printWarnings()
	if err := p.Compile(args); err != nil {
		return nil, nil, err
	}
	if onlyList {
		return nil, nil, p.List(what)
	}
	if !p.Started {
		return nil, nil, noSuchTask(p)
	}
	if cmd.Flags().Changed("forks") {
		warn(cmd, "--forks has no effect on a standing state, where each host runs by itself. Use serial, throttle or --waves.")
	}
	options.Vendored = vendored
	options.Platforms = func() map[string]map[string]string { return reportedPlatforms(cmd) }
	options.Name = textFlag(cmd, "name")
	options.CopiesOf = func(host string) (*api.Copies, error) { return reportedCopies(cmd, host) }
	bar := command.NewProgress(cmd.ErrOrStderr(), "Answering lookups")
	options.Progress = bar.Count
	builder := shares.New(p, options)
	content, err := builder.Standing(cmd.Context())
	bar.Done()
	printWarnings()
	printNotes(p, &builder.Notes)
	return p, content, err
}

// reportedCopies asks the controller where a host keeps its copies of projects. It returns nil if the host has not told.
func reportedCopies(cmd *cobra.Command, name string) (copies *api.Copies, err error) {
	err = withController(cmd, nil, false, func(ctx context.Context, c *connect.Controller, _ []string) error {
		list, err := c.Hosts(ctx, operator.HostQuery{Pattern: name, Copies: true})
		if api.CodeOf(err) == api.NotFound {
			return nil
		}
		for _, host := range list.Hosts {
			if host.Name == name {
				copies = host.Copies
			}
		}
		return err
	})
	return copies, err
}
