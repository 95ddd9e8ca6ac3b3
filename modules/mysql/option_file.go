package mysql

import (
	"slices"
	"strings"

	"krikri/modules/sdk"
)

// passwordFile returns the text of an option file that gives a program the password. Any user
// can read a command line, and the programs let every option file override the environment.
//
// The file takes the place of the usual ones and includes them first, because a password in
// ~/.my.cnf would override one in an extra file.
func (p *dbParams) passwordFile(t *sdk.Task, program string) (string, error) {
	files, err := p.optionFiles(t, program)
	var text strings.Builder
	for _, file := range files {
		if sdk.IsFile(file) {
			text.WriteString("!include " + sdk.RealPath(file) + "\n")
		}
	}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)
	text.WriteString("[client]\npassword=\"" + escape.Replace(*p.Password) + "\"\n")
	return text.String(), err
}

// optionFiles lists the option files that a program would read for the task, in its order.
func (p *dbParams) optionFiles(t *sdk.Task, program string) ([]string, error) {
	if p.RestrictConfig && sdk.IsFile(p.ConfigFile) {
		return []string{p.ConfigFile}, nil
	}
	help, err := t.Query(sdk.Command(program, "--no-defaults", "--help"))
	if err != nil {
		return nil, err
	}
	_, rest, _ := strings.Cut(help.Stdout, "following files in the given order:\n")
	listing, _, _ := strings.Cut(rest, "\n")
	var system, personal []string
	for file := range strings.FieldsSeq(listing) {
		if strings.HasPrefix(file, "~") {
			personal = append(personal, t.ExpandUser(file))
		} else {
			system = append(system, file)
		}
	}
	return slices.Concat(system, []string{p.ConfigFile}, personal), nil
}
