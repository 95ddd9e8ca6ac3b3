package mysql

import (
	"strconv"
	"strings"

	"krikri/modules/sdk"
)

type variablesParams struct {
	Name  string  `arg:"variable,required" doc:"The variable."`
	Value *string `arg:"value" doc:"Its new value. With none, msg gives the present one."`
	Mode  string  `arg:"mode" default:"global" choices:"global,persist,persist_only" doc:"Set it now, now and for later starts, or only for those. The last two need MySQL 8."`
	Login
}

func variablesModule() *sdk.Module {
	return sdk.New(sdk.Spec{Name: "community.mysql.mysql_variables", Doc: "Reads or sets a server's global variable. It is tested against MariaDB only."},
		func(t *sdk.Task, p *variablesParams) (*sdk.Result, error) {
			if p.Name == "" || strings.Trim(strings.ToLower(p.Name), "abcdefghijklmnopqrstuvwxyz0123456789_.") != "" {
				return nil, sdk.Failf("invalid variable name \"%s\"", p.Name)
			}
			return p.with(t, intent{}, p.run)
		})
}

// setting returns a variable's value as SQL: a number bare, and anything else in quotes.
func (s *server) setting(text string) string {
	if _, err := strconv.ParseFloat(text, 64); err == nil && strings.Trim(text, "-.0123456789") == "" {
		return text
	}
	return s.quote(text)
}

// sameSetting reports whether a value that the server shows is the wanted one, in any spelling.
func sameSetting(shown, want string) bool {
	switch want := strings.ToUpper(want); shown {
	case "ON":
		return want == "ON" || want == "1" || want == "TRUE"
	case "OFF":
		return want == "OFF" || want == "0" || want == "FALSE"
	}
	a, errA := strconv.ParseFloat(shown, 64)
	b, errB := strconv.ParseFloat(want, 64)
	return shown == want || errA == nil && errB == nil && a == b && strings.Contains(shown+want, ".")
}

func (p *variablesParams) run(s *server) (*sdk.Result, error) {
	rows, err := s.query("SHOW GLOBAL VARIABLES WHERE Variable_name = " + s.quote(p.Name))
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, sdk.Failf("Variable not available \"%s\"", p.Name)
	}
	current := field(rows[0], "Value")
	if p.Value == nil {
		return new(sdk.Result).Set("msg", current), nil
	}
	settled := p.Mode == "persist_only" || sameSetting(current, *p.Value)
	if p.Mode != "global" {
		if s.mariaDB {
			return nil, sdk.Failf("cannot use mode=%s, which MariaDB lacks; set %q in an option file", p.Mode, p.Name)
		}
		kept, err := s.column("SELECT VARIABLE_VALUE FROM performance_schema.persisted_variables WHERE VARIABLE_NAME = " + s.quote(p.Name))
		if err != nil {
			return nil, err
		}
		settled = settled && len(kept) > 0 && sameSetting(kept[0], *p.Value)
	}
	if settled {
		return new(sdk.Result).Set("msg", "Variable is already set to requested value."), nil
	}
	value := s.setting(*p.Value)
	if (current == "ON" || current == "OFF") && (*p.Value == "True" || *p.Value == "False") {
		value = sdk.Pick(*p.Value == "True", "'ON'", "'OFF'")
	}
	statement := "SET " + strings.ToUpper(p.Mode) + " " + strings.ReplaceAll(identifier(p.Name), ".", "`.`") + " = " + value
	return sdk.Changed(true).Msgf("Variable change succeeded prev_value=%s", current).Set("queries", []string{statement}), s.change(statement)
}
