package access

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"krikri/modules/sdk"
)

type pamdParams struct {
	Name          string   `arg:"name,required" doc:"The service, which is the file's name."`
	Type          string   `arg:"type,required" choices:"account,-account,auth,-auth,password,-password,session,-session" doc:"The type of the rule to find."`
	Control       string   `arg:"control,required" doc:"Its control."`
	ModulePath    string   `arg:"module_path,required" doc:"Its module."`
	State         string   `arg:"state" default:"updated" choices:"absent,after,args_absent,args_present,before,updated" doc:"Whether to change or remove that rule, edit its arguments, or put a new one beside it."`
	NewType       string   `arg:"new_type" choices:"account,-account,auth,-auth,password,-password,session,-session" doc:"The type of the changed or new rule."`
	NewControl    string   `arg:"new_control" doc:"Its control."`
	NewModulePath string   `arg:"new_module_path" doc:"Its module."`
	Arguments     []string `arg:"module_arguments" doc:"Its arguments, or those to add or remove."`
	Path          string   `arg:"path,path" default:"/etc/pam.d" doc:"The directory of the file."`
	Backup        bool     `arg:"backup" default:"false" doc:"Keep a dated copy of the file if it changes."`
}

func pamdModule() *sdk.Module {
	newRule := []string{"new_control", "new_type", "new_module_path"}
	return sdk.New(sdk.Spec{
		Name: "community.general.pamd", Doc: "Edits a rule of a PAM service.", Check: true,
		Rules: sdk.Rules{RequiredIf: []sdk.RequiredIf{
			{Option: "state", Equals: "args_present", Needs: []string{"module_arguments"}},
			{Option: "state", Equals: "args_absent", Needs: []string{"module_arguments"}},
			{Option: "state", Equals: "before", Needs: newRule},
			{Option: "state", Equals: "after", Needs: newRule},
		}},
	}, pamd)
}

// pamLine is a rule, or other text if its module is empty.
type pamLine struct {
	text                  string
	kind, control, module string
	args                  []string
}

// pamWords keeps what is in square brackets together.
func pamWords(text string) []string {
	inside := false
	return strings.FieldsFunc(text, func(r rune) bool {
		inside = r == '[' || (inside && r != ']')
		return !inside && (r == ' ' || r == '\t' || r == '\r')
	})
}

func tidyControl(control string) string {
	if inner, ok := strings.CutPrefix(strings.TrimSpace(control), "["); ok {
		return "[" + strings.Join(strings.Fields(strings.ReplaceAll(strings.TrimSuffix(inner, "]"), " = ", "=")), " ") + "]"
	}
	return control
}

