//go:build ignore

// Manuals writes each program's manual page and shell completions, from its
// commands, under DIR/PROGRAM.
package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	agent "krikri/agent/cli"
	"krikri/agent/cycle"
	controller "krikri/controller/cli"
)

func main() {
	for _, root := range []*cobra.Command{agent.New(cycle.Runner{}, ""), controller.New("")} {
		name := root.Name()
		for path, generate := range map[string]func(io.Writer) error{
			"man/man1/" + name + ".1.gz":                  func(w io.Writer) error { return manual(w, root) },
			"bash-completion/completions/" + name:         func(w io.Writer) error { return root.GenBashCompletionV2(w, true) },
			"zsh/vendor-completions/_" + name:             root.GenZshCompletion,
			"fish/vendor_completions.d/" + name + ".fish": func(w io.Writer) error { return root.GenFishCompletion(w, true) },
		} {
			var text bytes.Buffer
			path = filepath.Join(os.Args[1], name, path)
			if err := errors.Join(generate(&text), os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, text.Bytes(), 0o644)); err != nil {
				log.Fatal(err)
			}
		}
	}
}

func roff(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "\n", "\n\\&").Replace(text)
}

func manual(w io.Writer, root *cobra.Command) error {
	page := gzip.NewWriter(w)
	fmt.Fprintf(page, ".TH %s 1 \"\" Krikri\n.SH NAME\n%s \\- %s\n.SH OPTIONS\n", strings.ToUpper(root.Name()), root.Name(), root.Short)
	// The default folder depends on who asks, and a package's is the system's.
	root.Flag("state-dir").DefValue = "/var/lib/" + root.Name()
	options(page, root.PersistentFlags())
	fmt.Fprintln(page, ".SH COMMANDS")
	commands(page, root)
	return page.Close()
}

func commands(page io.Writer, parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if !cmd.IsAvailableCommand() {
			continue
		}
		text := cmd.Long
		if text == "" {
			text = cmd.Short + "."
		}
		fmt.Fprintf(page, ".SS %s\n%s\n", roff(parent.CommandPath()+" "+cmd.Use), roff(text))
		options(page, cmd.LocalNonPersistentFlags())
		commands(page, cmd)
	}
}

func options(page io.Writer, flags *pflag.FlagSet) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		argument, usage := pflag.UnquoteUsage(flag)
		form := "--" + flag.Name
		if flag.Shorthand != "" {
			form = "-" + flag.Shorthand + ", " + form
		}
		if flag.NoOptDefVal == "" {
			form += " " + strings.ToUpper(argument)
		}
		if !strings.Contains(" false 0 0s []  ", " "+flag.DefValue+" ") {
			usage += " (default " + flag.DefValue + ")"
		}
		fmt.Fprintf(page, ".TP\n.B %s\n%s\n", roff(form), roff(usage))
	})
}
