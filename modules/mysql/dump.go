package mysql

import (
	"cmp"
	"errors"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"krikri/modules/internal/codec"
	"krikri/modules/sdk"
)

func (p *dbParams) format() string { return strings.TrimPrefix(filepath.Ext(p.Target), ".") }

func (p *dbParams) targetPath() string {
	return sdk.RealPath(sdk.Pick(filepath.IsAbs(p.Target), p.Target, filepath.Join(p.Dir, p.Target)))
}

// commandLine collects a client program's arguments, and the option file with its password.
type commandLine struct {
	argv         []string
	passwordFile string
}

// in returns the command, to run in a folder.
func (c commandLine) in(dir string) sdk.Cmd {
	cmd := sdk.Cmd{Argv: c.argv, Dir: dir, Secret: c.passwordFile}
	if c.passwordFile != "" {
		// MySQL's programs read ~/.mylogin.cnf after any option file, unless this names another.
		cmd.Env = []string{"MYSQL_TEST_LOGIN_FILE=/nonexistent"}
	}
	return cmd
}

func (c *commandLine) add(wanted bool, words ...string) {
	if wanted {
		c.argv = append(c.argv, words...)
	}
}

// client starts the command line of a program, under MariaDB's name for it or else MySQL's.
func (p *dbParams) client(s *server, mariaName, name string) (commandLine, error) {
	program, err := s.t.FindProgram(sdk.Pick(s.mariaDB && s.t.HasProgram(mariaName), mariaName, name))
	if err != nil {
		return commandLine{}, err
	}
	c := commandLine{argv: []string{program}}
	if !s.implicit && sdk.Or(p.Password, "") != "" {
		c.passwordFile, err = p.passwordFile(s.t, program)
		c.add(true, "--defaults-file="+sdk.SecretPath)
	} else {
		c.add(sdk.IsFile(p.ConfigFile), sdk.Pick(p.RestrictConfig, "--defaults-file=", "--defaults-extra-file=")+sdk.RealPath(p.ConfigFile))
	}
	c.add(s.implicit, "--user=root", "--password=")
	c.add(!s.implicit && p.User != "", "--user="+p.User)
	c.add(!s.implicit && p.Password != nil && *p.Password == "", "--password=")
	c.add(p.ClientCert != "", "--ssl-cert="+p.ClientCert)
	c.add(p.ClientKey != "", "--ssl-key="+p.ClientKey)
	c.add(p.CACert != "", "--ssl-ca="+p.CACert)
	c.add(p.Force, "--force")
	c.add(p.Socket != "", "--socket="+p.Socket)
	c.add(p.Socket == "" && (!p.ConfigOverrides || p.Host != "localhost"), "--host="+p.Host)
	c.add(p.Socket == "" && (!p.ConfigOverrides || p.Port != 3306), "--port="+strconv.Itoa(p.Port))
	c.add(p.Encoding != "", "--default-character-set="+p.Encoding)
	return c, err
}

func (p *dbParams) dumpCommand(s *server) (commandLine, error) {
	c, err := p.client(s, "mariadb-dump", "mysqldump")
	if err != nil {
		return c, err
	}
	extra, err := sdk.SplitWords(p.DumpExtraArgs)
	if err != nil {
		return c, sdk.Failf("cannot split dump_extra_args: %s; close each quote", err)
	}
	c.add(p.all(), "--all-databases")
	c.add(len(p.Names) > 1, "--databases")
	c.add(!p.all(), p.Names...)
	c.add(p.SkipLockTables, "--skip-lock-tables")
	c.add(p.SingleTransaction, "--single-transaction=true")
	c.add(p.Quick, "--quick")
	for _, table := range p.IgnoreTables {
		c.add(true, "--ignore-table="+table)
	}
	c.add(p.HexBlob, "--hex-blob")
	c.add(p.MasterData != 0, "--master-data="+strconv.Itoa(p.MasterData))
	c.add(true, extra...)
	return c, nil
}

// dump replaces the target only with a whole dump, or under force with what there is of one.
func (p *dbParams) dump(s *server) (out *sdk.Output, err error) {
	c, err := p.dumpCommand(s)
	if err != nil {
		return nil, err
	}
	path := p.targetPath()
	if sdk.Exists(path) && !sdk.IsFile(path) {
		return nil, sdk.Failf("cannot dump to %q, which is not a regular file; give a file's path as target", p.Target)
	}
	if err := s.t.WillChange(); err != nil {
		return nil, err
	}
	reader, writer := io.Pipe()
	stored := make(chan error, 1)
	go func() {
		err := s.t.WriteFile(path, reader, sdk.Write{})
		_, _ = io.Copy(io.Discard, reader) // the program must never wait on the pipe
		stored <- err
	}()
	packed, err := codec.Pack(p.format(), writer)
	if err == nil {
		cmd := c.in(p.Dir)
		cmd.Stdout = packed
		out, err = s.t.Exec(cmd)
		err = cmp.Or(err, packed.Close())
	}
	if err == nil && out.RC != 0 && !p.Force {
		writer.CloseWithError(errors.New("the dump failed"))
		<-stored
		return out, nil
	}
	writer.CloseWithError(err)
	return out, cmp.Or(err, <-stored)
}

func (p *dbParams) readTarget(use func(io.Reader) error) error {
	file, err := sdk.OpenFile(p.targetPath())
	if err != nil {
		return err
	}
	defer file.Close()
	statements, err := codec.Unpack(p.format(), file)
	if err != nil {
		return err
	}
	defer statements.Close()
	return use(statements)
}

// verifyTarget reads the dump through, since half an import cannot be undone.
func (p *dbParams) verifyTarget() error {
	if !sdk.IsFile(p.targetPath()) {
		return sdk.Failf("target %s does not exist on the host", p.Target)
	}
	if err := p.readTarget(func(r io.Reader) error { _, err := io.Copy(io.Discard, r); return err }); err != nil {
		return sdk.Failf("cannot read the dump %q: %s; nothing was imported, so mend or replace the file", p.Target, err)
	}
	return nil
}

func (p *dbParams) restore(s *server) (out *sdk.Output, err error) {
	c, err := p.client(s, "mariadb", "mysql")
	if err != nil {
		return nil, err
	}
	c.add(!p.Binlog, "--init-command=SET SQL_LOG_BIN=0")
	c.add(!p.all(), "--one-database", p.Names[0])
	err = p.readTarget(func(statements io.Reader) (err error) {
		cmd := c.in(p.Dir)
		cmd.Stdin = statements
		out, err = s.t.Exec(cmd)
		return err
	})
	return out, err
}
