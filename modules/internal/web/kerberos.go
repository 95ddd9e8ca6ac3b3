package web

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/spnego"

	"krikri/internal/py/urllib"
	"krikri/internal/system/hostnames"
	"krikri/modules/sdk"
)

// negotiate answers a Negotiate challenge with a Kerberos ticket, or returns "" if there is no such challenge.
func negotiate(t *sdk.Task, challenges []string, r urllib.Request, target *url.URL) (string, error) {
	if !slices.ContainsFunc(challenges, func(c string) bool { return strings.Contains(strings.ToLower(c), "negotiate") }) {
		return "", nil
	}
	request := &http.Request{URL: target, Header: http.Header{}}
	login, err := kerberosLogin(t, r)
	if err == nil {
		defer login.Destroy()
		err = spnego.SetSPNEGOHeader(login, request, "HTTP/"+strings.ToLower(target.Hostname()))
	}
	if err != nil {
		return "", fmt.Errorf("cannot get a Kerberos ticket for %q: %s", target.Hostname(), err.Error())
	}
	return request.Header.Get("Authorization"), nil
}

// kerberosLogin takes the task's password, or else the tickets that kinit has left in a file.
func kerberosLogin(t *sdk.Task, r urllib.Request) (*client.Client, error) {
	settings, err := config.NewFromString(kerberosSettings(cmp.Or(t.Getenv("KRB5_CONFIG"), "/etc/krb5.conf")))
	if settings == nil { // otherwise the error only names a setting that does not apply
		return nil, err
	}
	resolveKDCs(t, settings)
	if r.Password != "" {
		user, realm, _ := strings.Cut(r.User, "@")
		return client.NewWithPassword(user, cmp.Or(realm, settings.LibDefaults.DefaultRealm), r.Password, settings, client.DisablePAFXFAST(true)), nil
	}
	path := strings.TrimPrefix(cmp.Or(t.Getenv("KRB5CCNAME"), fmt.Sprint("/tmp/krb5cc_", os.Geteuid())), "FILE:")
	if info, err := os.Stat(path); err != nil || info.Size() == 0 {
		return nil, fmt.Errorf("there are no tickets in a file %q. Give url_username and url_password, or run kinit with KRB5CCNAME=FILE:PATH", path)
	}
	tickets, err := credentials.LoadCCache(path)
	if err != nil {
		return nil, err
	}
	if holder := tickets.GetClientPrincipalName().PrincipalNameString(); r.User != "" && r.User != holder && r.User != holder+"@"+tickets.GetClientRealm() {
		return nil, fmt.Errorf("the tickets in %q are those of %s. Give url_password for %s", path, holder, r.User)
	}
	return client.NewFromCCache(tickets, settings, client.DisablePAFXFAST(true))
}

// resolveKDCs replaces the names of the realms' servers by their addresses, since the library
// would resolve them without the machine's name services.
func resolveKDCs(t *sdk.Task, settings *config.Config) {
	for i, realm := range settings.Realms {
		var servers []string
		for _, server := range realm.KDC {
			host, port, _ := net.SplitHostPort(server)
			addresses, err := hostnames.Addresses(t, host)
			if err != nil {
				servers = append(servers, server)
			}
			for _, address := range addresses {
				servers = append(servers, net.JoinHostPort(address.String(), port))
			}
		}
		settings.Realms[i].KDC = servers
	}
}

// kerberosSettings returns a krb5.conf, after the files of the folders that it includes.
func kerberosSettings(path string) string {
	content, _ := sdk.ReadFile(path) // without it, the defaults hold
	var included, own strings.Builder
	for line := range strings.Lines(string(content)) {
		var names []string
		switch words := strings.Fields(line); {
		case len(words) == 2 && words[0] == "includedir":
			names = sdk.Glob(words[1] + "/*")
		case len(words) == 2 && words[0] == "include":
			names = words[1:]
		default:
			own.WriteString(line)
		}
		for _, name := range names {
			text, _ := sdk.ReadFile(name)
			included.WriteString(string(text) + "\n")
		}
	}
	return included.String() + own.String()
}
