//go:build hosts

package modules

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"krikri/e2e/testhost"
	"krikri/modules/mysql"
	"krikri/modules/sdk/sdktest"
)

// TestMySQLModules starts itself again in a host with a MariaDB that listens on its socket only.
func TestMySQLModules(t *testing.T) {
	if os.Getenv(insideVariable) != "" {
		t.Run("databases", mysqlDatabases)
		t.Run("users", mysqlUsers)
		t.Run("variables", mysqlVariables)
		return
	}
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	host := testhost.Start(t, testhost.Options{Bare: true, ReadOnly: []string{filepath.Dir(program)}})
	host.Shell(`mkdir -p /etc/mysql/mariadb.conf.d; printf '[mysqld]\nskip-networking\n' >/etc/mysql/mariadb.conf.d/99-socket.cnf
systemctl mask -q mariadb.socket mariadb-extra.socket
apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends mariadb-server; systemctl start mariadb`)
	if out, err := host.Command(t.Context(), insideVariable+"=1", program, "-test.run=^TestMySQLModules$").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

// onSocket adds the socket of the host's server to a task's arguments.
func onSocket(given args) args {
	all := args{"login_unix_socket": "/run/mysqld/mysqld.sock"}
	maps.Copy(all, given)
	return all
}

func sqlOf(h *sdktest.Harness, query any) *sdktest.Result {
	return h.Run("mysql_query", onSocket(args{"query": query}))
}

func mysqlDatabases(t *testing.T) {
	h := sdktest.New(t, mysql.Table()...)
	h.Converge("mysql_db", onSocket(args{"name": "a,b`c", "encoding": "utf8mb4"})).Want("executed_commands.1", "CREATE DATABASE `b``c` CHARACTER SET 'utf8mb4'")
	sqlOf(h, []string{"create table a.t (i int, s text, w datetime)", "insert into a.t values (1, 'é', '2020-01-02 03:04:05'), (2, null, null)"}).
		WantChanged(true).Want("rowcount", []int{0, 2})
	h.Run("mysql_query", onSocket(args{"login_db": "a", "query": "select * from t where i in %(i)s order by i", "named_args": args{"i": []int{1, 2}}})).WantChanged(false).
		Want("query_result.0", []args{{"i": 1, "s": "é", "w": "2020-01-02T03:04:05"}, {"i": 2, "s": nil, "w": nil}})
	h.Run("mysql_query", onSocket(args{"query": []string{"delete from a.t", "select * from a.none"}, "single_transaction": true})).
		WantFailure(`Cannot execute SQL 'select * from a.none' args [None]: (1146, "Table 'a.none' doesn't exist")`)
	for _, target := range []string{"d.sql", "d.gz", "d.bz2", "d.xz", "d.zst"} {
		h.Run("mysql_db", onSocket(args{"name": "a", "state": "dump", "target": target})).WantChanged(true)
		h.Run("mysql_db", onSocket(args{"name": "copy", "state": "import", "target": target})).WantChanged(true)
		sqlOf(h, "delete from copy.t").Want("rowcount.0", 2)
	}
	whole := h.Read("d.gz")
	if r := h.Run("mysql_db", onSocket(args{"name": "a", "state": "dump", "target": "d.gz", "dump_extra_args": "--nothing"})); !r.Failed {
		t.Error("a dump with an unknown option succeeded")
	}
	h.WantFile("d.gz", whole)
	h.Write("cut.gz", whole[:len(whole)-20])
	h.Run("mysql_db", onSocket(args{"name": "a", "state": "import", "target": "cut.gz"})).
		WantFailure(`cannot read the dump "cut.gz": unexpected EOF; nothing was imported, so mend or replace the file`)
	h.Converge("mysql_db", onSocket(args{"name": "a,b`c,copy", "state": "absent"}))
}

func mysqlVariables(t *testing.T) {
	h := sdktest.New(t, mysql.Table()...)
	for name, value := range map[string]any{"max_connections": 77, "long_query_time": 1.5, "read_only": true} {
		h.Run("mysql_variables", onSocket(args{"variable": name, "value": value})).WantChanged(true)
		h.Run("mysql_variables", onSocket(args{"variable": name, "value": value})).WantChanged(false)
	}
	h.Run("mysql_variables", onSocket(args{"variable": "max_connections"})).Want("msg", "77")
	h.Run("mysql_variables", onSocket(args{"variable": "nope"})).WantFailure(`Variable not available "nope"`)
}

func mysqlUsers(t *testing.T) {
	h := sdktest.New(t, mysql.Table()...)
	sqlOf(h, []string{"create database shop", "create table shop.t (i int, s text)"}).WantChanged(true)
	user := func(given args) args { given["name"] = "ada"; return onSocket(given) }
	h.Converge("mysql_user", user(args{"password": "pw'1", "priv": "shop.*:SELECT,INSERT/shop.t:UPDATE(s,i)"})).Want("msg", "User added")
	h.Converge("mysql_user", user(args{"password": "pw'2"})).Want("msg", "Password updated (new style)")
	h.Converge("mysql_user", user(args{"host": "%", "password": "unused", "update_password": "on_new_username"})).Want("password_changed", false)
	h.Write("my.cnf", "[client]\nuser = ada\npassword = \"pw'2\"\nsocket=/run/mysqld/mysqld.sock\n")
	h.Run("mysql_query", args{"query": "select current_user() u", "config_file": "my.cnf"}).Want("query_result.0.0.u", "ada@localhost")
	h.Converge("mysql_user", user(args{"priv": args{"shop.*": "ALL,GRANT"}}))
	h.Converge("mysql_user", user(args{"priv": "shop.*:SELECT"})).Want("msg", "Privileges updated: granted ['SELECT'], revoked ['ALL', 'GRANT']")
	h.Converge("mysql_user", user(args{"priv": "shop.*:DELETE,INSERT", "append_privs": true}))
	h.Converge("mysql_user", user(args{"priv": "shop.*:INSERT,DROP", "subtract_privs": true}))
	if r := h.Run("mysql_user", user(args{"priv": "shop.*:NOPE"})); !r.Failed {
		t.Error("an unknown privilege was granted")
	}
	sqlOf(h, "show grants for ada@localhost").Want("rowcount.0", 2).
		Want("query_result.0.1", args{"Grants for ada@localhost": "GRANT SELECT, DELETE ON `shop`.* TO `ada`@`localhost`"})
	for _, setting := range []args{
		{"tls_requires": args{"ssl": nil}}, {"tls_requires": args{"subject": "/CN=a"}}, {"locked": true}, {"locked": false},
		{"resource_limits": args{"MAX_USER_CONNECTIONS": 3, "MAX_STATEMENT_TIME": 2}}, {"password_expire": "never"},
		{"password_expire": "interval", "password_expire_interval": 9}, {"password_expire": "default"}, {"password_expire": "now"},
		{"plugin": "unix_socket", "sql_log_bin": false, "session_vars": args{"wait_timeout": 9}}, {"state": "absent", "host_all": true},
	} {
		h.Converge("mysql_user", user(setting))
	}
	sqlOf(h, "select 1 from mysql.user where user = 'ada'").Want("rowcount.0", 0)
}
