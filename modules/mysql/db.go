package mysql

import (
	"slices"
	"strings"

	"krikri/modules/sdk"
)

type dbParams struct {
	Names             []string `arg:"name,required" aliases:"db" doc:"The databases. A dump or an import also takes all."`
	State             string   `arg:"state" default:"present" choices:"absent,dump,import,present" doc:"Whether they exist, or which way to copy them."`
	Encoding          string   `arg:"encoding" default:"" doc:"The character set of a new database, a dump or an import."`
	Collation         string   `arg:"collation" default:"" doc:"The collation of a new database."`
	Target            string   `arg:"target,path" doc:"The dump on the host. It is compressed if it ends in .gz, .bz2, .xz or .zst."`
	SingleTransaction bool     `arg:"single_transaction" default:"false" doc:"Dump within one transaction."`
	Quick             bool     `arg:"quick" default:"true" doc:"Pass --quick to the dump."`
	IgnoreTables      []string `arg:"ignore_tables" default:"" doc:"Tables to leave out of the dump, as database.table."`
	HexBlob           bool     `arg:"hex_blob" default:"false" doc:"Dump binary columns in hex."`
	Force             bool     `arg:"force" default:"false" doc:"Go on after an SQL error in a dump or an import."`
	MasterData        int      `arg:"master_data" default:"0" choices:"0,1,2" doc:"Put the binary log's position in the dump: 1 as a statement, 2 as a comment."`
	SkipLockTables    bool     `arg:"skip_lock_tables" default:"false" doc:"Dump without locking tables."`
	DumpExtraArgs     string   `arg:"dump_extra_args" doc:"Further arguments for the dump program."`
	UseShell          bool     `arg:"use_shell" default:"false" doc:"true asks that a compressed import not fail on a broken pipe. It never does, since the module itself unpacks."`
	UnsafePassword    bool     `arg:"unsafe_login_password" default:"false" doc:"true asks that the password reach the client without shell quoting. It always does, since no shell is used."`
	Pipefail          bool     `arg:"pipefail" default:"false" doc:"true asks that a failed dump fail the task even if it is compressed. It always does."`
	RestrictConfig    bool     `arg:"restrict_config_file" default:"false" doc:"Have the client programs read no option file but config_file."`
	ImplicitAdmin     bool     `arg:"check_implicit_admin" default:"false" doc:"First try to log in as root with no password."`
	ConfigOverrides   bool     `arg:"config_overrides_defaults" default:"false" doc:"Let the option file's host and port replace the defaults."`
	Dir               string   `arg:"chdir,path" doc:"The folder that a dump or an import runs in."`
	Binlog            bool     `arg:"sql_log_bin" default:"true" doc:"Whether the changes go to the binary log."`
	Login
}

func dbModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "community.mysql.mysql_db", Check: true,
		Doc: "Creates, drops, dumps or imports databases. A failed dump leaves the earlier file, and a damaged archive imports nothing.",
	}, func(t *sdk.Task, p *dbParams) (*sdk.Result, error) {
		for i, name := range p.Names {
			p.Names[i] = strings.TrimSpace(name)
		}
		switch copies := p.State == "dump" || p.State == "import"; {
		case slices.Contains(p.IgnoreTables, ""):
			return nil, sdk.Failf("Name of ignored table cannot be empty")
		case len(p.Names) == 0:
			return nil, sdk.Failf("Please provide at least one database name")
		case p.State == "import" && len(p.Names) > 1:
			return nil, sdk.Failf("Multiple databases are not supported with state=import")
		case copies && p.Target == "":
			return nil, sdk.Failf("with state=%s target is required", p.State)
		case !copies && p.all():
			return nil, sdk.Failf("name is not allowed to equal 'all' unless state equals import, or dump.")
		}
		return p.with(t, intent{rootFirst: p.ImplicitAdmin, fileOverrides: p.ConfigOverrides, noBinlog: !p.Binlog}, p.run)
	})
}

func (p *dbParams) all() bool { return slices.Equal(p.Names, []string{"all"}) }

func (p *dbParams) run(s *server) (*sdk.Result, error) {
	r := new(sdk.Result).Set("db", strings.Join(p.Names, " ")).Set("db_list", p.Names)
	var missing []string
	executed := []string{}
	for _, name := range p.Names {
		found, err := s.column("SELECT SCHEMA_NAME FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = " + s.quote(name))
		switch exists := len(found) > 0 || p.all(); {
		case err != nil:
			return nil, err
		case exists && p.State == "absent":
			executed = append(executed, "DROP DATABASE "+identifier(name))
		case !exists && p.State == "dump":
			missing = append(missing, sdk.Repr(name))
		case !exists && p.State != "absent":
			executed = append(executed, "CREATE DATABASE "+identifier(name)+
				sdk.Pick(p.Encoding == "", "", " CHARACTER SET "+s.quote(p.Encoding))+sdk.Pick(p.Collation == "", "", " COLLATE "+s.quote(p.Collation)))
		}
	}
	if missing != nil {
		return nil, sdk.Failf("Cannot dump database(s) %s - not found", strings.Join(missing, ", "))
	}
	copies := p.State == "dump" || p.State == "import"
	r.Changed = copies || len(executed) > 0
	if s.t.Check && r.Changed {
		return r, nil
	}
	if p.State == "import" {
		if err := p.verifyTarget(); err != nil {
			return nil, err
		}
	}
	for _, statement := range executed {
		if err := s.change(statement); err != nil {
			return nil, sdk.Failf("error %s database: %s", sdk.Pick(p.State == "absent", "deleting", "creating"), err)
		}
	}
	if copies {
		out, err := sdk.Pick(p.State == "dump", p.dump, p.restore)(s)
		if err != nil {
			return nil, err
		}
		if out.RC != 0 {
			return nil, sdk.Failf("%s", out.Stderr)
		}
		executed = append(executed, sdk.JoinWords(out.Argv...)+sdk.Pick(p.State == "dump", " > ", " < ")+sdk.JoinWords(p.Target))
		r.Set("msg", out.Stdout)
	}
	return r.Set("executed_commands", executed), nil
}
