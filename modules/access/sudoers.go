package access

import (
	"os"
	"path/filepath"
	"strings"

	"krikri/modules/sdk"
)

type sudoersParams struct {
	Name       string   `arg:"name,required" doc:"The name of the rule's file."`
	State      string   `arg:"state" default:"present" choices:"present,absent" doc:"Whether the rule must be there."`
	User       string   `arg:"user" doc:"The user that it is for."`
	Group      string   `arg:"group" doc:"The group that it is for."`
	Commands   []string `arg:"commands" doc:"The commands that it allows, or ALL."`
	Host       string   `arg:"host" default:"ALL" doc:"The host where it holds."`
	RunAs      *string  `arg:"runas" doc:"The user that the commands may run as."`
	NoPassword bool     `arg:"nopassword" default:"true" doc:"Ask for no password."`
	SetEnv     bool     `arg:"setenv" default:"false" doc:"Let the environment be kept."`
	NoExec     bool     `arg:"noexec" default:"false" doc:"Keep the commands from running others."`
	Dir        string   `arg:"sudoers_path" default:"/etc/sudoers.d" doc:"The directory of the file."`
	Validation string   `arg:"validation" default:"detect" choices:"absent,detect,required" doc:"Whether visudo checks the rule: never, if it is installed, or always."`
}

func sudoersModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "community.general.sudoers", Doc: "Keeps a sudo rule in a file of its own.", Check: true,
		Rules: sdk.Rules{
			MutuallyExclusive: [][]string{{"user", "group"}},
			RequiredIf:        []sdk.RequiredIf{{Option: "state", Equals: "present", Needs: []string{"commands"}}},
		},
	}, sudoers)
}

func sudoers(t *sdk.Task, p *sudoersParams) (*sdk.Result, error) {
	path := filepath.Join(p.Dir, p.Name)
	if p.State == "absent" {
		if !sdk.IsFile(path) {
			return sdk.Changed(false), nil
		}
		return sdk.Changed(true), t.Change(func() error { return os.Remove(path) })
	}
	if p.User == "" && p.Group == "" {
		return nil, sdk.Failf("cannot write the rule %q: it needs a user or a group", p.Name)
	}
	if p.Commands == nil {
		return nil, sdk.Failf("cannot write the rule %q: it needs commands", p.Name)
	}
	rule := sdk.Pick(p.User != "", p.User, "%"+p.Group) + " " + p.Host + "=" + sdk.Pick(p.RunAs != nil, "("+sdk.Or(p.RunAs, "")+")", "") +
		sdk.Pick(p.NoExec, "NOEXEC:", "") + sdk.Pick(p.NoPassword, "NOPASSWD:", "") + sdk.Pick(p.SetEnv, "SETENV:", "") +
		" " + strings.Join(p.Commands, ", ") + "\n"
	attrs := &sdk.FileAttrs{Mode: sdk.Int(0o440)}
	if content, _ := sdk.ReadFile(path); string(content) == rule {
		changed, err := t.ApplyAttrs(path, attrs, nil)
		return sdk.Changed(changed), err
	}
	if visudo, err := t.FindProgram("visudo"); err != nil && p.Validation == "required" {
		return nil, err
	} else if err == nil && p.Validation != "absent" {
		out, err := t.Query(sdk.Cmd{Argv: []string{visudo, "-c", "-f", "-"}, Stdin: strings.NewReader(rule + "\n")})
		if err != nil {
			return nil, err
		} else if out.RC != 0 {
			return nil, sdk.Failf("Failed to validate sudoers rule:\n%s", sdk.Pick(out.Stdout != "", out.Stdout, out.Stderr)).
				With("stdout", out.Stdout).With("stderr", out.Stderr)
		}
	}
	return sdk.Changed(true), t.Change(func() error { return t.WriteFile(path, strings.NewReader(rule), sdk.Write{Attrs: attrs}) })
}
