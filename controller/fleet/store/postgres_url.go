package store

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// postgresURL is what a database's URL asks for.
type postgresURL struct {
	config *pgx.ConnConfig
	tcp    tcpOptions
	// settings are for the server. They are made once connected, since a pooler refuses them at start-up.
	settings map[string]string
}

// unsupportedOption is an option of libpq whose feature the controller lacks.
type unsupportedOption struct {
	// off lists the values that turn the feature off, and so are honoured.
	off  []string
	cure string
}

const (
	noKerberos     = "remove it, and log in with a password or a certificate: the controller has no Kerberos"
	noOAuth        = "remove it, and log in with a password or a certificate: the controller has no OAuth"
	noRevocation   = "remove it, and name only authorities that you trust in sslrootcert: the controller reads no revocation list"
	noScramKeys    = "give the password instead, in the URL or in a passfile"
	needsToWrite   = "use read-write, or remove it: the controller needs the server that takes writes"
	unreadableURL  = "cannot read the database's URL: write it as postgres://USER:PASSWORD@HOST/DATABASE, and check the files that it names"
	defaultAppName = "krikri-controller"
)

var unsupportedOptions = map[string]unsupportedOption{
	"gssdelegation":       {off: []string{"0"}, cure: noKerberos},
	"gssencmode":          {off: []string{"disable"}, cure: "remove it, and encrypt with sslmode=verify-full: the controller has no Kerberos"},
	"gsslib":              {cure: noKerberos},
	"hostaddr":            {cure: "give the address as the host, or the host's name and address in /etc/hosts"},
	"load_balance_hosts":  {off: []string{"disable"}, cure: "remove it: every connection goes to the one server that takes writes"},
	"oauth_client_id":     {cure: noOAuth},
	"oauth_client_secret": {cure: noOAuth},
	"oauth_issuer":        {cure: noOAuth},
	"oauth_scope":         {cure: noOAuth},
	"replication":         {off: []string{"0", "false", "off", "no"}, cure: "remove it: the controller needs an ordinary connection"},
	"requirepeer":         {cure: "remove it, and keep the socket in a folder that only the server's user can write"},
	"requiressl":          {cure: "use sslmode instead"},
	"scram_client_key":    {cure: noScramKeys},
	"scram_server_key":    {cure: noScramKeys},
	"sslcompression":      {off: []string{"0"}, cure: "remove it: the controller's TLS has no compression"},
	"sslcrl":              {cure: noRevocation},
	"sslcrldir":           {cure: noRevocation},
	"sslkeylogfile":       {cure: "remove it: the controller does not write its TLS keys to a file"},
}

// parsePostgresURL reads a URL of libpq's. The URL may hold a password, so no message shows it or a value from it.
func parsePostgresURL(url string) (*postgresURL, error) {
	if !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://") {
		return nil, errors.New(unreadableURL)
	}
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, explainUnreadable(err)
	}
	if err := checkDriverOptions(config); err != nil {
		return nil, err
	}
	u := &postgresURL{config: config, tcp: defaultTCPOptions(), settings: map[string]string{}}
	// The driver leaves here every option that it does not know.
	others := config.RuntimeParams
	config.RuntimeParams = map[string]string{"application_name": defaultAppName}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		if others[name] == "" {
			continue // To libpq an empty option is an absent one.
		}
		if err := u.set(name, others[name]); err != nil {
			return nil, refuseOption(name, err.Error())
		}
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 10 * time.Second
	}
	config.DialFunc = u.tcp.dial
	return u, nil
}

func refuseOption(name, cure string) error {
	return fmt.Errorf("cannot use the option %s of the database's URL: %s", name, cure)
}

