package mysql

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"krikri/modules/sdk"
)

type queryParams struct {
	Query       sdk.Value   `arg:"query,required" doc:"A statement, or a list of them."`
	Database    string      `arg:"login_db" doc:"The database that they run in."`
	Positional  []sdk.Value `arg:"positional_args" doc:"Values for each %s. With arguments, write %% for a percent sign."`
	Named       *sdk.Dict   `arg:"named_args" doc:"Values for each %(name)s."`
	Transaction bool        `arg:"single_transaction" default:"false" doc:"Commit all the statements or none."`
	Login
}

func queryModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "community.mysql.mysql_query", Doc: "Runs SQL statements and returns their rows. A DECIMAL or TIME comes back as text.",
		Rules: sdk.Rules{MutuallyExclusive: [][]string{{"positional_args", "named_args"}}},
	}, func(t *sdk.Task, p *queryParams) (*sdk.Result, error) {
		items := []sdk.Value{p.Query}
		switch query := p.Query.(type) {
		case sdk.String:
		case *sdk.List:
			items = query.Items()
		default:
			return nil, sdk.Failf("the query option value must be a string or list, passed %s", sdk.Repr(query))
		}
		var statements []string
		for _, item := range items {
			if _, ok := item.(sdk.String); !ok {
				return nil, sdk.Failf("the elements in query list must be strings, passed '%s'", sdk.Text(item))
			}
			statements = append(statements, sdk.Text(item))
		}
		return p.with(t, intent{database: p.Database}, func(s *server) (*sdk.Result, error) { return p.run(s, statements) })
	})
}

func (p *queryParams) run(s *server, statements []string) (*sdk.Result, error) {
	r := new(sdk.Result)
	failure := func(statement string, err error) error {
		arguments := sdk.Pick(len(p.Positional) > 0, sdk.Repr(p.Positional), "None")
		if p.Named != nil && p.Named.Len() > 0 {
			arguments = sdk.Repr(p.Named)
		}
		return sdk.Failf("Cannot execute SQL '%s' args [%s]: %s", statement, arguments, explain(err))
	}
	executed := make([]string, len(statements))
	for i, statement := range statements {
		var err error
		if executed[i], err = p.bind(s, statement); err != nil {
			return nil, failure(statement, err)
		}
	}
	if err := s.change(sdk.Pick(p.Transaction, "SET autocommit=0", "SET autocommit=1")); err != nil {
		return nil, err
	}
	results, counts, times := make([][]*sdk.Dict, len(executed)), make([]int, len(executed)), make([]float64, len(executed))
	for i, statement := range executed {
		start := time.Now()
		rows, tabular, err := s.fetch(statement)
		results[i], counts[i], times[i] = append([]*sdk.Dict{}, rows...), len(rows), float64(time.Since(start).Microseconds())/1000
		if err == nil && !tabular {
			err = s.conn.QueryRowContext(s.t, "SELECT GREATEST(ROW_COUNT(), 0)").Scan(&counts[i])
		}
		if err != nil {
			return nil, failure(statements[i], err)
		}
		begins := func(verbs ...string) bool {
			text := strings.ToUpper(strings.TrimSpace(statement))
			return slices.ContainsFunc(verbs, func(verb string) bool { return strings.HasPrefix(text, verb) })
		}
		r.Changed = r.Changed || begins("CREATE", "DROP", "ALTER", "RENAME", "TRUNCATE") || counts[i] > 0 && begins("INSERT", "UPDATE", "DELETE", "REPLACE")
	}
	r.Set("executed_queries", executed).Set("query_result", results).Set("rowcount", counts).Set("execution_time_ms", times)
	return r, s.change("COMMIT")
}

// bind puts the arguments into a statement, as literals.
func (p *queryParams) bind(s *server, statement string) (string, error) {
	if len(p.Positional) == 0 && (p.Named == nil || p.Named.Len() == 0) {
		return statement, nil
	}
	var bound strings.Builder
	unused := p.Positional
	for {
		text, rest, found := strings.Cut(statement, "%")
		bound.WriteString(text)
		switch name, after, named := strings.Cut(rest, ")s"); {
		case !found && len(unused) > 0:
			return "", errors.New("not all arguments converted during string formatting")
		case !found:
			return bound.String(), nil
		case strings.HasPrefix(rest, "%"):
			bound.WriteByte('%')
			statement = rest[1:]
		case strings.HasPrefix(rest, "s") && len(unused) == 0:
			return "", errors.New("not enough arguments for format string")
		case strings.HasPrefix(rest, "s"):
			bound.WriteString(s.literal(unused[0]))
			statement, unused = rest[1:], unused[1:]
		case named && strings.HasPrefix(name, "(") && p.Named != nil && p.Named.Has(name[1:]):
			v, _ := p.Named.Get(name[1:])
			bound.WriteString(s.literal(v))
			statement = after
		default:
			return "", fmt.Errorf("cannot find an argument for %.20q; give one, or write %%%% for a percent sign", "%"+rest)
		}
	}
}
