package store

import (
	"embed"
	"fmt"
	"regexp"
	"strings"
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

// migrations returns the scripts that build the schema, oldest first.
func migrations() (scripts []string) {
	// Embedded files are always readable.
	files, _ := migrationFiles.ReadDir("migrations")
	for _, file := range files {
		text, _ := migrationFiles.ReadFile("migrations/" + file.Name())
		scripts = append(scripts, string(text))
	}
	return scripts
}

// tables returns the name of every table that holds a part of a fleet.
func tables() (names []string) {
	for _, match := range regexp.MustCompile(`CREATE TABLE (\w+)`).FindAllStringSubmatch(strings.Join(migrations(), ""), -1) {
		names = append(names, match[1])
	}
	return names
}

// migrate applies, in one transaction, the migrations that the database lacks.
func (s *Store) migrate() error {
	scripts := migrations()
	version := 0
	read := func(tx *Tx) error {
		tx.row(`SELECT version FROM schema_version`, nil, &version)
		return nil
	}
	if s.Read(read) == nil && version == len(scripts) {
		return nil
	}
	return s.Write(func(tx *Tx) error {
		tx.script(`CREATE TABLE IF NOT EXISTS schema_version (version BIGINT NOT NULL)`)
		_ = read(tx)
		if version > len(scripts) {
			return fmt.Errorf("its schema has version %d, and this program knows versions up to %d; upgrade krikri-controller", version, len(scripts))
		}
		for _, script := range scripts[version:] {
			tx.script(strings.ReplaceAll(script, " TEXT", " "+s.text))
		}
		tx.exec(`DELETE FROM schema_version`)
		tx.exec(`INSERT INTO schema_version VALUES ($1)`, len(scripts))
		return nil
	})
}