func parsePAMLine(text string) pamLine {
	words := pamWords(text)
	if len(words) < 3 || strings.HasSuffix(text, `\`) ||
		!slices.Contains([]string{"account", "auth", "password", "session"}, strings.TrimPrefix(words[0], "-")) {
		return pamLine{text: text}
	}
	return pamLine{kind: words[0], control: tidyControl(words[1]), module: words[2], args: words[3:]}
}

func (l pamLine) String() string {
	if l.module == "" {
		return l.text
	}
	return strings.TrimSpace(fmt.Sprintf("%-11s%s %s %s", l.kind, l.control, l.module, strings.Join(l.args, " ")))
}

func (l pamLine) is(other pamLine) bool {
	return l.kind == other.kind && l.control == other.control && l.module == other.module
}

// check refuses a control that PAM would not understand, since that locks everyone out.
func (l pamLine) check() error {
	if l.module == "" {
		return nil
	}
	inner, bracketed := strings.CutPrefix(l.control, "[")
	if !bracketed && !slices.Contains(strings.Fields("required requisite sufficient optional include substack definitive"), l.control) {
		return sdk.Failf("Rule control, %s, is not valid in rule %s", l.control, l)
	}
	const values = `success open_err symbol_err service_err system_err buf_err perm_denied auth_err cred_insufficient authinfo_unavail
		user_unknown maxtries new_authtok_reqd acct_expired session_err cred_unavail cred_expired cred_err no_module_data conv_err
		authtok_err authtok_recover_err authtok_lock_busy authtok_disable_aging try_again ignore abort authtok_expired module_unknown
		bad_item conv_again incomplete default`
	for _, pair := range sdk.Pick(bracketed, strings.Fields(strings.TrimSuffix(inner, "]")), nil) {
		outcome, action, _ := strings.Cut(pair, "=")
		if !slices.Contains(strings.Fields(values), outcome) {
			return sdk.Failf("Rule control value, %s, is not valid in rule %s", outcome, l)
		}
		if _, err := strconv.ParseUint(action, 10, 16); err != nil && !slices.Contains(strings.Fields("ignore bad die ok done reset"), action) {
			return sdk.Failf("Rule control action, %s, is not valid in rule %s", action, l)
		}
	}
	return nil
}

func pamd(t *sdk.Task, p *pamdParams) (*sdk.Result, error) {
	path := filepath.Join(p.Path, p.Name)
	content, err := sdk.ReadFile(path)
	if err != nil {
		return nil, sdk.Failf("Unable to open/read PAM module file %s with error %s.", path, sdk.OSErrorText(err))
	}
	var lines []pamLine
	for line := range strings.Lines(string(content)) {
		lines = append(lines, parsePAMLine(strings.TrimSuffix(line, "\n")))
	}
	sought, changes := pamLine{kind: p.Type, control: tidyControl(p.Control), module: p.ModulePath}, 0
	var texts []string
	for i, line := range lines {
		replacement := []pamLine{line}
		if line.is(sought) {
			replacement = p.edit(lines, i)
			changes += sdk.Pick(len(replacement) != 1 || replacement[0].String() != line.String(), 1, 0)
		}
		for _, line := range replacement {
			if err := line.check(); err != nil {
				return nil, err
			}
			texts = append(texts, line.String())
		}
	}
	r := sdk.Changed(changes > 0).Set("change_count", changes).Set("backupdest", "")
	if !r.Changed || t.Check {
		return r, nil
	}
	if p.Backup {
		backup, err := t.Backup(path)
		if r.Set("backupdest", backup); err != nil {
			return nil, err
		}
	}
	const stamp = "# Updated by Ansible - "
	texts = slices.DeleteFunc(texts, func(text string) bool { return strings.HasPrefix(text, stamp) })
	// The stamp is the second line, and never the last.
	if len(texts) <= 1 {
		texts = slices.Insert(texts, 0, "")
	}
	texts = slices.Insert(texts, 1, stamp+time.Now().Format("2006-01-02T15:04:05.000000"))
	return r, t.WriteFile(sdk.RealPath(path), strings.NewReader(strings.Join(texts, "\n")+"\n"), sdk.Write{})
}

// edit returns what takes the place of a rule that was found.
func (p *pamdParams) edit(lines []pamLine, at int) []pamLine {
	old, args := lines[at], pamWords(strings.ReplaceAll(strings.Join(p.Arguments, " "), " = ", "="))
	next := pamLine{kind: cmp.Or(p.NewType, old.kind), control: cmp.Or(tidyControl(p.NewControl), old.control), module: cmp.Or(p.NewModulePath, old.module), args: args}
	switch p.State {
	case "absent":
		return nil
	case "updated":
		next.args = sdk.Pick(p.Arguments == nil, old.args, args)
		return []pamLine{next}
	case "args_absent":
		old.args = slices.DeleteFunc(slices.Clone(old.args), func(arg string) bool { return slices.Contains(args, arg) })
		return []pamLine{old}
	case "args_present":
		old.args = mergeArguments(old.args, args)
		return []pamLine{old}
	}
	step := sdk.Pick(p.State == "before", -1, 1)
	for at += step; at >= 0 && at < len(lines) && lines[at].module == ""; {
		at += step
	}
	if at >= 0 && at < len(lines) && lines[at].is(next) {
		return []pamLine{old}
	}
	return sdk.Pick(step < 0, []pamLine{next, old}, []pamLine{old, next})
}

// mergeArguments gives a name=value that is there its new value, in its place.
func mergeArguments(current, added []string) []string {
	merged := slices.Clone(current)
	for _, arg := range added {
		name, _, assigns := strings.Cut(arg, "=")
		if at := slices.IndexFunc(merged, func(had string) bool { return had == arg || (assigns && strings.HasPrefix(had, name+"=")) }); at >= 0 {
			merged[at] = arg
		} else {
			merged = append(merged, arg)
		}
	}
	return merged
}
