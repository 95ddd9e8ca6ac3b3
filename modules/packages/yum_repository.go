package packages

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/py/configparser"
	"krikri/modules/sdk"
)

// RepoFields is the options that become lines of a .repo file, under their own names.
type RepoFields struct {
	BaseURL              []string `arg:"baseurl" doc:"Where the repository is."`
	Metalink             *string  `arg:"metalink" doc:"The URL of a metalink that lists its mirrors."`
	Mirrorlist           *string  `arg:"mirrorlist" doc:"The URL of a list of its mirrors."`
	Enabled              *bool    `arg:"enabled" doc:"Whether it is used."`
	GPGCheck             *bool    `arg:"gpgcheck" doc:"Check the signatures of its packages."`
	RepoGPGCheck         *bool    `arg:"repo_gpgcheck" doc:"Check the signature of its metadata."`
	GPGKey               []string `arg:"gpgkey" doc:"The URLs of its signing keys."`
	GPGCAKey             *string  `arg:"gpgcakey" doc:"The URL of the key that signs those keys."`
	Exclude              []string `arg:"exclude" aliases:"excludepkgs" doc:"Packages to hide."`
	IncludePackages      []string `arg:"includepkgs" doc:"The only packages to show."`
	Include              *string  `arg:"include" doc:"Another configuration file to read."`
	Priority             *string  `arg:"priority" doc:"Its rank among repositories; lower wins."`
	Cost                 *string  `arg:"cost" doc:"Its rank among those of equal priority; lower wins."`
	CountMe              *bool    `arg:"countme" doc:"Let the server count this host once a week."`
	EnableGroups         *bool    `arg:"enablegroups" doc:"Whether its package groups are used."`
	ModuleHotfixes       *bool    `arg:"module_hotfixes" doc:"Show its packages even where a module hides them."`
	SkipIfUnavailable    *bool    `arg:"skip_if_unavailable" doc:"Carry on if it cannot be reached."`
	MetadataExpire       *string  `arg:"metadata_expire" doc:"How long its metadata is fresh."`
	MetadataExpireFilter *string  `arg:"metadata_expire_filter" choices:"never,read-only:past,read-only:present,read-only:future" doc:"Which commands may use stale metadata."`
	FailoverMethod       *string  `arg:"failovermethod" choices:"roundrobin,priority" doc:"The order in which mirrors are tried."`
	Bandwidth            *string  `arg:"bandwidth" doc:"The bandwidth that a throttle in percent refers to."`
	Throttle             *string  `arg:"throttle" doc:"The highest download rate."`
	Timeout              *string  `arg:"timeout" doc:"The seconds to wait for a connection."`
	Retries              *string  `arg:"retries" doc:"How often to try a download."`
	IPResolve            *string  `arg:"ip_resolve" choices:"4,6,IPv4,IPv6,whatever" doc:"Which IP version to use."`
	DeltaPercentage      *string  `arg:"deltarpm_percentage" doc:"The largest delta worth fetching."`
	S3Enabled            *bool    `arg:"s3_enabled" doc:"Turn on the S3 plugin."`
	Username             *string  `arg:"username" doc:"The user for the server."`
	Password             *string  `arg:"password,nolog" doc:"The password for the server."`
	Proxy                *string  `arg:"proxy" doc:"The proxy's URL."`
	ProxyUsername        *string  `arg:"proxy_username" doc:"The user for the proxy."`
	ProxyPassword        *string  `arg:"proxy_password,nolog" doc:"The password for the proxy."`
	SSLVerify            *bool    `arg:"sslverify" aliases:"validate_certs" doc:"Whether to check the server's certificate."`
	SSLCACert            *string  `arg:"sslcacert" aliases:"ca_cert" doc:"The authorities to check it against."`
	SSLClientCert        *string  `arg:"sslclientcert" aliases:"client_cert" doc:"The client's certificate."`
	SSLClientKey         *string  `arg:"sslclientkey" aliases:"client_key" doc:"The client's key."`

	Async                   *bool   `arg:"async" doc:"For yum: download in parallel."`
	DeltaMetadataPercentage *string `arg:"deltarpm_metadata_percentage" doc:"For yum: the largest delta metadata worth fetching."`
	HTTPCaching             *string `arg:"http_caching" choices:"all,packages,none" doc:"For yum: what proxies may cache."`
	KeepAlive               *bool   `arg:"keepalive" doc:"For yum: reuse connections."`
	KeepCache               *string `arg:"keepcache" choices:"0,1" doc:"For yum: keep downloaded packages."`
	MirrorlistExpire        *string `arg:"mirrorlist_expire" doc:"For yum: how long the mirror list is fresh."`
	Protect                 *bool   `arg:"protect" doc:"For yum: keep other repositories from updating its packages."`
	CheckCertPermissions    *bool   `arg:"ssl_check_cert_permissions" doc:"For yum: pass over it if its certificates cannot be read."`
	UIRepoIDVars            *string `arg:"ui_repoid_vars" doc:"For yum: variables to show beside its id."`
}

