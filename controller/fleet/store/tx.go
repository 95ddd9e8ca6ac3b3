package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// connection keeps each statement that it has prepared.
type connection struct {
	conn       *sql.Conn
	dialect    *dialect
	statements map[string]*sql.Stmt
	// checkedAt is when a PostgreSQL server was last asked whether it takes writes.
	checkedAt time.Time
}

func (c *connection) close() {
	if c.conn == nil {
		return
	}
	for _, statement := range c.statements {
		statement.Close()
	}
	c.conn.Close()
	*c = connection{}
}

// run runs a statement whether or not an earlier one has failed.
func (c *connection) run(statement string) error {
	tx := Tx{connection: c}
	tx.exec(statement)
	return tx.err
}

// Tx is one transaction. After a statement fails, the later ones do nothing and
// give zero values; Read or Write then rolls back and returns that first error.
// So nothing read from a Tx is acted on outside it until they have returned.
type Tx struct {
	*connection
	err  error
	undo []func()
}

func (t *Tx) prepare(query string) *sql.Stmt {
	if t.err != nil {
		return nil
	}
	statement := t.statements[query]
	if statement == nil {
		statement, t.err = t.conn.PrepareContext(context.Background(), query)
		if t.err == nil {
			t.statements[query] = statement
		}
	}
	return statement
}

func (t *Tx) script(text string) {
	if t.err == nil {
		_, t.err = t.conn.ExecContext(context.Background(), text)
	}
}

// exec returns how many rows the statement changed.
func (t *Tx) exec(query string, args ...any) int64 {
	statement := t.prepare(query)
	if statement == nil {
		return 0
	}
	result, err := statement.Exec(plain(args)...)
	if err != nil {
		t.err = err
		return 0
	}
	n, _ := result.RowsAffected()
	return n
}

type args = []any

// plain turns arguments into the types that both drivers take alike. PostgreSQL
// refuses text that is not UTF-8, or has a NUL.
func plain(given args) args {
	values := make(args, len(given))
	for i, arg := range given {
		value, err := driver.DefaultParameterConverter.ConvertValue(arg)
		text, isText := value.(string)
		unfit := !utf8.ValidString(text) || strings.Contains(text, "\x00")
		if isText && unfit {
			value = strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
		} else if err != nil {
			value = arg // for the driver to refuse
		}
		values[i] = value
	}
	return values
}

// placeholders returns "$first, ..." for n arguments.
func placeholders(first, n int) string {
	marks := make([]string, n)
	for i := range marks {
		marks[i] = "$" + strconv.Itoa(first+i)
	}
	return strings.Join(marks, ", ")
}

const (
	// rowsAtOnce is how many rows share a statement, which spares round trips.
	rowsAtOnce = 8
	// manyRows is how many new rows put a table's statistics out of date.
	manyRows = 500
)

// insert adds rows to a table. conflict ends the statement, and may be empty.
func (t *Tx) insert(table string, rows []args, conflict string) {
	if len(rows) >= manyRows && t.dialect.analyse != "" {
		defer t.script(t.dialect.analyse + table)
	}
	for _, n := range []int{rowsAtOnce, 1} {
		if len(rows) < n {
			continue
		}
		tuples := make([]string, n)
		width := len(rows[0])
		for i := range tuples {
			tuples[i] = "(" + placeholders(i*width+1, width) + ")"
		}
		statement := `INSERT INTO ` + table + ` VALUES ` + strings.Join(tuples, ", ") + ` ` + conflict
		for ; len(rows) >= n; rows = rows[n:] {
			t.exec(statement, slices.Concat(rows[:n]...)...)
		}
	}
}

// rows scans each row into dest, and calls each, which must not use the Tx.
func (t *Tx) rows(query string, args args, dest []any, each func()) {
	statement := t.prepare(query)
	if statement == nil {
		return
	}
	rows, err := statement.Query(plain(args)...)
	if err != nil {
		t.err = err
		return
	}
	defer rows.Close()
	for rows.Next() {
		t.err = rows.Scan(dest...)
		if t.err != nil {
			return
		}
		each()
	}
	t.err = rows.Err()
}

// row scans the one row of a query into dest, and reports whether there was one.
func (t *Tx) row(query string, args args, dest ...any) (found bool) {
	t.rows(query, args, dest, func() { found = true })
	return found
}

// list returns a query's rows, each scanned into the fields of one T.
func list[T any](t *Tx, query string, args args, fields func(*T) []any) []T {
	var item, zero T
	items := []T{}
	t.rows(query, args, fields(&item), func() {
		items = push(items, item)
		item = zero
	})
	return items
}

// push is append for a list that may grow to a whole fleet: it doubles, and so copies less.
func push[T any](items []T, item T) []T {
	if len(items) == cap(items) {
		items = slices.Grow(items, len(items))
	}
	return append(items, item)
}

// column returns a query's only column.
func column[T any](t *Tx, query string, args ...any) []T {
	return list(t, query, args, func(item *T) []any { return []any{item} })
}
