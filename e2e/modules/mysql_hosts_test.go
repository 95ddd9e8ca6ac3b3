//go:build hosts

package modules

import (
	"maps"
	"strings"
	"testing"

	"krikri/modules/mysql"
	"krikri/modules/sdk"
	"krikri/modules/sdk/sdktest"
)

func TestMySQLModules(t *testing.T) {
	if inside(t, "mariadb-server openssl", mysqlSetup) {
		runOnTheHost(t, mysqlRows(), `mariadb -e "show databases; select * from mysql.global_priv; select @@max_connections"`)
		t.Run("databases", mysqlDatabases)
		t.Run("users", mysqlUsers)
		t.Run("variables", mysqlVariables)
		t.Run("TCP and TLS", mysqlOverTheNetwork)
		t.Run("localhost", mysqlOnLocalhost)
	}
}

// mysqlSetup gives the server a certificate for localhost, and a client one from the same authority.
const mysqlSetup = `cd /etc/mysql; new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
for name in ca other; do $new -keyout $name.key -out $name.pem -subj /CN=$name; done
for name in localhost ada; do $new -CA ca.pem -CAkey ca.key -keyout $name.key -out $name.pem -subj /CN=$name -addext subjectAltName=DNS:$name; done
chown mysql localhost.key
printf '[mysqld]\nssl-ca=/etc/mysql/ca.pem\nssl-cert=/etc/mysql/localhost.pem\nssl-key=/etc/mysql/localhost.key\n' >mariadb.conf.d/99-tls.cnf
systemctl restart mariadb`

func mysqlRows() []row {
	return []row{
		{module: "mysql_db", args: onSocket(args{"name": "far"}), prints: content{`mariadb -Ne "show databases like 'far'"`: "far\n"}},
		{module: "mysql_user", args: onSocket(args{"name": "plain", "password": "open", "priv": "far.*:ALL"})},
		{module: "mysql_user", args: onSocket(args{"name": "strict", "password": "open", "priv": "far.*:ALL", "tls_requires": args{"subject": "/CN=ada"}})},
		{module: "mysql_query", life: repeats, args: onSocket(args{"query": "create table far.t (i int)"})},
		{module: "mysql_variables", life: repeats, args: onSocket(args{"variable": "max_connections", "value": 99}), prints: content{"mariadb -Ne 'select @@max_connections'": "99\n"}},
	}
}

func mysqlOverTheNetwork(t *testing.T) {
	h := sdktest.New(t, mysql.Table()...)
	const dir, refused = "/etc/mysql/", "unable to connect to database"
	for _, c := range []struct {
		login args
		want  string // how the protocol's name or the failure starts
	}{
		{args{"login_user": "plain"}, "plain"},
		{args{"login_user": "plain", "ca_cert": dir + "ca.pem"}, "TLSv1."},
		{args{"login_user": "plain", "ca_cert": dir + "other.pem", "check_hostname": false}, refused},
		{args{"login_user": "plain", "ca_cert": dir + "ca.pem", "login_host": "127.0.0.1"}, refused},
		{args{"login_user": "plain", "ca_cert": dir + "ca.pem", "login_host": "127.0.0.1", "check_hostname": false}, "TLSv1."},
		{args{"login_user": "strict", "ca_cert": dir + "ca.pem"}, refused},
		{args{"login_user": "strict", "ca_cert": dir + "ca.pem", "client_cert": dir + "ada.pem", "client_key": dir + "ada.key"}, "TLSv1."},
	} {
		c.login["login_password"] = "open"
		c.login["query"] = "select if(variable_value = '', 'plain', variable_value) v from information_schema.session_status where variable_name = 'ssl_version'"
		r := h.Run("mysql_query", c.login)
		if got := r.Text(sdk.Pick(r.Failed, "msg", "query_result.0.0.v")); !strings.HasPrefix(got, c.want) {
			t.Errorf("%v gives %q, want %q", c.login, got, c.want)
		}
	}
	h.Run("mysql_db", args{
		"name": "far", "state": "dump", "target": "d.sql", "login_host": "127.0.0.1", "login_user": "strict", "login_password": "open",
		"ca_cert": dir + "ca.pem", "client_cert": dir + "ada.pem", "client_key": dir + "ada.key", "check_hostname": false,
	}).WantChanged(true)
	wantOutput(t, "grep -c 'CREATE TABLE' d.sql", "1")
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

// mysqlOnLocalhost gives a port that nothing listens on, so that only the socket can answer.
func mysqlOnLocalhost(t *testing.T) {
	h := sdktest.New(t, mysql.Table()...)
	task := args{"name": "near", "login_port": 31306}
	shell(t, "mkdir -p /usr/lib/python3/dist-packages/MySQLdb")
	h.Run("mysql_db", task).WantChanged(true)
	shell(t, "mkdir /usr/lib/python3/dist-packages/pymysql")
	if msg := h.Run("mysql_db", task).Text("msg"); !strings.Contains(msg, "connection refused") {
		t.Errorf("with PyMySQL the task says %q", msg)
	}
}
