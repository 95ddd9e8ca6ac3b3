package cli

import (
	"context"
	"errors"
	"math"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"krikri/controller/gates/live"
	"krikri/controller/gates/live/prompt"
	"krikri/controller/gates/relay"
	"krikri/controller/project"
	"krikri/controller/publish/shares"
	"krikri/internal/ansible/hosts"
	"krikri/internal/terminal/command"
	"krikri/internal/terminal/keyboard"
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
		cmd.Version = version
		cmd.SetVersionTemplate("{{.Root.Name}} version {{.Version}}\n")
		cmd.Flags().Bool("flush-cache", false, "do not read the last reported facts of the hosts that --limit leaves out")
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
	result, err := runLive(cmd, p, p.Console)
	if err != nil {
		return err
	}
	p.Console.EndPlaybook(result.Stats, result.Totals)
	if !p.Started {
		p.Console.Error(noSuchTask(p))
	}
	return command.ExitWith(result.ExitCode)
}

// runLive runs a compiled project. The first interrupt stops the hosts after
// their current task, and the second at once.
func runLive(cmd *cobra.Command, p *project.Project, printer live.Printer) (*live.Result, error) {
	options, err := assembleOptions(cmd)
	if err != nil {
		return nil, err
	}
	where, err := liveOptions(cmd)
	if err != nil {
		return nil, err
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
	session, err := relay.Open(ctx, where)
	if err != nil {
		return nil, err
	}
	config := live.Config{Project: p, Agents: session, Builder: shares.New(p, options), Printer: printer, Interrupt: cmd.Context().Done()}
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
	return result, err
}
