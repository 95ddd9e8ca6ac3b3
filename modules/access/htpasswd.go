package access

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/modules/sdk"
)

type htpasswdParams struct {
	Path     string  `arg:"path,required,path" aliases:"dest,destfile" doc:"The password file."`
	Name     string  `arg:"name,required" aliases:"username" doc:"The user."`
	Password *string `arg:"password,nolog" doc:"The user's password."`
	Scheme   string  `arg:"hash_scheme" aliases:"crypt_scheme" default:"apr_md5_crypt" doc:"How a new password is stored: apr_md5_crypt, bcrypt, des_crypt, ldap_sha1, md5_crypt, plaintext, sha256_crypt or sha512_crypt."`
	State    string  `arg:"state" default:"present" choices:"present,absent" doc:"Whether the user must be there."`
	Create   bool    `arg:"create" default:"true" doc:"Create the file and its directory if they are missing."`
	sdk.FileAttrs
}

func htpasswdModule() *sdk.Module {
	return sdk.New(sdk.Spec{Name: "community.general.htpasswd", Doc: "Keeps a user in a web server's password file.", Check: true}, htpasswd)
}

func htpasswd(t *sdk.Task, p *htpasswdParams) (*sdk.Result, error) {
	content, err := sdk.ReadFile(p.Path)
	existed, lines := err == nil, slices.Collect(strings.Lines(string(content)))
	at := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, p.Name+":") })
	msg, changed := "", true
	switch {
	case err != nil && !os.IsNotExist(err):
		return nil, sdk.Failf("%s", sdk.OSErrorText(err))
	case p.State == "absent" && !existed:
		t.Warnf("%s does not exist", p.Path)
		return sdk.Changed(false).Msgf("%s not present", p.Name), nil
	case p.State == "absent" && at < 0:
		msg, changed = p.Name+" not present", false
	case p.State == "absent":
		msg, lines = "Remove "+p.Name, slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, p.Name+":") })
	case !existed && !p.Create:
		return nil, sdk.Failf("Destination %s does not exist", p.Path)
	case p.Password == nil || strings.ContainsAny(p.Name, ":\r\n\t\x00"):
		return nil, sdk.Failf("cannot add the user %q: it needs a password, and a name without colons or line ends", p.Name)
	case !existed && t.Check:
		return sdk.Changed(true).Msgf("Create %s", p.Path), nil
	case at >= 0 && verifyPassword(strings.TrimSpace(lines[at][len(p.Name)+1:]), *p.Password):
		msg, changed = p.Name+" already present", false
	default:
		if lines, err = p.set(lines, at); err != nil {
			return nil, err
		}
		msg = sdk.Pick(existed, "Add/update "+p.Name, "Created "+p.Path+" and added "+p.Name)
	}
	return p.save(t, strings.Join(lines, ""), msg, changed)
}

func (p *htpasswdParams) set(lines []string, at int) ([]string, error) {
	hash, err := hashPassword(p.Scheme, *p.Password)
	if at < 0 {
		if at = len(lines); at > 0 {
			lines[at-1] = strings.TrimSuffix(lines[at-1], "\n") + "\n"
		}
		lines = append(lines, "")
	}
	lines[at] = p.Name + ":" + hash + "\n"
	return lines, err
}

func (p *htpasswdParams) save(t *sdk.Task, content, msg string, changed bool) (*sdk.Result, error) {
	path, differences := sdk.RealPath(p.Path), sdk.NewDict()
	if changed && !t.Check {
		if err := t.Change(func() error { return os.MkdirAll(filepath.Dir(path), 0o777) }); err != nil {
			return nil, err
		}
		if err := t.WriteFile(path, strings.NewReader(content), sdk.Write{Attrs: &p.FileAttrs, AttrDiff: differences}); err != nil {
			return nil, err
		}
	}
	adjusted, err := t.ApplyAttrs(path, &p.FileAttrs, nil)
	if adjusted || differences.Len() > 0 {
		msg += sdk.Pick(changed, " and ", "") + "ownership, perms or SE linux context changed"
	}
	return sdk.Changed(changed || adjusted).Set("msg", msg), err
}
