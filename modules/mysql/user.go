package mysql

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"krikri/modules/sdk"
)

type userParams struct {
	Name           string    `arg:"name,required" aliases:"user" doc:"The user."`
	Secret         string    `arg:"password,nolog" doc:"Its password, for mysql_native_password."`
	Encrypted      bool      `arg:"encrypted" default:"false" doc:"The password is given as its hash."`
	From           string    `arg:"host" default:"localhost" doc:"The host part of the account."`
	HostAll        bool      `arg:"host_all" default:"false" doc:"Act on each account of that user, whatever its host."`
	State          string    `arg:"state" default:"present" choices:"absent,present" doc:"Whether the account exists."`
	Priv           sdk.Value `arg:"priv" doc:"Its privileges, as db.table:A,B/db.*:C or as a dict. Any others are revoked, but for root's on other objects."`
	Append         bool      `arg:"append_privs" default:"false" doc:"Grant priv and revoke nothing."`
	Subtract       bool      `arg:"subtract_privs" default:"false" doc:"Revoke priv and grant nothing."`
	TLS            *sdk.Dict `arg:"tls_requires" doc:"SSL, X509, or any of CIPHER, ISSUER and SUBJECT. With none, the account needs no TLS."`
	Binlog         bool      `arg:"sql_log_bin" default:"true" doc:"Whether the changes go to the binary log."`
	ForceContext   bool      `arg:"force_context" default:"false" doc:"Work in the database mysql, for the sake of replication filters."`
	ImplicitAdmin  bool      `arg:"check_implicit_admin" default:"false" doc:"First try to log in as root with no password."`
	UpdatePassword string    `arg:"update_password" default:"always" choices:"always,on_create,on_new_username" doc:"When to set the password. on_new_username gives a new account the one that the user's others share."`
	Plugin         string    `arg:"plugin" doc:"The authentication plugin."`
	PluginHash     string    `arg:"plugin_hash_string" doc:"What the plugin stores."`
	PluginAuth     string    `arg:"plugin_auth_string,nolog" doc:"The password that the plugin is given, or PAM's service."`
	Salt           string    `arg:"salt" doc:"Twenty characters that make the hash of a SHA-256 plugin repeatable."`
	Limits         *sdk.Dict `arg:"resource_limits" doc:"Limits such as MAX_USER_CONNECTIONS."`
	SessionVars    *sdk.Dict `arg:"session_vars" doc:"Variables to set for the connection."`
	Expire         string    `arg:"password_expire" choices:"now,never,default,interval" doc:"When the password expires."`
	ExpireDays     int       `arg:"password_expire_interval" doc:"The days of that interval."`
	CaseSensitive  *bool     `arg:"column_case_sensitive" doc:"Keep the case of column names in priv."`
	Locked         *bool     `arg:"locked" doc:"Whether the account is locked."`
	Attributes     *sdk.Dict `arg:"attributes" doc:"Attributes to set, or with null to remove. They need MySQL 8."`
	Login
}

func userModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "community.mysql.mysql_user", Check: true,
		Doc: "Keeps a database account and its privileges. It is tested against MariaDB, which has neither attributes nor the SHA-256 plugins.",
		Rules: sdk.Rules{
			MutuallyExclusive: [][]string{{"append_privs", "subtract_privs"}},
			RequiredIf:        []sdk.RequiredIf{{Option: "password_expire", Equals: "interval", Needs: []string{"password_expire_interval"}}},
		},
	}, func(t *sdk.Task, p *userParams) (*sdk.Result, error) {
		if p.CaseSensitive == nil {
			t.Warnf("Option column_case_sensitive is not provided. The default is now false, so the column's name will be uppercased. " +
				"The default will be changed to true in community.mysql 4.0.0.")
		}
		if err := p.check(); err != nil {
			return nil, err
		}
		return p.with(t, intent{database: sdk.Pick(p.ForceContext, "mysql", ""), rootFirst: p.ImplicitAdmin, noBinlog: !p.Binlog}, p.run)
	})
}

func (p *userParams) check() error {
	switch {
	case p.Expire == "interval" && p.ExpireDays < 1:
		return sdk.Failf("password_expire_interval value should be positive number")
	case p.Salt != "" && p.PluginAuth == "":
		return sdk.Failf("salt requires plugin_auth_string")
	case p.Salt != "" && len(p.Salt) != 20:
		return sdk.Failf("salt must be 20 characters long")
	case p.Salt != "" && p.Plugin != "caching_sha2_password" && p.Plugin != "sha256_password":
		return sdk.Failf("salt requires caching_sha2_password or sha256_password plugin")
	case p.Encrypted && p.Secret != "" && (len(p.Secret) != 41 || p.Secret[0] != '*'):
		return sdk.Failf("encrypted was specified however it does not appear to be a valid hash expecting: *SHA1(SHA1(your_password))")
	}
	return nil
}

func (p *userParams) spell(column string) string {
	return sdk.Pick(sdk.Or(p.CaseSensitive, false), column, strings.ToUpper(column))
}

// account is one user at one host, on its way to what the task asks.
type account struct {
	*userParams
	s      *server
	name   string    // quoted
	row    *sdk.Dict // of mysql.user
	wanted grants    // nil leaves the privileges alone
	result *sdk.Result
}

