package store

import (
	"errors"
	"fmt"
	"strings"
)

// ErrOccupied means that a store which was to be filled holds something.
var ErrOccupied = errors.New("the database holds a fleet already; make an empty one")

// CopyTo fills an empty store, of either kind, with a snapshot of this one, all at
// once or not at all. Writers go on meanwhile.
func (s *Store) CopyTo(other *Store) error {
	return other.WriteAlone(func(to *Tx) error {
		for _, table := range tables() {
			if to.count(table) > 0 {
				return ErrOccupied
			}
		}
		return s.Read(func(from *Tx) error {
			for _, table := range tables() {
				copyTable(to, from, table)
				if to.err == nil && to.count(table) != from.count(table) {
					return fmt.Errorf("cannot copy the store: rows of %s are missing", table)
				}
				if to.err != nil {
					return to.err
				}
			}
			return nil
		})
	})
}

func (t *Tx) count(table string) (n int64) {
	t.row(`SELECT COUNT(*) FROM `+table, nil, &n)
	return n
}

func copyTable(to, from *Tx, table string) {
	query := `SELECT * FROM ` + table
	boolean := from.booleans(query + ` LIMIT 0`)
	row := make(args, len(boolean))
	dest := make(args, len(boolean))
	for i := range row {
		dest[i] = &row[i]
	}
	var batch []args
	from.rows(query, nil, dest, func() {
		for i, value := range row {
			if n, isNumber := value.(int64); isNumber && boolean[i] {
				row[i] = n != 0
			}
		}
		batch = append(batch, append(args{}, row...))
		if len(batch) == rowsAtOnce {
			to.insert(table, batch, "")
			batch = nil
		}
	})
	to.insert(table, batch, "")
}

// booleans tells which columns of a query are truth values, which SQLite gives as numbers.
func (t *Tx) booleans(query string) (boolean []bool) {
	statement := t.prepare(query)
	if statement == nil {
		return nil
	}
	rows, err := statement.Query()
	if err != nil {
		t.err = err
		return nil
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	t.err = errors.Join(err, rows.Err())
	for _, column := range types {
		boolean = append(boolean, strings.HasPrefix(column.DatabaseTypeName(), "BOOL"))
	}
	return boolean
}

// Snapshot writes a consistent copy of the store as a SQLite database at path,
// which must not exist or be empty. Writers go on meanwhile.
func (s *Store) Snapshot(path string) error {
	if !s.Shared() {
		if _, err := s.db.Exec(`VACUUM INTO $1`, path); err != nil {
			return fmt.Errorf("cannot copy the store: %w", err)
		}
		return nil
	}
	snapshot, err := Open(path)
	if err != nil {
		return err
	}
	return errors.Join(s.CopyTo(snapshot), snapshot.Close())
}