type yumRepositoryParams struct {
	Name        string  `arg:"name,required" doc:"The repository's id."`
	Description *string `arg:"description" doc:"Its name for people."`
	State       string  `arg:"state" default:"present" choices:"present,absent" doc:"Whether it is to exist."`
	File        string  `arg:"file" doc:"The file, without .repo; by default its id."`
	Dir         string  `arg:"reposdir,path" default:"/etc/yum.repos.d" doc:"The folder of .repo files."`
	RepoFields
	sdk.FileAttrs
}

func yumRepositoryModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "ansible.builtin.yum_repository", Doc: "Writes or removes a section of a .repo file.", Check: true, Diff: true,
		Rules: sdk.Rules{RequiredIf: []sdk.RequiredIf{
			{Option: "state", Equals: "present", Needs: []string{"baseurl", "mirrorlist", "metalink"}, Any: true},
			{Option: "state", Equals: "present", Needs: []string{"description"}},
		}},
	}, runYumRepository)
}

func (p *yumRepositoryParams) section(t *sdk.Task) *configparser.Section {
	const gone = "parameter is deprecated as it "
	section := &configparser.Section{Name: p.Name}
	for _, f := range fieldsOf(p.RepoFields, field{"name", sdk.ValueOf(p.Description)}) {
		switch f.name {
		case "async":
			t.Deprecate("'async' "+gone+"has been removed on systems supported by ansible-core", "2.22", "")
		case "keepcache":
			t.Deprecate("'keepcache' "+gone+"is only valid in the main configuration", "2.20", "")
		case "deltarpm_metadata_percentage", "http_caching", "keepalive", "mirrorlist_expire", "protect", "ssl_check_cert_permissions", "ui_repoid_vars":
			t.Deprecate("'"+f.name+"' "+gone+"has no effect with dnf as an underlying package manager", "2.22", "")
		}
		section.Options = append(section.Options, configparser.Option{Name: f.name, Value: f.text("1", "0", sdk.Pick(f.name == "baseurl" || f.name == "gpgkey", "\n", " "))})
	}
	return section
}

// formatRepos returns the text of a file; or, sorted and not indented, the text to compare.
func formatRepos(sections []*configparser.Section, forComparing bool) string {
	var out strings.Builder
	if forComparing {
		sections = slices.SortedFunc(slices.Values(sections), func(a, b *configparser.Section) int { return cmp.Compare(a.Name, b.Name) })
	}
	for _, section := range sections {
		options := section.Options
		if forComparing {
			options = slices.SortedFunc(slices.Values(options), func(a, b configparser.Option) int { return cmp.Compare(a.Name, b.Name) })
		}
		out.WriteString("[" + section.Name + "]\n")
		for _, o := range options {
			out.WriteString(o.Name + " = " + strings.ReplaceAll(strings.TrimRight(o.Value, "\n"), "\n", sdk.Pick(forComparing, "\n", "\n\t")) + "\n")
		}
		out.WriteString("\n")
	}
	return out.String()
}

func runYumRepository(t *sdk.Task, p *yumRepositoryParams) (*sdk.Result, error) {
	if !sdk.IsDir(p.Dir) {
		return nil, sdk.Failf("Repo directory '%s' does not exist.", p.Dir)
	}
	path := filepath.Join(p.Dir, cmp.Or(p.File, p.Name)+".repo")
	data, err := sdk.ReadFile(path)
	var sections []*configparser.Section
	if err == nil || errors.Is(err, os.ErrNotExist) {
		sections, err = configparser.Parse(string(data), configparser.Dialect{})
	}
	if err != nil {
		return nil, sdk.Failf("cannot read %q, which is left as it was: %s", path, sdk.Strerror(err))
	}
	before := formatRepos(sections, true)
	sections = slices.DeleteFunc(sections, func(s *configparser.Section) bool { return s.Name == p.Name })
	if p.State == "present" {
		sections = append(sections, p.section(t))
	}
	after := formatRepos(sections, true)
	result := sdk.Changed(before != after).Set("repo", p.Name).Set("state", p.State).Set("diff", sdk.TextDiff(path, before, path, after))
	switch {
	case len(sections) == 0 && result.Changed:
		err = t.Change(func() error { return os.Remove(path) })
	case result.Changed:
		_, err = ensureFile(t, path, []byte(formatRepos(sections, false)), &p.FileAttrs)
	case sdk.Exists(path):
		result.Changed, err = t.ApplyAttrs(path, &p.FileAttrs, nil)
	}
	return result, err
}