// explainUnreadable names the option that the driver has refused. The driver's own words may hold a password.
func explainUnreadable(err error) error {
	message := err.Error()
	reason := message[strings.LastIndex(message, "`: ")+1:]
	const tlsFiles = "name readable PEM files in sslcert and sslkey, and give sslpassword if the key is encrypted"
	for _, known := range []struct{ sign, option, cure string }{
		{"sslmode is invalid", "sslmode", "use disable, allow, prefer, require, verify-ca or verify-full"},
		{"sslcertmode", "sslcertmode", "use disable, allow or require"},
		{" CA ", "sslrootcert", "name a readable PEM file, or use system"},
		{"configure TLS", "sslcert", tlsFiles},
		{"connect_timeout", "connect_timeout", "give a whole number of seconds"},
		{"target_session_attrs", "target_session_attrs", needsToWrite},
		{"channel_binding", "channel_binding", "use disable, prefer or require"},
		{"require_auth", "require_auth", "list methods such as scram-sha-256, with commas"},
		{"min_protocol_version", "min_protocol_version", "use 3.0, 3.2 or latest, and no more than max_protocol_version"},
		{"max_protocol_version", "max_protocol_version", "use 3.0, 3.2 or latest"},
		{"read service", "service", "name a section of a readable service file"},
	} {
		if strings.Contains(reason, known.sign) {
			return refuseOption(known.option, known.cure)
		}
	}
	return errors.New(unreadableURL)
}

// checkDriverOptions refuses what the driver has taken, but would not act on or must not.
func checkDriverOptions(config *pgx.ConnConfig) error {
	if config.KerberosSrvName != "" {
		return refuseOption("krbsrvname", noKerberos)
	}
	if config.KerberosSpn != "" {
		return refuseOption("krbspn", noKerberos)
	}
	if !slices.Contains([]string{"", "postgres", "direct"}, config.SSLNegotiation) {
		return refuseOption("sslnegotiation", "use postgres or direct")
	}
	// Of target_session_attrs the driver keeps only the function that it stands for.
	for _, wantsStandby := range []pgconn.ValidateConnectFunc{
		pgconn.ValidateConnectTargetSessionAttrsReadOnly,
		pgconn.ValidateConnectTargetSessionAttrsStandby,
		pgconn.ValidateConnectTargetSessionAttrsPreferStandby,
	} {
		if reflect.ValueOf(config.ValidateConnect).Pointer() == reflect.ValueOf(wantsStandby).Pointer() {
			return refuseOption("target_session_attrs", needsToWrite)
		}
	}
	return nil
}

// set applies an option that the driver does not know. Its error is the cure.
func (u *postgresURL) set(name, value string) error {
	if option, found := unsupportedOptions[name]; found {
		if slices.Contains(option.off, value) {
			return nil
		}
		return errors.New(option.cure)
	}
	switch name {
	case "application_name", "options":
		u.config.RuntimeParams[name] = value
	case "fallback_application_name":
		if u.config.RuntimeParams["application_name"] == defaultAppName {
			u.config.RuntimeParams["application_name"] = value
		}
	case "client_encoding":
		if !slices.Contains([]string{"UTF8", "UTF-8", "UNICODE"}, strings.ToUpper(value)) {
			return errors.New("use UTF8, or remove it: the controller's text is UTF-8")
		}
		u.config.RuntimeParams[name] = value
	case "ssl_min_protocol_version":
		return u.limitTLS(value, func(c *tls.Config, version uint16) { c.MinVersion = version })
	case "ssl_max_protocol_version":
		return u.limitTLS(value, func(c *tls.Config, version uint16) { c.MaxVersion = version })
	case "keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout":
		return u.tcp.set(name, value)
	default:
		u.settings[name] = value
	}
	return nil
}

func (u *postgresURL) limitTLS(name string, limit func(*tls.Config, uint16)) error {
	versions := map[string]uint16{"tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13}
	version, known := versions[strings.ToLower(name)]
	if !known {
		return errors.New("use TLSv1.2 or TLSv1.3")
	}
	for _, attempt := range attempts(u.config) {
		if attempt.TLSConfig != nil {
			limit(attempt.TLSConfig, version)
		}
	}
	return nil
}

// attempts lists the ways to connect in order. A host has two if it is tried with TLS and without.
func attempts(config *pgx.ConnConfig) []*pgconn.FallbackConfig {
	first := &pgconn.FallbackConfig{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}
	return append([]*pgconn.FallbackConfig{first}, config.Fallbacks...)
}
