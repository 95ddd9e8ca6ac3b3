package mysql

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-crypt/x/crypt"

	"krikri/modules/sdk"
)

const nativePlugin = "mysql_native_password"

func storedSecret(row *sdk.Dict) string {
	return cmp.Or(field(row, "authentication_string"), field(row, "Password"))
}

func nativeHash(password string) string {
	once := sha1.Sum([]byte(password))
	return fmt.Sprintf("*%X", sha1.Sum(once[:]))
}

// identity returns the IDENTIFIED clause that the task asks for, if any, and whether the account has another.
func (a *account) identity() (clause string, differs bool) {
	plugin, stored := a.Plugin, a.PluginHash
	switch {
	case a.Secret != "":
		plugin, stored = nativePlugin, sdk.Pick(a.Encrypted, a.Secret, nativeHash(a.Secret))
	case plugin == "":
		return "", false
	case a.Salt != "":
		digest := string(crypt.KeySHACrypt(sha256.New, []byte(a.PluginAuth), []byte(a.Salt), 5000))
		stored = sdk.Pick(plugin == "sha256_password", "$5$"+a.Salt+"$", "$A$005$"+a.Salt) + digest
	case plugin == "pam" || plugin == "auth_pam":
		stored = cmp.Or(stored, a.PluginAuth)
	}
	clause, differs = "IDENTIFIED WITH "+a.s.quote(plugin), plugin != cmp.Or(field(a.row, "plugin"), nativePlugin)
	switch {
	case stored != "":
		return clause + " AS " + a.s.quote(stored), differs || stored != storedSecret(a.row)
	case a.PluginAuth != "": // only the server can hash it, so there is nothing to compare
		return clause + sdk.Pick(a.s.mariaDB, " USING PASSWORD("+a.s.quote(a.PluginAuth)+")", " BY "+a.s.quote(a.PluginAuth)), true
	}
	return clause, differs
}

// inheritedIdentity returns the IDENTIFIED clause that a user's accounts share, if a new one is to take it.
func (a *account) inheritedIdentity(namesakes []*sdk.Dict) string {
	if a.UpdatePassword != "on_new_username" || len(namesakes) == 0 {
		return ""
	}
	plugin, stored := field(namesakes[0], "plugin"), storedSecret(namesakes[0])
	if slices.ContainsFunc(namesakes, func(row *sdk.Dict) bool { return field(row, "plugin") != plugin || storedSecret(row) != stored }) {
		a.s.t.Warnf("cannot reuse a password of %q, whose accounts have several; the new account gets the one given", a.Name)
		return ""
	}
	return "IDENTIFIED WITH " + a.s.quote(cmp.Or(plugin, nativePlugin)) + " AS " + a.s.quote(stored)
}

func (a *account) setLockAndExpiry() error {
	if a.Locked == nil && a.Expire == "" {
		return nil
	}
	shown, err := a.s.column("SHOW CREATE USER " + a.name)
	if err != nil {
		return err
	}
	has := func(clause string) bool { return strings.Contains(strings.Join(shown, " "), " "+clause) }
	clause, settled := "PASSWORD EXPIRE "+strings.ToUpper(a.Expire), a.Expire == ""
	switch a.Expire {
	case "now":
		clause, settled = "PASSWORD EXPIRE", field(a.row, "password_expired") == "Y"
	case "default":
		settled = !has("PASSWORD EXPIRE NEVER") && !has("PASSWORD EXPIRE INTERVAL")
	case "interval":
		clause += fmt.Sprintf(" %d DAY", a.ExpireDays)
		settled = has(clause)
	case "never":
		settled = has(clause)
	}
	if !settled {
		a.result.Set("password_changed", true)
		err = a.alter("", clause)
	}
	if err != nil || a.Locked == nil || *a.Locked == has("ACCOUNT LOCK") {
		return err
	}
	return a.alter(sdk.Pick(*a.Locked, "User locked", "User unlocked"), sdk.Pick(*a.Locked, "ACCOUNT LOCK", "ACCOUNT UNLOCK"))
}

func (a *account) setTLS() error {
	wanted := map[string]string{}
	for name, v := range entries(a.TLS) {
		if name = strings.ToUpper(name); !slices.Contains([]string{"SSL", "X509", "CIPHER", "ISSUER", "SUBJECT"}, name) {
			return sdk.Failf("cannot require %q; tls_requires takes SSL, X509, CIPHER, ISSUER and SUBJECT", name)
		}
		wanted[name] = sdk.Text(v)
	}
	var clauses []string
	same := true
	for _, part := range [][2]string{{"CIPHER", "ssl_cipher"}, {"ISSUER", "x509_issuer"}, {"SUBJECT", "x509_subject"}} {
		if same = same && wanted[part[0]] == field(a.row, part[1]); wanted[part[0]] != "" {
			clauses = append(clauses, part[0]+" "+a.s.quote(wanted[part[0]]))
		}
	}
	kind, clause := "", "NONE"
	if _, x509 := wanted["X509"]; clauses != nil {
		kind, clause = "SPECIFIED", strings.Join(clauses, " AND ")
	} else if len(wanted) > 0 {
		kind, clause = sdk.Pick(x509, "X509", "ANY"), sdk.Pick(x509, "X509", "SSL")
	}
	if same && kind == field(a.row, "ssl_type") {
		return nil
	}
	return a.alter("TLS requires updated", "REQUIRE "+clause)
}

func (a *account) setLimits() error {
	columns := map[string]string{
		"MAX_QUERIES_PER_HOUR": "max_questions", "MAX_UPDATES_PER_HOUR": "max_updates", "MAX_CONNECTIONS_PER_HOUR": "max_connections",
		"MAX_USER_CONNECTIONS": "max_user_connections", "MAX_STATEMENT_TIME": "max_statement_time",
	}
	var clauses []string
	for name, v := range entries(a.Limits) {
		limit, err := strconv.Atoi(sdk.Text(v))
		if columns[name] == "" {
			return sdk.Failf("resource_limits: key '%s' is unsupported.", name)
		} else if err != nil {
			return sdk.Failf("Can't convert value '%s' to integer.", sdk.Text(v))
		}
		if current, _ := strconv.ParseFloat(field(a.row, columns[name]), 64); current != float64(limit) {
			clauses = append(clauses, name+" "+strconv.Itoa(limit))
		}
	}
	if clauses == nil {
		return nil
	}
	return a.alter("", "WITH "+strings.Join(clauses, " "))
}

func (a *account) setAttributes() error {
	if len(entries(a.Attributes)) == 0 {
		return nil
	}
	stored, err := a.s.column("SELECT IFNULL(ATTRIBUTE, '{}') FROM information_schema.USER_ATTRIBUTES WHERE USER = " + a.s.quote(a.Name) +
		" AND HOST = " + a.s.quote(cmp.Or(field(a.row, "Host"), strings.ToLower(a.From))))
	if err != nil {
		return err
	}
	parsed, _ := sdk.ParseJSON([]byte(strings.Join(stored, "")))
	current, ok := parsed.(*sdk.Dict)
	if !ok {
		current = sdk.NewDict()
	}
	final := current.Clone()
	for name, v := range a.Attributes.Named() {
		if final.Set(name, v); v == sdk.None {
			final.Delete(name)
		}
	}
	a.result.Set("attributes", final)
	patch, err := sdk.FormatJSON(a.Attributes)
	if err != nil || sdk.Equal(current, final) {
		return err
	}
	return a.alter("Attributes updated", "ATTRIBUTE "+a.s.quote(patch))
}
