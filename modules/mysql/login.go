package mysql

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"krikri/internal/py/urllib"
	"krikri/internal/system/hostnames"
	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

// Login is the options that say how to reach a server.
type Login struct {
	User          string  `arg:"login_user" doc:"Who logs in; by default the option file's user, or else the task's."`
	Password      *string `arg:"login_password,nolog" doc:"That user's password."`
	Host          string  `arg:"login_host" default:"localhost" doc:"The server's address."`
	Port          int     `arg:"login_port" default:"3306" doc:"The server's port."`
	Socket        string  `arg:"login_unix_socket" doc:"The server's socket, in place of address and port."`
	ConfigFile    string  `arg:"config_file,path" default:"~/.my.cnf" doc:"An option file whose client section fills in what the task leaves out."`
	Timeout       int     `arg:"connect_timeout" default:"30" doc:"How many seconds connecting may take."`
	ClientCert    string  `arg:"client_cert,path" aliases:"ssl_cert" doc:"The client's certificate."`
	ClientKey     string  `arg:"client_key,path" aliases:"ssl_key" doc:"The key of that certificate."`
	CACert        string  `arg:"ca_cert,path" aliases:"ssl_ca" doc:"The authority that must have signed the server's certificate."`
	CheckHostname *bool   `arg:"check_hostname" doc:"Whether that certificate must name login_host, as it must by default."`
}

// intent is what a module adds to a Login.
type intent struct {
	database      string
	rootFirst     bool // try root with no password before the given login
	fileOverrides bool // the option file's host and port replace the defaults
	noBinlog      bool
}

// clientOptions reads the client section of an option file, which may be missing.
func clientOptions(path string) (map[string]string, error) {
	options := map[string]string{}
	lines, err := machine.Root("").Lines(path)
	section := ""
	for _, line := range lines {
		name, text, assigns := strings.Cut(line, "=")
		name, text = strings.TrimSpace(name), strings.TrimSpace(text)
		if strings.HasPrefix(name, "[") {
			section = name
		} else if assigns && section == "[client]" {
			if len(text) > 1 && (text[0] == '"' || text[0] == '\'') && text[len(text)-1] == text[0] {
				text = text[1 : len(text)-1]
			}
			options[strings.ReplaceAll(strings.ToLower(name), "_", "-")] = text
		}
	}
	return options, err
}

func (l *Login) config(t *sdk.Task, in intent) (*driver.Config, error) {
	file, err := clientOptions(l.ConfigFile)
	if err != nil {
		return nil, err
	}
	host, port := l.Host, strconv.Itoa(l.Port)
	if in.fileOverrides {
		host = sdk.Pick(host == "localhost", cmp.Or(file["host"], host), host)
		port = sdk.Pick(port == "3306", cmp.Or(file["port"], port), port)
	}
	c := driver.NewConfig()
	c.Net, c.Addr = "tcp", net.JoinHostPort(host, port)
	socket := l.Socket
	if socket == "" && host == "localhost" {
		socket = cmp.Or(file["socket"], socketOfLocalhost(t))
	}
	if socket != "" {
		c.Net, c.Addr = "unix", socket
	}
	c.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		return hostnames.Dial(ctx, network, address, 0)
	}
	c.User = cmp.Or(l.User, file["user"], t.UserName(os.Geteuid()))
	c.Passwd = cmp.Or(sdk.Or(l.Password, ""), file["password"])
	c.DBName, c.Timeout, c.Logger = in.database, time.Duration(l.Timeout)*time.Second, &driver.NopLogger{}
	c.TLS, err = l.secure(host, cmp.Or(l.CACert, file["ssl-ca"]), cmp.Or(l.ClientCert, file["ssl-cert"]), cmp.Or(l.ClientKey, file["ssl-key"]))
	return c, err
}

// socketOfLocalhost returns the socket that localhost stands for on this host, or "" for TCP.
// Ansible prefers the driver PyMySQL, which uses TCP. With mysqlclient alone, it uses the socket.
func socketOfLocalhost(t *sdk.Task) string {
	if hasPythonPackage("pymysql") || !hasPythonPackage("MySQLdb") {
		return ""
	}
	for _, path := range []string{t.Getenv("MYSQL_UNIX_PORT"), "/run/mysqld/mysqld.sock", "/var/lib/mysql/mysql.sock", "/run/mysql/mysql.sock"} {
		if sdk.Exists(path) {
			return path
		}
	}
	return ""
}

func hasPythonPackage(name string) bool {
	inSystem := sdk.Glob("/usr/lib*/python3*/*-packages/" + name)
	fromPip := sdk.Glob("/usr/local/lib*/python3*/*-packages/" + name)
	return len(inSystem)+len(fromPip) > 0
}

// secure returns nil if no option asks for TLS. With no authority, it encrypts and verifies nothing.
func (l *Login) secure(host, authority, cert, key string) (*tls.Config, error) {
	if authority == "" && cert == "" && key == "" && l.CheckHostname == nil {
		return nil, nil
	}
	c := &tls.Config{ServerName: host, InsecureSkipVerify: !sdk.Or(l.CheckHostname, authority != "")}
	if cert != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(cert, cmp.Or(key, cert))
		if err != nil {
			return nil, err
		}
		c.Certificates = []tls.Certificate{pair}
	}
	if authority == "" {
		return c, nil
	}
	pem, err := sdk.ReadFile(authority)
	if c.RootCAs = x509.NewCertPool(); err != nil || !c.RootCAs.AppendCertsFromPEM(pem) {
		return nil, cmp.Or(err, errors.New("cannot find a certificate in "+authority+"; give ca_cert in PEM form"))
	}
	// The chain counts even if the name does not.
	name := sdk.Pick(c.InsecureSkipVerify, "", host)
	c.InsecureSkipVerify = true
	c.VerifyConnection = func(s tls.ConnectionState) error { return urllib.VerifyServer(s, c.RootCAs, name) }
	return c, nil
}
