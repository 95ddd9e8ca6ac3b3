package cli

import (
	"context"
	"errors"
	"math"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"krikri/controller/callbacks"
	"krikri/controller/factcache"
	"krikri/controller/gates/live"
	"krikri/controller/gates/live/prompt"
	"krikri/controller/gates/relay"
	"krikri/controller/project"
	"krikri/controller/publish/shares"
	"krikri/internal/ansible/hosts"
	"krikri/internal/terminal/command"
	"krikri/internal/terminal/keyboard"
	"krikri/protocol/play"
)

// liveCommands returns play and exec.
func liveCommands(version string) []*cobra.Command {
	play := &cobra.Command{
		Use: "play PLAYBOOK...", Args: command.Args(1, math.MaxInt), RunE: runPlay,
		Short: "Run a playbook once, now, as ansible-playbook does",
		Long: "Run a playbook with ansible-playbook's flags, output and exit codes. Enrolled hosts join when their agent\n" +
			"next calls. A host that is not enrolled, and whose connection is local, is this machine.",
	}
	addRunFlags(play)
	addSelectionFlags(play)
	addLiveFlags(play)
	commands := []*cobra.Command{play, execCommand()}
	for _, cmd := range commands {
		addCallbackFlag(cmd)
		cmd.Version = version
		cmd.SetVersionTemplate("{{.Root.Name}} version {{.Version}}\n")
		cmd.Flags().Bool("flush-cache", false, "clear the fact cache of the inventory's hosts, and do not read their last reported facts")
	}
	return commands
}

func runPlay(cmd *cobra.Command, args []string) error {
	p, err := openProject(cmd, args, false)
	if err != nil {
		return err
	}
	defer p.Close()
	if err := p.Inventory.CheckTargets(hosts.All); err != nil {
		return err
	}
	if err := p.Compile(args); err != nil {
		return err
	}
	if what, only := listing(cmd); only {
		return p.List(what)
	}
	result, err := runLive(cmd, p, callbacks.Play)
	if err != nil {
		return err
	}
	if !p.Started {
		p.Console.Error(noSuchTask(p))
	}
	return command.ExitWith(result.ExitCode)
}

// runLive runs a compiled project, up to its recap. The first interrupt stops the hosts after
// their current task, and the second at once.
func runLive(cmd *cobra.Command, p *project.Project, mode callbacks.Mode) (*live.Result, error) {
	options, err := assembleOptions(cmd)
	if err != nil {
		return nil, err
	}
	where, err := liveOptions(cmd)
	if err != nil {
		return nil, err
	}
	facts, err := openFactCache(p)
	if err != nil {
		return nil, err
	}
	if facts != nil {
		p.Settings.CachesFacts = true
		options.CachedFacts = facts.EarlierFacts
	}
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(cmd.Context()))
	defer cancel(nil)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	go func() {
		for range 2 {
			select {
			case <-signals:
			case <-ctx.Done():
				return
			}
		}
		cancel(command.ErrInterrupted)
	}()
	printer, err := openCallbacks(ctx, cmd, p, mode)
	if err != nil {
		return nil, err
	}
	defer printer.Close()
	p.Settings.ForCallbacks = printer.NeedsDetails()
	session, err := relay.Open(ctx, where)
	if err != nil {
		return nil, err
	}
	config := live.Config{Project: p, Agents: session, Builder: shares.New(p, options), Printer: printer, Facts: facts, Interrupt: cmd.Context().Done()}
	if terminal := keyboard.Open(os.Stdin, cmd.OutOrStdout()); terminal != nil {
		config.Terminal = terminal
	}
	result, err := live.Run(ctx, config)
	if errors.Is(err, prompt.ErrQuit) {
		err = command.ErrInterrupted
	}
	if closing := session.Close(); err == nil && !errors.Is(closing, context.Canceled) {
		err = closing
	}
	if err != nil {
		return nil, err
	}
	printer.EndPlaybook(result.Stats, result.Totals)
	return result, nil
}

// openFactCache returns the project's fact cache, or nil if it keeps none.
func openFactCache(p *project.Project) (*factcache.Cache, error) {
	facts, err := factcache.Open(p.Config, p.Console.Warn)
	if err != nil || facts == nil || !p.FlushCache {
		return facts, err
	}
	return facts, facts.Flush(append([]string{play.Localhost}, p.Inventory.Graph().Names()...))
}