func (p *userParams) run(s *server) (_ *sdk.Result, err error) {
	a := account{userParams: p, s: s, result: new(sdk.Result).Set("user", p.Name).Set("password_changed", false).Set("attributes", sdk.None)}
	if p.Priv != nil && p.Priv != sdk.None {
		if a.wanted, err = parseGrants(p.Priv, p.spell); err != nil {
			return nil, err
		}
	}
	if s.mariaDB && len(entries(p.Attributes)) > 0 {
		return nil, sdk.Failf("user attributes were specified but the server does not support user attributes")
	}
	for name, v := range entries(p.SessionVars) {
		if _, err := s.query("SET SESSION " + identifier(name) + " = " + s.literal(v)); err != nil {
			return nil, err
		}
	}
	namesakes, err := s.query("SELECT * FROM mysql.user WHERE User = " + s.quote(p.Name))
	if err != nil {
		return nil, err
	}
	namesakes = slices.DeleteFunc(namesakes, func(row *sdk.Dict) bool { return field(row, "is_role") == "Y" })
	rows := slices.DeleteFunc(slices.Clone(namesakes), func(row *sdk.Dict) bool { return !p.HostAll && !strings.EqualFold(field(row, "Host"), p.From) })
	if len(rows) == 0 && p.State == "present" {
		a.name, a.row = s.quote(p.Name)+"@"+s.quote(strings.ToLower(p.From)), sdk.NewDict()
		return a.result, a.create(namesakes)
	}
	a.result.Set("msg", sdk.Pick(p.State == "absent", "User doesn't exist", "User unchanged"))
	for _, a.row = range rows {
		a.name = s.quote(p.Name) + "@" + s.quote(field(a.row, "Host"))
		if p.State == "absent" {
			err = a.apply("User deleted", "DROP USER "+a.name)
		} else {
			err = a.update()
		}
		if err != nil {
			return nil, err
		}
	}
	return a.result, nil
}

// entries returns an optional dict as a map.
func entries(dict *sdk.Dict) map[string]sdk.Value {
	if dict == nil {
		return nil
	}
	return maps.Collect(dict.Named())
}

// apply runs a statement. msg, if any, becomes the result's.
func (a *account) apply(msg, statement string) error {
	if a.result.Changed = true; msg != "" {
		a.result.Set("msg", msg)
	}
	return a.s.change(statement)
}

func (a *account) alter(msg, clause string) error {
	return a.apply(msg, "ALTER USER "+a.name+" "+clause)
}

// create leaves no account behind if it fails, so that the next run starts afresh.
func (a *account) create(namesakes []*sdk.Dict) error {
	if a.HostAll {
		return sdk.Failf("host_all parameter cannot be used when adding a user")
	}
	identity, _ := a.identity()
	inherited := a.inheritedIdentity(namesakes)
	if err := a.apply("", "CREATE USER "+a.name+" "+sdk.Pick(inherited != "", inherited, identity)); err != nil {
		return err
	}
	if !a.s.t.Check {
		if err := a.configure(); err != nil {
			_ = a.s.change("DROP USER " + a.name) // the first error is the one to report
			return err
		}
	}
	a.result.Set("msg", "User added").Set("password_changed", inherited == "")
	return nil
}

func (a *account) update() error {
	a.result.Set("attributes", sdk.NewDict())
	if identity, differs := a.identity(); differs && a.UpdatePassword == "always" {
		a.result.Set("password_changed", true)
		if err := a.alter(sdk.Pick(a.Secret != "", "Password updated (new style)", ""), identity); err != nil {
			return err
		}
	}
	return a.configure()
}

func (a *account) configure() error {
	for _, step := range []func() error{a.setPrivileges, a.setAttributes, a.setLockAndExpiry, a.setTLS, a.setLimits} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// setPrivileges grants before it revokes, so that a privilege which the server
// refuses costs the account nothing. It grants again afterwards, since what it
// revoked may have been ALL, or another name for a wanted privilege.
func (a *account) setPrivileges() error {
	if a.wanted == nil {
		return nil
	}
	before, err := a.s.grantsOf(a.name, a.spell)
	if err != nil {
		return err
	}
	add, drop := a.planPrivileges(before)
	for _, object := range add.objects() {
		if err := a.s.grant(a.name, object, add[object]); err != nil {
			return err
		}
	}
	for _, object := range drop.objects() {
		if err := a.s.revoke(a.name, object, drop[object]); err != nil {
			return err
		}
		if err := a.s.grant(a.name, object, sdk.Pick(a.Subtract, nil, a.wanted[object])); err != nil {
			return err
		}
	}
	after, err := a.s.grantsOf(a.name, a.spell)
	if a.s.t.Check && len(add)+len(drop) > 0 || !maps.EqualFunc(before, after, slices.Equal) {
		a.result.Changed = true
		a.result.Set("msg", a.describePrivileges(before, add, drop))
	}
	return err
}

func (a *account) planPrivileges(have grants) (add, drop grants) {
	add, drop = grants{}, grants{}
	for object, held := range have {
		wanted, named := a.wanted[object]
		switch extra := uncovered(held, wanted); {
		case a.Subtract:
			drop[object] = without(held, extra)
		case !a.Append && (named || object == "*.*" || a.Name != "root"):
			drop[object] = extra
		}
	}
	for object, wanted := range a.wanted {
		if !a.Subtract {
			add[object] = uncovered(wanted, have[object])
		}
	}
	empty := func(_ string, privileges []string) bool { return len(privileges) == 0 }
	maps.DeleteFunc(add, empty)
	maps.DeleteFunc(drop, empty)
	return add, drop
}

func (a *account) describePrivileges(before, add, drop grants) string {
	msg := sdk.Pick(len(add) > 0, "New privileges granted", "Privileges updated")
	for _, object := range a.wanted.objects() {
		if _, held := before[object]; held && len(add[object])+len(drop[object]) > 0 {
			granted := sdk.Pick(a.Subtract, nil, without(a.wanted[object], before[object]))
			msg = fmt.Sprintf("Privileges updated: granted %s, revoked %s", sdk.Repr(append([]string{}, granted...)), sdk.Repr(append([]string{}, drop[object]...)))
		}
	}
	return msg
}
