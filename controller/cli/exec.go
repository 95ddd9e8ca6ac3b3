package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"krikri/controller/callbacks"
	"krikri/internal/diag"
	"krikri/internal/terminal/command"
	"krikri/internal/value"
)

func execCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "exec PATTERN", Args: command.Args(1, 1), RunE: runExec,
		Short: "Run one module on some hosts, now, as ansible does",
	}
	addRunFlags(cmd)
	addLiveFlags(cmd)
	flags := cmd.Flags()
	flags.StringP("module-name", "m", "command", "the `MODULE` to run")
	flags.StringP("args", "a", "", "its `ARGUMENTS`, as key=value or JSON")
	flags.BoolP("one-line", "o", false, "print each host's result on one line")
	flags.IntP("background", "B", 0, "run it as a job of at most so many `SECONDS`")
	flags.IntP("poll", "P", 15, "look at that job every so many `SECONDS`; 0 does not wait")
	flags.Int("task-timeout", 0, "fail it after so many `SECONDS`")
	flags.String("playbook-dir", "", "the `DIR` that stands for playbook_dir")
	return cmd
}

func runExec(cmd *cobra.Command, args []string) error {
	p, err := openProject(cmd, nil, false)
	if err != nil {
		return err
	}
	defer p.Close()
	if err := p.Inventory.CheckTargets(args[0]); err != nil && p.Limit != "" {
		return err
	}
	hosts, err := p.Inventory.Hosts(args[0])
	if err != nil {
		return err
	}
	if isSet(cmd, "list-hosts") {
		p.Console.Line(strings.Join(append([]string{fmt.Sprintf("  hosts (%d):", len(hosts))}, hosts...), "\n    "))
		return nil
	}
	if len(hosts) == 0 {
		p.Console.Warn(diag.Errorf(diag.Pos{}, "No hosts matched, nothing to do"))
		return nil
	}
	task, err := execTask(cmd)
	if err != nil {
		return err
	}
	p.Settings.AllFields = true
	if err := p.CompileTask(args[0], task, textFlag(cmd, "playbook-dir")); err != nil {
		return err
	}
	result, err := runLive(cmd, p, callbacks.Exec)
	if err != nil {
		return err
	}
	return command.ExitWith(result.ExitCode)
}

func execTask(cmd *cobra.Command) (*value.Dict, error) {
	name := textFlag(cmd, "module-name")
	text := textFlag(cmd, "args")
	short := strings.TrimPrefix(name, "ansible.builtin.")
	needsText := slices.Contains([]string{"command", "shell", "raw", "script"}, short)
	if needsText && text == "" {
		return nil, diag.Errorf(diag.Pos{}, "No argument passed to %s module", name).Of(diag.Usage)
	}
	at := diag.Pos{File: "<CLI option '-a'>"}
	var args value.Value = value.Trusted(text, at)
	if parsed, err := value.ParseJSON(text); err == nil && parsed.Type() == "dict" {
		args = value.Trust(parsed, at)
	}
	task := value.NewDict().Set(name, args)
	for flag, keyword := range map[string]string{"background": "async", "poll": "poll", "task-timeout": "timeout"} {
		if seconds, _ := cmd.Flags().GetInt(flag); cmd.Flags().Changed(flag) {
			task.Set(keyword, value.Int(seconds))
		}
	}
	return task, nil
}
