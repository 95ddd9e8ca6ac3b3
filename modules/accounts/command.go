package accounts

import (
	"fmt"
	"slices"
	"strings"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

// options is the arguments of a shadow tool, as they are gathered.
type options []string

func (o *options) addIf(condition bool, words ...string) {
	if condition {
		*o = append(*o, words...)
	}
}

// addSet adds an option with its value, which follows prefix, if that is set.
func addSet[T any](o *options, option, prefix string, v *T) {
	if v != nil {
		*o = append(*o, option, prefix+fmt.Sprint(*v))
	}
}

// change runs a tool on an account, unless in check mode. With local it runs
// libuser's tool of that name, which leaves directory services alone.
func change(t *sdk.Task, local bool, tool string, o options, name string) (*sdk.Output, error) {
	return changeThen(t, local, tool, o, name, nil)
}

// changeThen is change for a tool whose work is half done without a second command, which may be
// nil. Both run as one program, so that no stop or kill comes between them.
func changeThen(t *sdk.Task, local bool, tool string, o options, name string, second *sdk.Cmd) (*sdk.Output, error) {
	path, err := t.FindProgram(sdk.Pick(local, "l", "") + tool)
	if err != nil || t.Check {
		return new(sdk.Output), err
	}
	c := sdk.Cmd{Argv: slices.Concat([]string{path}, o, []string{"--", name}), Transaction: true}
	if second != nil {
		c.Argv = append([]string{"/bin/sh", "-c", `"$@" </dev/null && exec ` + sdk.JoinWords(second.Argv...), "sh"}, c.Argv...)
		c.Stdin = second.Stdin
	}
	return t.Exec(c)
}

// rowsOf returns the fields of each line of a file such as /etc/group.
func rowsOf(path string) [][]string {
	var rows [][]string
	for line := range strings.Lines(machine.Root("").Read(path)) {
		rows = append(rows, strings.Split(strings.TrimSpace(line), ":"))
	}
	return rows
}

func rowOf(path, name string) []string {
	for _, row := range rowsOf(path) {
		if row[0] == name {
			return row
		}
	}
	return nil
}
