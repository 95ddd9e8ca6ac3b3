// Package vaultcli is the vault command, which does what ansible-vault does. It needs no
// state folder and no server.
//
// A command that changes several files first makes the new content of all, then writes each
// beside its place, and only then replaces any. An edit keeps its plain text in a folder of
// package scratch.
package vaultcli

import (
	"math"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"krikri/internal/terminal/command"
)

// flags holds the options of all the subcommands.
type flags struct {
	ids, passwordFiles     []string
	ask                    bool
	verbosity              int
	encryptID              string
	output                 string
	newID, newPasswordFile string
	skipTTYCheck           bool
	names                  []string
	stdinName              string
	prompt, showInput      bool
}

// New returns the vault command.
func New() *cobra.Command {
	f := new(flags)
	oneOrMore := command.Args(1, math.MaxInt)

	create := f.command("create FILE", "Write a new vaulted file in your editor", command.Args(1, 1), (*session).create)
	create.Flags().BoolVar(&f.skipTTYCheck, "skip-tty-check", false, "start the editor even if the output is no terminal")

	edit := f.command("edit FILE...", "Change vaulted files in your editor", oneOrMore, (*session).edit)
	view := f.command("view FILE...", "Show vaulted files, in your pager on a terminal", oneOrMore, (*session).view)
	encrypt := f.command("encrypt [FILE...]", "Encrypt files, or standard input", cobra.ArbitraryArgs, (*session).encrypt)
	decrypt := f.command("decrypt [FILE...]", "Decrypt files, or standard input", cobra.ArbitraryArgs, (*session).decrypt)

	text := f.command("encrypt_string [TEXT...]", "Encrypt values, or standard input, to paste into YAML", cobra.ArbitraryArgs, (*session).encryptStrings)
	text.Flags().StringArrayVarP(&f.names, "name", "n", nil, "the variable's `NAME`; repeat it for each TEXT")
	text.Flags().StringVar(&f.stdinName, "stdin-name", "", "read a value from standard input, for the variable of this `NAME`")
	text.Flags().BoolVarP(&f.prompt, "prompt", "p", false, "ask for a value, which keeps it out of your shell's history")
	text.Flags().BoolVar(&f.showInput, "show-input", false, "with --prompt, show the value as it is typed")

	rekey := f.command("rekey FILE...", "Give vaulted files another password", oneOrMore, (*session).rekey)
	rekey.Flags().StringVar(&f.newID, "new-vault-id", "", "the new password's `[LABEL@]SOURCE`")
	rekey.Flags().StringVar(&f.newPasswordFile, "new-vault-password-file", "", "a `FILE` or script that gives the new password")
	rekey.MarkFlagsMutuallyExclusive("new-vault-id", "new-vault-password-file")

	for _, cmd := range []*cobra.Command{create, edit, encrypt, text, rekey} {
		cmd.Flags().StringVar(&f.encryptID, "encrypt-vault-id", "", "encrypt with the password that has this `LABEL`")
	}
	for _, cmd := range []*cobra.Command{encrypt, decrypt, text} {
		cmd.Flags().StringVar(&f.output, "output", "", "write to this `FILE`, or with - to standard output")
	}

	vault := &cobra.Command{
		Use: "vault", Short: "Encrypt, edit and read secrets, as ansible-vault does", Args: cobra.NoArgs,
		Long: "Encrypt, edit and read secrets, as ansible-vault does. Passwords come from the flags and from ansible.cfg;\n" +
			"with none there, the command asks for one. It needs no state folder and no server.",
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	vault.AddCommand(create, edit, view, encrypt, decrypt, text, rekey)
	return vault
}

// command returns a subcommand with the flags that all have.
func (f *flags) command(use, short string, args cobra.PositionalArgs, run func(*session, []string) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: args}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, stop := catchSignals(cmd.Context())
		defer stop()
		s, err := openSession(ctx, cmd, f)
		if err != nil {
			return err
		}
		return run(s, args)
	}
	set := cmd.Flags()
	set.StringArrayVar(&f.ids, "vault-id", nil, "a vault password's `[LABEL@]SOURCE`: a file, a script or prompt")
	set.StringArrayVar(&f.passwordFiles, "vault-password-file", nil, "a `FILE` or script that gives a vault password")
	set.BoolVarP(&f.ask, "ask-vault-password", "J", false, "ask for a vault password")
	set.CountVarP(&f.verbosity, "verbose", "v", "say which ansible.cfg is used")
	set.SetNormalizeFunc(usualSpelling)
	cmd.MarkFlagsMutuallyExclusive("ask-vault-password", "vault-password-file")
	return cmd
}

func usualSpelling(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	switch name {
	case "vault-pass-file":
		return "vault-password-file"
	case "ask-vault-pass":
		return "ask-vault-password"
	}
	return pflag.NormalizedName(name)
}
