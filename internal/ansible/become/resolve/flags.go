package resolve

import (
	"io"
	"strings"

	"github.com/spf13/pflag"

	"krikri/internal/ansible/become"
	"krikri/internal/diag"
)

func newFlagSet() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return flags
}

func refuseFlags(program string, words []string, cause any, known string) *diag.Error {
	return diag.Errorf(diag.Pos{}, "cannot run %s with %q, from become_flags or become_exe: %v", program, strings.Join(words, " "), cause).
		WithHelp("Of the flags of %s, Krikri has %s.", program, known)
}

func readSudoFlags(w *become.Way, words []string) *diag.Error {
	const known = "-i, -E, --preserve-env=LIST, -H, -n and -S"
	// everything stands for a --preserve-env that has no list.
	const everything = "="
	flags := newFlagSet()
	flags.BoolVarP(&w.Login, "login", "i", false, "")
	flags.BoolVarP(&w.SetHome, "set-home", "H", w.SetHome, "")
	lists := flags.StringArrayP("preserve-env", "E", nil, "")
	flags.Lookup("preserve-env").NoOptDefVal = everything
	// These concern the password, which the agent does not need.
	flags.BoolP("non-interactive", "n", false, "")
	flags.BoolP("stdin", "S", false, "")
	if err := flags.Parse(words); err != nil {
		return refuseFlags("sudo", words, err, known)
	}
	var names []string
	for _, list := range *lists {
		if list == everything {
			w.KeepAll = true
		} else {
			names = append(names, list)
		}
	}
	w.Keep = strings.Join(names, ",")
	// -H matters only where HOME would be kept.
	w.SetHome = w.SetHome && len(*lists) > 0
	switch {
	case flags.NArg() > 0:
		return refuseFlags("sudo", words, flags.Arg(0)+" is no flag", known)
	case w.Login && w.KeepAll:
		return refuseFlags("sudo", words, "sudo does not take both -i and -E", known)
	}
	return nil
}

func readSuFlags(w *become.Way, words []string) *diag.Error {
	const known = "-, -l, -s SHELL, -m and -p"
	flags := newFlagSet()
	flags.BoolVarP(&w.SuLogin, "login", "l", false, "")
	flags.BoolVarP(&w.SuKeepAll, "preserve-environment", "m", false, "")
	flags.BoolVarP(&w.SuKeepAll, "p", "p", false, "")
	flags.StringVarP(&w.SuShell, "shell", "s", "", "")
	if err := flags.Parse(words); err != nil {
		return refuseFlags("su", words, err, known)
	}
	for _, word := range flags.Args() {
		if word != "-" {
			return refuseFlags("su", words, word+" is no flag", known)
		}
		w.SuLogin = true
	}
	return nil
}

func checkDoasFlags(words []string) *diag.Error {
	for _, word := range words {
		if word != "-n" {
			return refuseFlags("doas", words, "unknown flag: "+word, "-n")
		}
	}
	return nil
}
