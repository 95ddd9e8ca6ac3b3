package accounts

import (
	"slices"
	"strings"

	"krikri/modules/sdk"
)

type getentParams struct {
	Database string  `arg:"database,required" doc:"The database, such as passwd, group or hosts."`
	Key      *string `arg:"key" doc:"The entry to get; by default all."`
	Service  *string `arg:"service" doc:"The one name service to ask, such as files."`
	Split    *string `arg:"split" doc:"What separates the fields; by default a colon for accounts and blanks otherwise."`
	FailKey  bool    `arg:"fail_key" default:"true" doc:"Whether a missing key fails the task."`
}

func getentModule() *sdk.Module {
	return sdk.New(sdk.Spec{Name: "ansible.builtin.getent", Doc: "Turns entries of a name service database into facts.", Check: true}, getent)
}

func getent(t *sdk.Task, p *getentParams) (*sdk.Result, error) {
	program, err := t.FindProgram("getent")
	if err != nil {
		return nil, err
	}
	argv := options{program}
	addSet(&argv, "-s", "", p.Service)
	argv = append(argv, p.Database)
	addSet(&argv, "--", "", p.Key)
	out, err := t.Query(sdk.Command(argv...))
	if err != nil {
		return nil, err
	}
	const missing = "One or more supplied key could not be found in the database."
	entries := sdk.NewDict()
	result := sdk.Changed(false).Set("ansible_facts", sdk.DictOf("getent_"+p.Database, entries))
	switch {
	case out.RC == 2 && !p.FailKey:
		entries.Set(sdk.Or(p.Key, ""), sdk.None)
		return result.Msgf(missing), nil
	case out.RC > 0 && out.RC <= 3:
		return nil, sdk.Failf("%s", []string{"Missing arguments, or database unknown.", missing, "Enumeration not supported on this database."}[out.RC-1])
	case out.RC != 0:
		return nil, sdk.Failf("Unexpected failure!")
	}
	separator := sdk.Or(p.Split, sdk.Pick(slices.Contains([]string{"passwd", "shadow", "group", "gshadow"}, p.Database), ":", ""))
	rows := map[string][][]string{}
	for line := range strings.Lines(out.Stdout) {
		fields := sdk.Pick(separator == "", strings.Fields(line), strings.Split(strings.TrimSuffix(line, "\n"), separator))
		if len(fields) > 0 {
			rows[fields[0]] = append(rows[fields[0]], fields[1:])
			entries.Set(fields[0], sdk.ValueOf(sdk.Pick[any](len(rows[fields[0]]) > 1, rows[fields[0]], fields[1:])))
		}
	}
	return result, nil
}
