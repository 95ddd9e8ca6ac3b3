package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	driver "github.com/go-sql-driver/mysql"

	"krikri/modules/sdk"
)

// server is one connection.
type server struct {
	t           *sdk.Task
	pool        *sql.DB
	conn        *sql.Conn
	mariaDB     bool
	backslashes bool // a backslash escapes in a string
	implicit    bool // it is logged in as root, with no password
}

// with runs work on a new connection. Closing that rolls back an open transaction.
func (l *Login) with(t *sdk.Task, in intent, work func(*server) (*sdk.Result, error)) (*sdk.Result, error) {
	s := &server{t: t}
	config, err := l.config(t, in)
	if err == nil && in.rootFirst {
		root := config.Clone()
		root.User, root.Passwd = "root", ""
		s.implicit = s.open(root) == nil
	}
	if err == nil && !s.implicit {
		err = s.open(config)
	}
	if err != nil {
		return nil, sdk.Failf("unable to connect to database, check login_user and login_password are correct or %s has the credentials. "+
			"Exception message: %s", l.ConfigFile, explain(err))
	}
	defer s.pool.Close()
	defer s.conn.Close()
	var version, mode string
	if err := s.conn.QueryRowContext(t, "SELECT VERSION(), @@sql_mode").Scan(&version, &mode); err != nil {
		return nil, sdk.Failf("%s", explain(err))
	}
	s.mariaDB, s.backslashes = strings.Contains(version, "MariaDB"), !strings.Contains(mode, "NO_BACKSLASH_ESCAPES")
	if in.noBinlog {
		if _, err := s.query("SET SQL_LOG_BIN=0"); err != nil {
			return nil, err
		}
	}
	return work(s)
}

func (s *server) open(config *driver.Config) error {
	connector, err := driver.NewConnector(config)
	if err != nil {
		return err
	}
	var ctx context.Context = s.t
	if config.Timeout > 0 { // the driver's own limit leaves out the handshake
		limited, cancel := context.WithTimeout(ctx, config.Timeout)
		defer cancel()
		ctx = limited
	}
	s.pool = sql.OpenDB(connector)
	if s.conn, err = s.pool.Conn(ctx); err != nil {
		s.pool.Close()
	}
	return err
}

// explain words a server's error as Ansible shows it: (1045, "Access denied").
func explain(err error) string {
	if refusal, ok := errors.AsType[*driver.MySQLError](err); ok {
		return fmt.Sprintf("(%d, %s)", refusal.Number, sdk.Repr(refusal.Message))
	}
	return err.Error()
}

// query runs a statement that changes no data, and returns its rows. Its error is a failure in the server's words.
func (s *server) query(statement string) ([]*sdk.Dict, error) {
	found, _, err := s.fetch(statement)
	if err != nil {
		return nil, sdk.Failf("%s", explain(err))
	}
	return found, nil
}

// column is query for the text of each row's first field.
func (s *server) column(statement string) (texts []string, err error) {
	found, err := s.query(statement)
	for _, row := range found {
		texts = append(texts, sdk.Text(row.Values()[0]))
	}
	return texts, err
}

// change runs a statement, except in check mode.
func (s *server) change(statement string) error {
	return s.t.Change(func() error {
		_, err := s.query(statement)
		return err
	})
}

// fetch also reports whether the statement is of a kind that has rows.
func (s *server) fetch(statement string) (found []*sdk.Dict, tabular bool, err error) {
	rows, err := s.conn.QueryContext(s.t, statement)
	if err != nil {
		return nil, false, err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return nil, false, err
	}
	cells, targets := make([]any, len(columns)), make([]any, len(columns))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, false, err
		}
		row := sdk.NewDict()
		for i, column := range columns {
			row.Set(column.Name(), cellValue(cells[i], column.DatabaseTypeName()))
		}
		found = append(found, row)
	}
	return found, len(columns) > 0, rows.Err()
}

func cellValue(cell any, kind string) sdk.Value {
	switch cell := cell.(type) {
	case nil:
		return sdk.None
	case []byte:
		if kind == "DATETIME" || kind == "TIMESTAMP" {
			return sdk.Str(strings.Replace(string(cell), " ", "T", 1))
		}
		return sdk.Str(string(cell))
	case float32, uint64:
		if number, err := sdk.ParseJSON(fmt.Append(nil, cell)); err == nil {
			return number
		}
	}
	return sdk.ValueOf(cell)
}

// field returns a row's field as text, whatever the case of its name; NULL is empty.
func field(row *sdk.Dict, name string) string {
	for key, v := range row.Named() {
		if strings.EqualFold(key, name) && v != sdk.None {
			return sdk.Text(v)
		}
	}
	return ""
}

func identifier(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func (s *server) quote(text string) string {
	if !s.backslashes {
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`, `"`, `\"`, "\x00", `\0`, "\n", `\n`, "\r", `\r`, "\x1a", `\Z`).Replace(text) + "'"
}

func (s *server) literal(v sdk.Value) string {
	switch v := v.(type) {
	case sdk.Bool:
		return sdk.Pick(bool(v), "1", "0")
	case sdk.Int, sdk.Float:
		return sdk.Text(v)
	case *sdk.List:
		var items []string
		for _, item := range v.Items() {
			items = append(items, s.literal(item))
		}
		return "(" + strings.Join(items, ",") + ")"
	}
	if v == nil || v == sdk.None {
		return "NULL"
	}
	return s.quote(sdk.Text(v))
}
